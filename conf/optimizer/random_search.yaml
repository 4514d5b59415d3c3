# A control: the best of as many uniform draws as a swarm evaluates.
_target_: commodax.optimizers.swarms.random_search.RandomSearch
