# @package _global_
model:
  _target_: commodax.models.statistical.Arima
  max_p: 3
  max_q: 2
