# @package _global_
model:
  _target_: sklearn.linear_model.HuberRegressor
  epsilon: 1.35
lookback: 4
inputs:
  covariate_lookback: 1
