"""The learner that trains any Flax module by gradient descent."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from commodax.models.forecast import Forecast
from commodax.models.forecaster import Fit, Task
from commodax.models.learner import Inputs, Samples
from commodax.models.networks.losses import restore_loss
from commodax.models.networks.predictor import ModuleLearner, Predictor
from commodax.optimizers.gradient import Training, Weights, jit_single_threaded, train_seeds
from commodax.optimizers.runtime.batching import choose_device, map_in_batches, map_seeds
from commodax.optimizers.runtime.compilation import use_matmul_precision
from commodax.optimizers.runtime.memory import count_bytes, get_peak_bytes

PREDICTION_ROWS = 128  # rows predicted at once


@dataclass(frozen=True)
class Network(ModuleLearner):
    """Minimizes the mean `loss` of a module with the settings of `training`."""

    training: Training
    trains_by_gradient = True

    def validates(self, task: Task) -> bool:
        return task.early_stopping or self.training.needs_validation

    def fit(self, train: Samples, validation: Samples | None, task: Task) -> Fit:
        predictor = self.create_predictor(task)
        result = train_seeds(
            _SampleObjective(predictor),
            train,
            validation,
            self.training,
            seeds=task.seeds,
            early_stopping=task.early_stopping,
            checkpoints=task.checkpoints,
        )
        parameters, statistics = result.weights
        names = ["train"] if validation is None else ["train", "validation"]
        return Fit(
            state={"parameters": parameters, "statistics": statistics} | predictor.loss.to_state(),
            parameters=sum(leaf[0].size for leaf in jax.tree.leaves(parameters)),
            validation_loss=None if validation is None else result.validation_loss,
            curves=[
                {name: curve[:epochs, column] for column, name in enumerate(names)}
                for curve, epochs in zip(result.curves, result.epochs, strict=True)
            ],
        )

    def predict(self, state: Any, inputs: Inputs, horizon: int) -> np.ndarray | Forecast:
        predictor = Predictor(self.module, horizon, restore_loss(self.loss, state))
        weights = Weights(state["parameters"], state.get("statistics", {}))
        seed_count, row_count = len(jax.tree.leaves(weights)[0]), len(inputs.sequence)
        if row_count == 0:
            return np.empty((seed_count, 0, horizon), np.float32)
        blocks = [_get_block(inputs, start) for start in range(0, row_count, PREDICTION_ROWS)]

        def predict_seeds(seed_weights: Weights) -> np.ndarray:
            seed_weights = jax.device_put(seed_weights)
            return np.concatenate([_predict_block(predictor, seed_weights, x) for x in blocks], 1)

        def measure_bytes(seed_weights: Weights) -> int:
            program = _predict_block.lower(predictor, seed_weights, blocks[0]).compile()
            return get_peak_bytes(program)

        with choose_device(), use_matmul_precision():
            predictions = map_in_batches(
                predict_seeds,
                weights,
                cpu_width=1,
                row_bytes=count_bytes(weights) // seed_count,
                measure_bytes=measure_bytes,
            )
        return predictor.loss.to_forecast(predictions[:, :row_count])


@dataclass(frozen=True)
class _SampleObjective:
    """The training loop's `Objective` for rows that are `Samples`."""

    predictor: Predictor

    def initialize_weights(self, key: Array, rows: Samples) -> Weights:
        return Weights(*self.predictor.initialize_variables(key, rows.inputs))

    def compute_errors(
        self, weights: Weights, rows: Any, key: Array | None
    ) -> tuple[Array, Array, Any]:
        predictions, statistics = self.predictor.apply(*weights, rows.inputs, key)
        errors = rows.weights * self.predictor.loss.compute_errors(predictions, rows.targets)
        return errors.sum(1), rows.weights.sum(1), statistics


@jit_single_threaded
def _predict_block(predictor: Predictor, weights: Weights, inputs: Inputs) -> Array:
    """(seeds, rows, horizon, ...), NaN for a seed whose weights are not all finite."""

    def predict_seed(seed_weights: Weights) -> Array:
        is_finite = [jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(seed_weights)]
        predictions = predictor.apply(*seed_weights, inputs)[0].astype(jnp.float32)
        return jnp.where(jnp.stack(is_finite).all(), predictions, jnp.nan)

    return map_seeds(predict_seed, weights)


def _get_block(inputs: Inputs, start: int) -> Inputs:
    """`PREDICTION_ROWS` rows from `start`, padded with copies of the last row."""
    rows = np.minimum(np.arange(start, start + PREDICTION_ROWS), len(inputs.sequence) - 1)
    return Inputs(inputs.sequence[rows], inputs.static[rows])
