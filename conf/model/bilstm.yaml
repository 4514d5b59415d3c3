# @package _global_
# Pan et al. 2024, Table 8.
model:
  _target_: commodax.models.networks.EncoderDecoder
  layers: 1
  bidirectional: true
  units: 50
  dropout: 0.01
  linear_path: false

train:
  optimizer: radam
  epochs: 200
  batch: 32
  learning_rate: 0.001
