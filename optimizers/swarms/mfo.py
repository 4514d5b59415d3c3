"""Moth-flame optimization (Mirjalili 2015, Knowledge-Based Systems 89)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from commodax.optimizers.runtime.compilation import compute_cos_2pi
from commodax.optimizers.swarm import Population, Search, Swarm, check_setting


class State(NamedTuple):
    moths: jax.Array  # (N, dim)
    flames: Population  # the best N points so far, best first


class MFO(Swarm):
    """Each moth moves on a logarithmic spiral around a flame. The number of flames decreases.

    `spiral` is the paper's b. t is drawn from [r, 1], and r goes from -1 to `final_r`. `guiding`
    is the share of the flames that guide at first.
    """

    def __init__(self, spiral: float = 1, final_r: float = -2, guiding: float = 1) -> None:
        self.spiral = check_setting("spiral", spiral)
        self.final_r = check_setting("final_r", final_r, -100, 1)
        self.guiding = check_setting("guiding", guiding, 0, 1)

    def start(self, population: Population) -> State:
        return State(population.x, _select_best(population, len(population.x)))

    def step(self, key: jax.Array, state: State, search: Search) -> State:
        spiral_key, flame_key = jax.random.split(key)
        flames = self.select_flames(flame_key, state.flames, search)
        r = -1 + (self.final_r + 1) * search.progress
        t = 1 + (r - 1) * jax.random.uniform(spiral_key, flames.shape)
        distance = jnp.abs(flames - state.moths)  # equation 3.13
        moved = distance * jnp.exp(self.spiral * t) * compute_cos_2pi(t) + flames  # equation 3.12
        moths = search.evaluate(moved)
        pool = jax.tree.map(lambda *parts: jnp.concatenate(parts), state.flames, moths)
        return State(moths.x, _select_best(pool, len(flames)))

    def select_flames(self, key: jax.Array, flames: Population, search: Search) -> jax.Array:
        """(N, dim): moth i follows flame i, or the last of the remaining ones (equation 3.14)."""
        size = len(flames.x)
        last = jnp.round(self.guiding * (size - 1) * (1 - search.progress)).astype(int)
        return flames.x[jnp.minimum(jnp.arange(size), last)]


def _select_best(population: Population, count: int) -> Population:
    negated, order = jax.lax.top_k(-population.loss, count)
    return Population(population.x[order], -negated)
