# @package _global_
# Abu Doush et al. 2024. `optimizer=NAME` chooses what trains it.
model:
  _target_: commodax.models.mlp.mlp
  optimizer: ${optimizer}
  hidden: 7
  loss: ${train.loss}
  # The rest is for swarms. Adam follows `train`.
  population: 30
  iterations: 100
  evaluations: null # a budget to use in place of iterations
  bounds: [-1, 1]

lookback: 4
inputs:
  covariate_lookback: 1
