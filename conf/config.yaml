defaults:
  - _self_
  - data: crude_monthly
  - protocol: causal
  - decomposition: none
  - select: top_k
  - optimizer: mfo
  - model: ridge
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

# The share of dates to train on, or the first test date.
split: ${oc.select:data.split,0.8}
horizon: 1
refit: null # origins between refits
sliding: false # refit on a window as long as the first training span, not on all data so far
validation: 0.2 # the share of the training span, at its end, that networks validate on
seed: 0
repeats: 1
store: results
device: auto # cpu, gpu or tpu

# What a learned model sees. Models and experiments override these.
lookback: 10
inputs:
  price: true # the target's own past
  covariate_lookback: null # for a model that takes one flat vector; null is `lookback`
  static: false # static attributes, the series' id and the price at the origin

# How a network is trained. Models and experiments override these.
train:
  loss: mse # or mae, or pinball, with which a network forecasts its own deciles
  optimizer: adam # radam or another optax optimizer, or a swarm such as pso
  optimizer_options: {} # its arguments, as in +train.optimizer_options.weight_decay=0.01
  # For a swarm:
  population: 30
  iterations: 100
  evaluations: null # a budget to use in place of iterations
  bounds: [-1, 1] # in units of each weight array's Glorot limit
  # For gradient descent:
  epochs: 200
  batch: 32
  learning_rate: 0.001
  patience: 20 # epochs without a better validation loss before an early stop
  patience_steps: 200 # and at least this many steps, since few rows make short epochs
  plateau_patience: null # such epochs before the learning rate is cut
  plateau_factor: 0.1
  keep_best: false # keep the best epoch's weights even without early stopping
  precision: float32 # or tensorfloat32, for faster matrix products on an accelerator

parameters: null # resize a network, by its `units`, to about this many weights

# Raise this to recompute your own model after a change that its source hash cannot see.
revision: 1

# The switches of `protocol=paper`. Under `causal` they do nothing.
paper:
  whole_scaling: true
  whole_decomposition: true
  whole_selection: true
  levels: true # learn the price, not its change
  window_scaling: false # with `levels`, min-max scale each input window by its own range
  all_epochs: true # no early stopping
  same_period: false # predictors from the target's own period
  series_split: false # a split for each series of a panel
  test_checkpoint: false # validate on the test span

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${store}/logs/${now:%Y-%m-%d_%H-%M-%S}
    subdir: .
