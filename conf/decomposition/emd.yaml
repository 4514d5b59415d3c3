# Empirical mode decomposition (Huang et al. 1998).
_target_: commodax.models.decomposition.emd.EMD
modes: auto # the number of IMFs; auto is their median number in the training windows
window: null # under `causal`; null is a third of the first training span, at most 512
per_mode: false # fit a model for each mode, and sum their forecasts
