"""The interface of a population algorithm, and of the search context passed to each step."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from commodax.optimizers.errors import ConfigError


class Population(NamedTuple):
    """N points and their losses."""

    x: jax.Array  # (N, dim)
    loss: jax.Array  # (N,)

    def improved(self, candidates: "Population") -> "Population":
        """Each member, or its candidate where that has a strictly lower loss."""
        is_better = candidates.loss < self.loss
        return Population(
            jnp.where(is_better[:, None], candidates.x, self.x),
            jnp.minimum(candidates.loss, self.loss),
        )


class SearchState(NamedTuple):
    """The best point so far, its loss, and the number of evaluations."""

    best: jax.Array  # (dim,)
    loss: jax.Array
    evaluations: jax.Array


class Search:
    """One step's access to the objective. It handles bounds, NaN, the budget and the best point."""

    def __init__(
        self,
        losses: Callable[[jax.Array], jax.Array],
        bounds: tuple[jax.Array, jax.Array],
        budget: int | None,
        search_state: SearchState,
        progress: jax.Array | float,
    ) -> None:
        self._compute_losses, self._budget = losses, budget
        self.lower, self.upper = bounds  # (dim,) each
        self.state = search_state
        self.progress = progress  # the share of the iterations or evaluations spent before the step

    @property
    def best(self) -> jax.Array:
        """(dim,): the best point evaluated so far."""
        return self.state.best

    def scatter(self, key: jax.Array, count: int) -> jax.Array:
        """(count, dim): points drawn uniformly within the bounds."""
        fractions = jax.random.uniform(key, (count, len(self.lower)))
        return self.lower + fractions * (self.upper - self.lower)

    def evaluate(self, x: jax.Array, where: jax.Array | None = None) -> Population:
        """Clip the points `x` (N, dim) to the bounds and score those that `where` (N,) marks.

        The others, those past the budget and those that score NaN get an infinite loss. Call this
        from `step` itself, not from inside `lax.cond`, `lax.scan` or `vmap`.
        """
        where = jnp.ones(len(x), bool) if where is None else where
        x = _clip_to_bounds(x, self.lower, self.upper)
        scored, self.state = _update_search_state(
            self.state, x, self._compute_losses(x), where, self._budget
        )
        return scored


# These two are jitted so that every algorithm and call site shares one trace of them.
@jax.jit
def _clip_to_bounds(x: jax.Array, lower: jax.Array, upper: jax.Array) -> jax.Array:
    return jnp.where(x > lower, jnp.minimum(x, upper), lower)  # NaN goes to the lower bound


@jax.jit
def _update_search_state(
    search_state: SearchState,
    x: jax.Array,
    loss: jax.Array,
    where: jax.Array,
    budget: jax.Array | None,
) -> tuple[Population, SearchState]:
    if budget is not None:
        where &= jnp.cumsum(where) <= budget - search_state.evaluations
    loss = jnp.where(where & (loss < jnp.inf), loss, jnp.inf)
    min_loss = loss.min()
    best = jnp.where(min_loss < search_state.loss, x[loss.argmin()], search_state.best)
    spent = search_state.evaluations + where.sum(dtype=search_state.evaluations.dtype)
    return Population(x, loss), SearchState(best, jnp.minimum(min_loss, search_state.loss), spent)


class Swarm(ABC):
    """A population algorithm: its settings as attributes, and a pure `step`.

    Attributes that are arrays are arguments of the compiled search. Others are compiled into it.
    """

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_pytree_node(cls, _flatten_swarm, _unflatten_swarm)

    def start(self, population: Population) -> Any:
        """The first state, from a uniform sample within the bounds: any pytree of arrays."""
        return population

    @abstractmethod
    def step(self, key: jax.Array, state: Any, search: Search) -> Any:
        """One iteration: propose points, pass them to `search.evaluate`, return the next state."""


def check_setting(
    name: str, value: Any, minimum: float = 0, maximum: float = math.inf
) -> np.ndarray:
    """A checked number, as an array: a sweep over its values then compiles once."""
    if (
        not isinstance(value, Real)
        or not math.isfinite(value)
        or not minimum <= float(value) <= maximum
    ):
        span = f"from {minimum} to {maximum}" if maximum < math.inf else f"{minimum} or more"
        raise ConfigError(f"the optimizer's {name} must be a number, {span}, not {value!r}")
    return np.array(value, float)


def _flatten_swarm(swarm: Swarm) -> tuple[list[Any], Any]:
    leaves, structure = jax.tree.flatten(vars(swarm))
    arrays = {i: x for i, x in enumerate(leaves) if isinstance(x, np.ndarray | jax.Array)}
    constants = tuple((i, x) for i, x in enumerate(leaves) if i not in arrays)
    return list(arrays.values()), (type(swarm), structure, constants)


def _unflatten_swarm(static: Any, arrays: Any) -> Swarm:
    swarm_class, structure, constants = static
    leaves = list(arrays)
    for index, constant in constants:
        leaves.insert(index, constant)
    swarm = object.__new__(swarm_class)
    vars(swarm).update(jax.tree.unflatten(structure, leaves))
    return swarm
