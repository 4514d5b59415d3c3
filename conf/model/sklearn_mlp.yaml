# @package _global_
model:
  _target_: sklearn.neural_network.MLPRegressor
  hidden_layer_sizes: [100]
  max_iter: 200
lookback: 4
inputs:
  covariate_lookback: 1
