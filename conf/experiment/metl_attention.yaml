# @package _global_
# METL with and without attention, and nothing else changed. In Table 8 the models with attention
# also have a fourth layer, twice the epochs and another learning rate.
repeats: 10

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data: iron_ore_daily,iron_ore_weekly
      horizon: 1,4,7,10
      model: metl
      model.attention: true,false
