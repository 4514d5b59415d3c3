"""Particle swarm optimization (Kennedy and Eberhart 1995), with a falling inertia weight."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from commodax.optimizers.swarm import Population, Search, Swarm, check_setting


class State(NamedTuple):
    x: jax.Array  # (N, dim)
    velocity: jax.Array
    bests: Population  # each particle's own best


class PSO(Swarm):
    """Each particle is pulled towards its own best point and the swarm's.

    `max_velocity` is a share of the distance between the bounds.
    """

    def __init__(
        self,
        inertia: float = 0.9,
        final_inertia: float = 0.2,
        cognitive: float = 2,
        social: float = 2,
        max_velocity: float = 0.1,
    ) -> None:
        self.inertia = check_setting("inertia", inertia)
        self.final_inertia = check_setting("final_inertia", final_inertia)
        self.cognitive = check_setting("cognitive", cognitive)
        self.social = check_setting("social", social)
        self.max_velocity = check_setting("max_velocity", max_velocity)

    def start(self, population: Population) -> State:
        return State(population.x, jnp.zeros_like(population.x), population)

    def step(self, key: jax.Array, state: State, search: Search) -> State:
        x, velocity, bests = state
        r1, r2 = jax.random.uniform(key, (2, *x.shape))
        inertia = self.inertia + (self.final_inertia - self.inertia) * search.progress
        pull = self.cognitive * r1 * (bests.x - x) + self.social * r2 * (search.best - x)
        limit = self.max_velocity * (search.upper - search.lower)
        velocity = jnp.clip(inertia * velocity + pull, -limit, limit)
        moved = search.evaluate(x + velocity)
        return State(moved.x, velocity, bests.improved(moved))
