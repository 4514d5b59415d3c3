# @package _global_
model:
  _target_: sklearn.linear_model.TheilSenRegressor
  max_subpopulation: 10000
lookback: 4
inputs:
  covariate_lookback: 1
