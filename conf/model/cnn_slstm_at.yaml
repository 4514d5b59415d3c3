# @package _global_
# Pan et al. 2024, Table 8.
model:
  _target_: commodax.models.networks.EncoderDecoder
  encoder: cnn
  layers: 4
  attention: true
  units: 50
  dropout: 0.09
  linear_path: false

train:
  optimizer: radam
  epochs: 1000
  batch: 128
  learning_rate: 0.00009
