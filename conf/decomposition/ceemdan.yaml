# Complete ensemble EMD with adaptive noise (Torres et al. 2011), at PyEMD's settings.
_target_: commodax.models.decomposition.emd.CEEMDAN
modes: auto # the number of IMFs; auto is their median number in the training windows
noise: 0.005 # its standard deviation, as a share of the residue's
trials: 100
seed: 0 # of the noise
window: null # under `causal`; null is a third of the first training span, at most 512
per_mode: false # fit a model for each mode, and sum their forecasts
