# @package _global_
model:
  _target_: sklearn.linear_model.RANSACRegressor
  max_trials: 100
lookback: 4
inputs:
  covariate_lookback: 1
