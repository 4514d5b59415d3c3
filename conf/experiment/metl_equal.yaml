# @package _global_
# The METL ablation with one size and one training for all ten networks. In Table 8 the larger
# ones also get five times the epochs, so their gain may be the training's.
repeats: 2
parameters: 50000
model:
  dropout: 0.05
train:
  epochs: 200
  batch: 64
  learning_rate: 0.0005

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data: iron_ore_daily,iron_ore_weekly
      horizon: 1,4,7,10
      model: lstm,cnn,bilstm,mcnn,slstm,cnn_slstm,mcnn_slstm,cnn_slstm_at,mcnn_slstm_at,metl
