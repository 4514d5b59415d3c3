# @package _global_
# The stone paper, sections 3.2 and 4.4.
model:
  _target_: commodax.models.networks.DualHybrid
  units: 32
  heads: 2
  head_size: 16
  feed_forward: 64
  head: 64

lookback: 6
inputs:
  static: true

train:
  optimizer: adam
  epochs: 300
  batch: 32
  learning_rate: 0.001
  plateau_patience: 10
  plateau_factor: 0.1
  keep_best: true
