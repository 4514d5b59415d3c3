# @package _global_
model:
  _target_: commodax.models.regressors.Ridge
  alpha: null # chosen by generalised cross-validation
