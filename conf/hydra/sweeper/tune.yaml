# The same budget for every model, and a search that repeats.
defaults:
  - optuna

n_trials: 20
n_jobs: 1
sampler:
  seed: 0
