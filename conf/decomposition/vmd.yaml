# Variational mode decomposition, at the METL paper's settings.
_target_: commodax.models.vmd.VMD
modes: ${oc.select:data.modes,5} # or auto
alpha: 7000 # the higher, the narrower each mode's band
tau: 0 # the dual ascent's step; 0 leaves noise in the residual
dc: false # hold the first mode at frequency 0
init: uniform # the first centre frequencies: zero, uniform or random
seed: 0 # for init: random
tol: 1.0e-5 # on the modes' relative change
max_iterations: 500
window: null # under `causal`; null is a third of the first training span, at most 512
per_mode: false # fit a model for each mode, and sum their forecasts
