# @package _global_
# Needs the extra: pip install 'commodax[lightgbm]'
model:
  _target_: commodax.models.boosting.LightGBM
  rounds: 500 # the maximum number of trees for each step
  patience: 30 # rounds without a better validation loss before an early stop
  learning_rate: 0.03
  num_leaves: 7
  min_data_in_leaf: 20
  feature_fraction: 0.8 # the share of inputs that each tree may use
  bagging_fraction: 0.8 # the share of rows that each tree is fitted on
