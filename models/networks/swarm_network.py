"""The learner that trains a small Flax module with a swarm, as one vector of weights."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from commodax.models.forecast import Forecast
from commodax.models.forecaster import Fit, Task
from commodax.models.learner import Inputs, Samples
from commodax.models.networks.losses import restore_loss
from commodax.models.networks.predictor import ModuleLearner, Predictor, trace_layout
from commodax.optimizers import Swarm, minimize
from commodax.optimizers.checks import check_bounds
from commodax.optimizers.errors import ConfigError
from commodax.optimizers.keys import create_key
from commodax.optimizers.runtime import progress
from commodax.optimizers.runtime.batching import choose_device, map_in_batches
from commodax.optimizers.runtime.compilation import map_rows
from commodax.optimizers.search import Budget, check_search_memory

CHUNK_ROWS = 128  # rows evaluated at a time
PREDICTION_SEEDS = 32  # seeds in one call on a CPU


@dataclass(frozen=True)
class SwarmNetwork(ModuleLearner):
    """Searches for the weights with the least mean `loss` on all training rows.

    The module runs in inference mode: without dropout, and with its initial statistics.
    """

    swarm: Swarm
    budget: Budget = field(default_factory=Budget)
    bounds: Sequence[float] = (-1, 1)  # see `get_search_space`
    max_weight_count: ClassVar[float] = 25_000

    def __post_init__(self) -> None:
        super().__post_init__()
        check_bounds(self.bounds, 1)

    def check(self, get_inputs: Callable[[], Inputs], task: Task) -> None:
        inputs = get_inputs()
        if (weight_count := self.count_weights(inputs, task)) > self.max_weight_count:
            raise ConfigError(
                f"a swarm trains at most {self.max_weight_count:,} weights, and "
                f"{type(self.module).__name__} has {weight_count:,} on these inputs: lower "
                "model.units, set parameters=N, or use a gradient optimizer such as adam"
            )
        predictor = self.create_predictor(task)
        objective = _make_objective(predictor, inputs)
        statistics = jax.eval_shape(predictor.initialize_variables, jax.random.key(0), inputs)[1]
        targets = np.zeros((len(inputs.sequence), task.horizon))
        chunks = _split_chunks(Samples(inputs, targets, targets), 1)
        check_search_memory(objective, self.budget, weight_count, (statistics, 1, chunks))

    def get_search_space(self, predictor: Predictor, inputs: Inputs) -> tuple[Any, dict[str, Any]]:
        """The lower and upper bound of each weight, and the module's statistics.

        `bounds` are in units of each array's Glorot limit, so that wide layers do not saturate.
        They are centred on 0, or on an array's initial value if it is constant, as a scale of 1 is.
        """
        row = Inputs(*(array[:1] for array in inputs))
        centre, radius, statistics = jax.device_get(_compute_weight_ranges(predictor, row))
        return [centre + bound * radius for bound in self.bounds], statistics

    def fit(self, train: Samples, validation: Samples | None, task: Task) -> Fit:
        predictor, row_count = self.create_predictor(task), len(train.targets)
        layout = trace_layout(predictor, train.inputs)
        bounds, statistics = self.get_search_space(predictor, train.inputs)
        train = train._replace(weights=train.weights / train.weights.sum())
        result = minimize(
            _make_objective(predictor, train.inputs),
            self.swarm,
            dim=layout.weight_count,
            bounds=bounds,
            seeds=task.seeds,
            args=(
                statistics,
                math.ceil(row_count / CHUNK_ROWS),
                _split_chunks(train, _get_chunk_capacity(row_count)),
            ),
            **asdict(self.budget),
        )
        evaluation_count = int(result.evaluations.sum())
        progress.increment_counter("flops", evaluation_count * row_count * layout.row_flops)
        weights = np.where(np.isfinite(result.loss)[:, None], result.x, np.nan)
        state = {"weights": weights} | ({"statistics": statistics} if statistics else {})
        curves = zip(result.history, result.spent, strict=True)
        return Fit(
            state=state | predictor.loss.to_state(),
            parameters=layout.weight_count,
            curves=[{"best": best, "evaluations": spent} for best, spent in curves],
        )

    def predict(self, state: Any, inputs: Inputs, horizon: int) -> np.ndarray | Forecast:
        predictor = Predictor(self.module, horizon, restore_loss(self.loss, state))
        objective, statistics = _make_objective(predictor, inputs), state.get("statistics", {})
        weights, row_count = np.asarray(state["weights"]), len(inputs.sequence)
        chunks = _split_chunks(inputs, max(1, math.ceil(row_count / CHUNK_ROWS)))

        def predict_seeds(block: np.ndarray) -> np.ndarray:
            parts = [
                _predict_chunk(objective, block, statistics, Inputs(*chunk))
                for chunk in zip(*chunks, strict=True)
            ]
            return np.concatenate(parts, axis=1)

        with choose_device():
            predictions = map_in_batches(
                predict_seeds,
                weights,
                cpu_width=PREDICTION_SEEDS,
                row_bytes=CHUNK_ROWS * weights[0].nbytes,  # as if a row had a value for each weight
            )
        return predictor.loss.to_forecast(predictions[:, :row_count])


@dataclass(frozen=True)
class _VectorObjective:
    """The weighted sum of a predictor's errors, as a function of one weight vector."""

    predictor: Predictor
    unravel: Callable[[Array], Any]

    def predict_chunk(self, weights: Array, statistics: Any, chunk: Inputs) -> Array:
        inputs = jax.tree.map(_move_rows_first, chunk)
        return self.predictor.apply(self.unravel(weights), statistics, inputs)[0]

    def __call__(self, weights: Array, statistics: Any, chunk_count: Array, chunks: Any) -> Array:
        """Only `chunk_count` chunks are read, so spare capacity affects neither time nor result."""

        def add_chunk(index: Array, total: Array) -> Array:
            inputs, targets, row_weights = jax.tree.map(lambda array: array[index], chunks)
            predictions = self.predict_chunk(weights, statistics, inputs)
            errors = self.predictor.loss.compute_errors(predictions.swapaxes(0, 1), targets)
            return total + jnp.vdot(errors, row_weights)

        return jax.lax.fori_loop(0, chunk_count, add_chunk, jnp.zeros((), weights.dtype))


def _make_objective(predictor: Predictor, inputs: Inputs) -> _VectorObjective:
    return _VectorObjective(predictor, trace_layout(predictor, inputs).parameters.unravel)


@partial(jax.jit, static_argnums=0)
def _predict_chunk(
    objective: _VectorObjective, weights: Array, statistics: Any, chunk: Inputs
) -> Array:
    return map_rows(lambda vector: objective.predict_chunk(vector, statistics, chunk), weights)


@partial(jax.jit, static_argnums=0)
def _compute_weight_ranges(predictor: Predictor, row: Inputs) -> tuple[Array, Array, Any]:
    """Each weight's centre and radius as vectors, and the initial statistics."""

    def get_centre(array: Array) -> Array:
        return jnp.where(array.min() == array.max(), array, 0)

    def get_radius(array: Array) -> Array:
        fan_out = array.shape[-1] if array.ndim else 1
        return jnp.full(array.shape, min(1, math.sqrt(6 / (array.size / fan_out + fan_out))))

    parameters, statistics = predictor.initialize_variables(create_key(np.zeros(2, "u4")), row)
    centre, radius = (jax.tree.map(get, parameters) for get in (get_centre, get_radius))
    return ravel_pytree(centre)[0], ravel_pytree(radius)[0], statistics


def _move_rows_first(chunk: Array) -> Array:
    """By a 2-D transpose, which XLA cancels against a module's own. It copies for `moveaxis`."""
    *shape, row_count = chunk.shape
    return chunk.reshape(math.prod(shape), row_count).T.reshape(row_count, *shape)


def _get_chunk_capacity(row_count: int) -> int:
    """Chunks to allocate. It grows eightfold at a time, so that refits seldom recompile."""
    capacity = 8
    while capacity * CHUNK_ROWS < row_count:
        capacity *= 8
    return capacity


def _split_chunks[Rows](rows: Rows, chunk_count: int) -> Rows:
    """Each array (N, ...) as (chunk_count, ..., CHUNK_ROWS), padded with zeros.

    Rows go last, so that operations on small layers vectorize over them.
    """

    def split_array(array: np.ndarray) -> np.ndarray:
        padded = np.zeros((chunk_count * CHUNK_ROWS, *array.shape[1:]), np.float32)
        padded[: len(array)] = array
        chunks = padded.reshape(chunk_count, CHUNK_ROWS, *array.shape[1:])
        return np.ascontiguousarray(np.moveaxis(chunks, 1, -1))

    return jax.tree.map(split_array, rows)
