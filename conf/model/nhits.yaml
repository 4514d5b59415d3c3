# @package _global_
# Challu et al. 2023, "N-HiTS: Neural Hierarchical Interpolation for Time Series Forecasting".
model:
  _target_: commodax.models.networks.NHiTS
  units: 512
  layers: 2 # hidden layers in a block
  pool_sizes: [2, 2, 1] # one for each block
  knot_spacings: [4, 2, 1] # steps for each knot of a block's forecast
  dropout: 0

lookback: 12

train:
  learning_rate: 0.0001
