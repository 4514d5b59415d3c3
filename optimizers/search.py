"""The one search loop, which runs any swarm on any objective for many seeds."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from commodax.optimizers import keys, swarms
from commodax.optimizers.checks import check_bounds, check_seeds, require_count
from commodax.optimizers.errors import ConfigError
from commodax.optimizers.runtime import progress
from commodax.optimizers.runtime.batching import (
    check_memory,
    choose_device,
    get_cpu_count,
    get_target_devices,
    is_single_cpu,
    map_in_batches,
    split_rows,
)
from commodax.optimizers.runtime.compilation import compile_program
from commodax.optimizers.runtime.memory import count_bytes, get_memory_budget
from commodax.optimizers.runtime.merging import merge_call, stack_trees
from commodax.optimizers.runtime.tracing import get_largest_array_size
from commodax.optimizers.swarm import Search, SearchState, Swarm

MAX_EVALUATIONS = 2**30  # they are counted in 32 bits
# On a small problem a CPU's dispatch overhead equals its compute time, so seeds share operations.
SMALL_PROBLEM_BLOCK_WIDTH = 5
SMALL_PROBLEM_BYTES = 2**19
WORKING_ARRAYS = 8  # a search holds about this many arrays as large as its largest
CPU_BYTES_PER_SECOND = 12e9  # of that largest array, on one core, as measured for the MLP


class Result(NamedTuple):
    """A row for each seed. A seed that never saw a finite loss has an infinite one."""

    x: np.ndarray  # (seeds, dim), the best point found
    loss: np.ndarray  # (seeds,)
    history: np.ndarray  # (seeds, T), the best loss after each iteration
    evaluations: np.ndarray  # (seeds,), the first population included
    spent: np.ndarray  # (seeds, T), the evaluations behind each entry of `history`


@dataclass(frozen=True)
class Budget:
    """The size and length of a search. `evaluations`, if set, replaces `iterations`."""

    population: int = 30
    iterations: int = 100
    evaluations: int | None = None

    def __post_init__(self) -> None:
        require_count("population", self.population, 2)
        if self.evaluations is None:
            require_count("iterations", self.iterations, 1)
        else:
            require_count("evaluations", self.evaluations, self.population + 1)
        if self.population * self.history_length > MAX_EVALUATIONS:
            raise ConfigError(f"a search is limited to {MAX_EVALUATIONS:,} evaluations a seed")

    @property
    def history_length(self) -> int:
        """One entry for each iteration, or for each `population` evaluations."""
        if self.evaluations is None:
            return self.iterations
        return math.ceil(self.evaluations / self.population) - 1


def minimize(
    objective: Callable[..., jax.Array],
    algorithm: str | Swarm = "mfo",
    *,
    dim: int,
    bounds: Sequence[ArrayLike] = (-1, 1),
    population: int = 30,
    iterations: int = 100,
    evaluations: int | None = None,
    seeds: Iterable[int] = (0,),
    args: tuple[Any, ...] = (),
) -> Result:
    """Search for the `x` (dim,) within `bounds` with the least `objective(x, *args)`.

    `objective` is a pure JAX function. Pass its data in `args`: the same function with the same
    shapes is compiled only once. `bounds` is (lower, upper), each a number or (dim,). A budget of
    `evaluations` replaces `iterations`, and is spent exactly. On one CPU, a seed's result is
    bitwise independent of the other seeds.
    """
    swarm, budget = swarms.get_swarm(algorithm), Budget(population, iterations, evaluations)
    seed_words = keys.split_seed_words(check_seeds(seeds))
    require_count("dim", dim, 1)
    _check_seed_memory(budget, dim, 4 * population * dim)  # before the bounds are allocated
    request = _Request(swarm, check_bounds(bounds, dim), args, seed_words)
    seed_count, run_merged = len(seed_words), functools.partial(_run_merged, objective, budget)
    with progress.track_stage("training", seed_count) as advance:
        if outputs := merge_call(
            (objective, budget), request[:-1], request, seed_count, run_merged
        ):
            advance(seed_count)
        else:
            outputs = _run_alone(objective, budget, request, advance)
        search_state, history, spent = outputs
        progress.increment_counter("evaluations", int(search_state.evaluations.sum()))
    # A step that costs more than a population leaves an entry unwritten: it repeats the last.
    history, spent = np.minimum.accumulate(history, axis=1), np.maximum.accumulate(spent, axis=1)
    return Result(search_state.best, search_state.loss, history, search_state.evaluations, spent)


def check_search_memory(
    objective: Callable[..., jax.Array], budget: Budget, dim: int, args: tuple[Any, ...]
) -> int:
    """The bytes that one seed's search needs. Raises ConfigError if the device has fewer."""
    footprint = _estimate_footprint(objective, budget.population, dim, args)
    return _check_seed_memory(budget, dim, footprint)


class _Request(NamedTuple):
    """The array arguments of one call of `minimize`."""

    swarm: Swarm
    bounds: tuple[np.ndarray, np.ndarray]
    args: tuple[Any, ...]
    seed_words: np.ndarray  # (seeds, 2)


def _run_alone(
    objective: Callable[..., jax.Array],
    budget: Budget,
    request: _Request,
    advance: Callable[[float], None],
) -> Any:
    dim = len(request.bounds[0])
    footprint = _estimate_footprint(objective, budget.population, dim, request.args)
    width = SMALL_PROBLEM_BLOCK_WIDTH if footprint <= SMALL_PROBLEM_BYTES else 1
    with choose_device(_estimate_cpu_seconds(budget, footprint, len(request.seed_words))):
        seed_bytes = _check_seed_memory(budget, dim, footprint)
        arguments = jax.device_put(request[:-1])

        def search_seeds(block: np.ndarray) -> Any:
            results = jax.block_until_ready(_search_block(objective, budget, *arguments, block))
            advance(len(block))
            return results

        return map_in_batches(
            search_seeds, request.seed_words, cpu_width=width, row_bytes=seed_bytes
        )


def _run_merged(
    objective: Callable[..., jax.Array], budget: Budget, requests: list[_Request]
) -> list[Any] | None:
    """Several jobs' searches in one program, or None if a CPU would finish them sooner.

    A row is a tile of one job's seeds, which share one copy of that job's data.
    """
    first, seed_counts = requests[0], [len(request.seed_words) for request in requests]
    dim = len(first.bounds[0])
    footprint = _estimate_footprint(objective, budget.population, dim, first.args)
    with choose_device(_estimate_cpu_seconds(budget, footprint, sum(seed_counts))):
        if is_single_cpu():
            return None
        seed_bytes, devices = _check_seed_memory(budget, dim, footprint), get_target_devices()
        width = min(
            math.ceil(sum(seed_counts) / max(len(requests), len(devices))),
            get_memory_budget(devices[0]).limit_bytes // seed_bytes,
        )
        tiles = [
            [request._replace(seed_words=tile) for tile in split_rows(request.seed_words, width)]
            for request in requests
        ]
        rows = stack_trees([tile for job_tiles in tiles for tile in job_tiles])
        outputs = map_in_batches(
            functools.partial(_search_tiles, objective, budget),
            rows,
            cpu_width=1,
            row_bytes=width * seed_bytes + count_bytes(rows) // len(rows.seed_words),
        )
    outputs = jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), outputs)
    starts = accumulate((len(job_tiles) * width for job_tiles in tiles), initial=0)
    return [
        jax.tree.map(itemgetter(slice(start, start + count)), outputs)
        for start, count in zip(starts, seed_counts, strict=False)
    ]


def _check_seed_memory(budget: Budget, dim: int, footprint: int) -> int:
    seed_bytes = WORKING_ARRAYS * footprint + 8 * budget.history_length
    subject = f"a search with population={budget.population:,} in {dim:,} dimensions"
    check_memory(seed_bytes, subject)
    return seed_bytes


def _estimate_cpu_seconds(budget: Budget, footprint: int, seed_count: int) -> float:
    seed_seconds = budget.history_length * footprint / CPU_BYTES_PER_SECOND
    return seed_seconds * math.ceil(seed_count / get_cpu_count())


@functools.partial(compile_program, static_argnames=("objective", "budget"))
def _search_tiles(objective: Callable[..., jax.Array], budget: Budget, tiles: _Request) -> Any:
    return jax.vmap(lambda tile: _search_seeds(objective, budget, *tile))(tiles)


@functools.partial(compile_program, static_argnames=("objective", "budget"))
def _search_block(objective: Callable[..., jax.Array], budget: Budget, *request: Any) -> Any:
    return _search_seeds(objective, budget, *request)


def _search_seeds(
    objective: Callable[..., jax.Array],
    budget: Budget,
    swarm: Swarm,
    bounds: tuple[jax.Array, jax.Array],
    args: tuple[Any, ...],
    block: jax.Array,
) -> Any:
    def compute_losses(x: jax.Array) -> jax.Array:
        return _compute_losses(objective, x, args)

    make_search = functools.partial(Search, compute_losses, bounds, budget.evaluations)
    return jax.vmap(functools.partial(_search_seed, swarm, budget, make_search, bounds[0]))(block)


def _search_seed(
    swarm: Swarm,
    budget: Budget,
    make_search: Callable[..., Search],
    lower_bound: jax.Array,
    seed_words: jax.Array,
) -> tuple[SearchState, jax.Array, jax.Array]:
    key, limit = keys.create_key(seed_words), budget.evaluations

    def should_continue(carry: Any) -> jax.Array:
        step, _, search_state, _, _ = carry
        if limit is None:
            return step < budget.iterations
        return (search_state.evaluations < limit) & (step < limit)

    def iterate(carry: Any) -> Any:
        step, state, search_state, history, spent = carry
        progress = step / budget.iterations if limit is None else search_state.evaluations / limit
        search = make_search(search_state, progress)
        state = swarm.step(jax.random.fold_in(key, step), state, search)
        search_state = search.state
        entry = (
            step
            if limit is None
            else jnp.maximum((search_state.evaluations - 1) // budget.population - 1, 0)
        )
        history = jax.lax.dynamic_update_index_in_dim(history, search_state.loss, entry, 0)
        spent = jax.lax.dynamic_update_index_in_dim(spent, search_state.evaluations, entry, 0)
        return step + 1, state, search_state, history, spent

    search = make_search(
        SearchState(lower_bound, jnp.full((), jnp.inf, lower_bound.dtype), jnp.zeros((), int)), 0.0
    )
    state = swarm.start(search.evaluate(search.scatter(key, budget.population)))
    history, spent = (jnp.full(budget.history_length, value) for value in search.state[1:])
    initial_carry = 0, state, search.state, history, spent
    return jax.lax.while_loop(should_continue, iterate, initial_carry)[2:]


@functools.partial(jax.jit, static_argnames="objective")
def _compute_losses(
    objective: Callable[..., jax.Array], x: jax.Array, args: tuple[Any, ...]
) -> jax.Array:
    """Jitted, so that all algorithms share one trace of the objective."""
    losses = jax.vmap(lambda point: jnp.asarray(objective(point, *args), x.dtype))(x)
    if losses.ndim != 1:
        raise ConfigError(f"the objective must return one number, not an array {losses.shape[1:]}")
    return losses


def _estimate_footprint(
    objective: Callable[..., jax.Array], population: int, dim: int, args: Any
) -> int:
    """The bytes of the largest array that scoring one population touches."""
    points = jax.ShapeDtypeStruct((population, dim), jax.dtypes.canonicalize_dtype(float))
    largest = get_largest_array_size(_compute_losses.trace(objective, points, args).jaxpr.jaxpr)
    return max(largest, points.size) * points.dtype.itemsize
