# @package _global_
# Abu Doush et al. 2024, section 4, with the controls and baselines that it lacks.
repeats: 30

# One value of each chosen predictor, and nothing of the price's own past: 9 inputs, 78 weights.
lookback: 1
inputs:
  price: false

paper:
  same_period: true

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data: iron_ore_monthly
      split: 0.7,0.9
      select: top_k,by_category
      model: mlp,huber,linear,sklearn_mlp,ransac,theil_sen,drift,arima,ets,theta,ridge,auto
      optimizer: mfo,gbmfo,rwmfo,pso,hho,jaya,random_search,adam
