# @package _global_
# Zeng et al. 2023, "Are Transformers Effective for Time Series Forecasting?"
model:
  _target_: commodax.models.networks.DLinear
  window: 25
