# Tuning by a swarm, with the same budget for every model. See docs/sweeps.md.
_target_: commodax.benchmark.config.sweep_spec.SwarmSweeper
algorithm: pso # or mfo, gbmfo, rwmfo, hho, jaya, random_search
n_trials: 20
population: null # trials in each iteration; null is the square root of n_trials
seed: 0
params: null
