"""JAYA (Rao 2016, International Journal of Industrial Engineering Computations 7)."""

import jax
import jax.numpy as jnp

from commodax.optimizers.swarm import Population, Search, Swarm


class JAYA(Swarm):
    """Each member tries a move towards the best and away from the worst, and keeps it if better."""

    def step(self, key: jax.Array, state: Population, search: Search) -> Population:
        x, worst = state.x, state.x[state.loss.argmax()]
        r1, r2 = jax.random.uniform(key, (2, *x.shape))
        moved = x + r1 * (search.best - jnp.abs(x)) - r2 * (worst - jnp.abs(x))
        return state.improved(search.evaluate(moved))
