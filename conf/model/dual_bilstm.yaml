# @package _global_
# The stone paper, sections 3.2 and 4.2.
model:
  _target_: commodax.models.networks.DualLSTM
  units: 32
  bidirectional: true
  head: 32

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
