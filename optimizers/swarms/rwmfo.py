"""Roulette-wheel MFO (Abu Doush et al. 2024, Journal of Intelligent Systems)."""

import jax
import jax.numpy as jnp

from commodax.optimizers.swarm import Population, Search
from commodax.optimizers.swarms.mfo import MFO


class RWMFO(MFO):
    """MFO in which each moth draws a flame for each of its variables.

    A flame's probability is proportional to 1 / loss. The paper prints `loss / sum of losses`,
    which favours the worst: `as_printed` follows it.
    """

    def __init__(self, spiral: float = 1, final_r: float = -2, as_printed: bool = False) -> None:
        super().__init__(spiral, final_r)
        self.as_printed = as_printed

    def select_flames(self, key: jax.Array, flames: Population, search: Search) -> jax.Array:
        cumulative = jnp.cumsum(self._compute_weights(flames.loss))
        draws = jax.random.uniform(key, flames.x.shape) * cumulative[-1]
        method = "compare_all" if len(cumulative) <= 64 else "scan"
        indices = jnp.searchsorted(cumulative[:-1], draws, side="right", method=method)
        return jnp.take_along_axis(flames.x, indices, axis=0, mode="clip")

    def _compute_weights(self, loss: jax.Array) -> jax.Array:
        """A negative best loss is mirrored above 0 first. The best flame's weight is positive."""
        error = loss - 2 * jnp.minimum(loss[0], 0)
        weights = error if self.as_printed else error[0] / error
        is_first = jnp.arange(len(loss)) == 0
        return jnp.where((weights > 0) & (weights < jnp.inf), weights, is_first)
