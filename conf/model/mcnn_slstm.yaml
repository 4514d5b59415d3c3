# @package _global_
# Pan et al. 2024, Table 8.
model:
  _target_: commodax.models.networks.EncoderDecoder
  encoder: mcnn
  layers: 3
  units: 50
  dropout: 0.05
  linear_path: false

train:
  optimizer: radam
  epochs: 500
  batch: 64
  learning_rate: 0.0005
