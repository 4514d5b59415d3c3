# @package _global_
# A first result, offline: a regression and a swarm-trained MLP beside no-change, with and without
# VMD. Under `paper`, VMD sees the whole series, and its apparent gain is look-ahead.
repeats: 5

paper:
  levels: false # learn changes, as under `causal`, so that only the look-ahead differs

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      protocol: causal,paper
      decomposition: none,vmd
      model: ridge,mlp
