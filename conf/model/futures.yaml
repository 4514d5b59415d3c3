# @package _global_
model:
  _target_: commodax.models.naive.Futures
