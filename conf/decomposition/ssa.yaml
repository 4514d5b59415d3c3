# Singular spectrum analysis.
_target_: commodax.models.decomposition.ssa.SSA
modes: 5 # the leading elementary series
embedding: null # the length of the lagged vectors; null is half the window, at most 32
window: null # under `causal`; null is a third of the first training span, at most 512
per_mode: false # fit a model for each mode, and sum their forecasts
