# Ensemble EMD (Wu and Huang 2009), at PyEMD's settings.
_target_: commodax.models.decomposition.emd.EEMD
modes: auto # the number of IMFs; auto is their median number in the training windows
noise: 0.05 # its standard deviation, as a share of the window's range
trials: 100
seed: 0 # of the noise
window: null # under `causal`; null is a third of the first training span, at most 512
per_mode: false # fit a model for each mode, and sum their forecasts
