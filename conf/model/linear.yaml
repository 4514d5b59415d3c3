# @package _global_
model:
  _target_: sklearn.linear_model.LinearRegression
lookback: 4
inputs:
  covariate_lookback: 1
