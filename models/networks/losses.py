"""The values of `train.loss`: what a module's outputs mean, and how their error is measured."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate
from statistics import NormalDist
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from commodax.models.forecast import DECILES, Forecast
from commodax.models.forecaster import Task
from commodax.optimizers.errors import ConfigError

LOSS_NAMES = ("mse", "mae", "pinball")
MEDIAN_INDEX = DECILES.index(0.5)
NORMAL_DECILE_GAPS = np.diff([NormalDist().inv_cdf(level) for level in DECILES]).astype(np.float32)
# An untrained network's standard deviation for min-max scaled levels. For changes it is 1.
LEVEL_DEVIATION = 0.1


@dataclass(frozen=True)
class PointLoss:
    """The squared or absolute error of one output for each step."""

    is_squared: bool
    outputs_per_step = 1

    def decode_outputs(self, outputs: Array) -> Array:
        return outputs

    def compute_errors(self, predictions: Array, targets: Array) -> Array:
        errors = predictions - targets
        return jnp.square(errors) if self.is_squared else jnp.abs(errors)

    def to_forecast(self, predictions: np.ndarray) -> np.ndarray:
        return predictions

    def to_state(self) -> dict[str, float]:
        return {}


@dataclass(frozen=True)
class PinballLoss:
    """The mean pinball loss of the nine deciles.

    A module outputs the medians of all steps, and then each of the eight gaps between adjacent
    deciles. The gaps pass through a softplus, so deciles never cross. Outputs of 0 give a normal
    distribution with the standard deviation `initial_deviation`.
    """

    initial_deviation: float
    outputs_per_step = len(DECILES)

    def decode_outputs(self, outputs: Array) -> Array:
        """(rows, 9 * horizon) to the deciles (rows, horizon, 9)."""
        median, *raw_gaps = jnp.split(outputs, len(DECILES), axis=1)
        scales = (self.initial_deviation * NORMAL_DECILE_GAPS / np.log(2)).tolist()
        gaps = [scale * jax.nn.softplus(raw) for scale, raw in zip(scales, raw_gaps, strict=True)]
        lower = list(accumulate(reversed(gaps[:MEDIAN_INDEX]), jnp.subtract, initial=median))
        upper = list(accumulate(gaps[MEDIAN_INDEX:], jnp.add, initial=median))
        return jnp.stack([*reversed(lower), *upper[1:]], axis=-1)

    def compute_errors(self, predictions: Array, targets: Array) -> Array:
        levels, errors = np.array(DECILES, np.float32), targets[..., None] - predictions
        return jnp.maximum(levels * errors, (levels - 1) * errors).mean(-1)

    def to_forecast(self, predictions: np.ndarray) -> Forecast:
        quantiles = dict(zip(DECILES, np.moveaxis(predictions, -1, 0), strict=True))
        return Forecast(quantiles[0.5], quantiles)

    def to_state(self) -> dict[str, float]:
        """The entries that `restore_loss` needs in a fitted state."""
        return {"initial_deviation": self.initial_deviation}


type Loss = PointLoss | PinballLoss


def check_loss_name(name: object) -> None:
    if name not in LOSS_NAMES:
        raise ConfigError(f"train.loss must be one of {', '.join(LOSS_NAMES)}, not {name!r}")


def create_loss(name: str, task: Task) -> Loss:
    return restore_loss(name, {"initial_deviation": LEVEL_DEVIATION if task.levels else 1.0})


def restore_loss(name: str, state: Mapping[str, Any]) -> Loss:
    """The loss with which `state` was fitted."""
    if name == "pinball":
        return PinballLoss(float(state["initial_deviation"]))
    return PointLoss(is_squared=name == "mse")
