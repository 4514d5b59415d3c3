"""Random search: the control that a swarm has to beat on the same budget."""

import jax

from commodax.optimizers.swarm import Population, Search, Swarm


class RandomSearch(Swarm):
    """Samples each population independently and uniformly within the bounds."""

    def step(self, key: jax.Array, state: Population, search: Search) -> Population:
        return search.evaluate(search.scatter(key, len(state.x)))
