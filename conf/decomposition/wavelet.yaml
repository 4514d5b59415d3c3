# The multiresolution analysis of the discrete wavelet transform.
_target_: commodax.models.decomposition.wavelet.Wavelet
modes: auto # the number of levels; auto is the deepest at which the filter fits in a window
wavelet: db4 # any discrete wavelet of PyWavelets
window: null # under `causal`; null is a third of the first training span, at most 512
per_mode: false # fit a model for each mode, and sum their forecasts
