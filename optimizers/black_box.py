"""Any swarm on an objective that JAX cannot trace, such as the validation loss of a training."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from commodax.optimizers import keys, swarms
from commodax.optimizers.checks import check_bounds, check_seeds
from commodax.optimizers.search import Budget
from commodax.optimizers.swarm import Population, Search, SearchState, Swarm

BatchObjective = Callable[[np.ndarray], ArrayLike]  # from points (N, dim) to losses (N,)


class _HostSearch(Search):
    """Passes `objective` only the points that count, where a compiled search masks the others."""

    def __init__(
        self, objective: BatchObjective, bounds: tuple[jax.Array, jax.Array], evaluations: int
    ) -> None:
        state = SearchState(bounds[0], jnp.full((), jnp.inf, bounds[0].dtype), jnp.zeros((), int))
        super().__init__(self._score_selected, bounds, evaluations, state, 0.0)
        self._objective, self._evaluations = objective, evaluations

    def evaluate(self, x: jax.Array, where: jax.Array | None = None) -> Population:
        indices = np.arange(len(x)) if where is None else np.flatnonzero(where)
        self._selected_indices = indices[: self._evaluations - int(self.state.evaluations)]
        return super().evaluate(x, where)

    def _score_selected(self, x: jax.Array) -> jax.Array:
        losses = np.full(len(x), np.inf, x.dtype)
        if len(self._selected_indices):
            losses[self._selected_indices] = self._objective(np.asarray(x)[self._selected_indices])
        return jnp.asarray(losses)


def minimize_black_box(
    objective: BatchObjective,
    algorithm: str | Swarm,
    *,
    dim: int,
    bounds: Sequence[ArrayLike],
    population: int,
    evaluations: int,
    seed: int = 0,
) -> SearchState:
    """The search of `minimize` for one seed, stepped from Python.

    `objective` is any Python function of a batch of points, and gets `evaluations` points in all.
    """
    swarm = swarms.get_swarm(algorithm)
    Budget(population, evaluations=evaluations)  # It validates them.
    key = keys.create_key(jnp.asarray(keys.split_seed_words(check_seeds([seed]))[0]))
    search = _HostSearch(objective, jax.device_put(check_bounds(bounds, dim)), evaluations)
    state = swarm.start(search.evaluate(search.scatter(key, population)))
    for step in range(evaluations):
        if search.state.evaluations >= evaluations:
            break
        search.progress = search.state.evaluations / evaluations
        state = swarm.step(jax.random.fold_in(key, step), state, search)
    return search.state
