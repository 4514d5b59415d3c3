# @package _global_
# Nie et al. 2023, "A Time Series is Worth 64 Words".
model:
  _target_: commodax.models.networks.PatchTST
  units: 16
  heads: 4
  feed_forward: 128
  layers: 3
  patch_length: 16
  stride: 8
  dropout: 0.2

lookback: 24
