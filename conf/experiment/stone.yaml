# @package _global_
# The stone paper's four models, with the baselines that it lacks. Its own data is private.
repeats: 10

paper:
  series_split: true
  test_checkpoint: true

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data: maize_panel,stone_mines
      model: dual_lstm,dual_bilstm,dual_transformer,dual_hybrid,drift,arima,ets,theta,ridge,auto
