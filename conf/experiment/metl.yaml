# @package _global_
# Pan et al. 2024, Tables 9 and 10, with the baselines that they lack.
repeats: 2 # the paper's is 1000

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data: iron_ore_daily,iron_ore_weekly
      horizon: 1,4,7,10
      model: >-
        last_close,drift,arima,ets,theta,ridge,dlinear,auto,
        lstm,cnn,bilstm,mcnn,slstm,cnn_slstm,mcnn_slstm,cnn_slstm_at,mcnn_slstm_at,metl
