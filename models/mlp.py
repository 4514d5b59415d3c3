"""The MLP of Abu Doush et al. (2024), whose weights a swarm searches for."""

__lazy_modules__ = ["commodax.models.networks.network", "commodax.optimizers.gradient"]

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from commodax.models.forecast import Forecast
from commodax.models.forecaster import Fit, Task
from commodax.models.learner import Inputs, Learner, Samples
from commodax.models.networks.network import Network
from commodax.models.networks.predictor import Predictor
from commodax.models.networks.swarm_network import SwarmNetwork
from commodax.optimizers import Swarm, swarms
from commodax.optimizers.checks import require_count
from commodax.optimizers.gradient import Training
from commodax.optimizers.search import Budget

INPUT_MULTIPLE = 3  # inputs are padded to a multiple of this, so that near counts share a program
NEGATIVE_SLOPE = 0.01


class Perceptron(nn.Module):
    """One hidden layer of leaky ReLUs, and a linear output for each step."""

    hidden: int = 7

    @nn.compact
    def __call__(self, sequence: Array, static: Array, *, horizon: int, train: bool) -> Array:
        x = sequence.reshape(len(sequence), -1).T  # Rows go last, where they vectorize.
        x = self._apply_layer("hidden", x, self.hidden)
        return self._apply_layer("output", jnp.maximum(x, NEGATIVE_SLOPE * x), horizon).T

    def _apply_layer(self, name: str, x: Array, units: int) -> Array:
        initializer = nn.initializers.lecun_uniform(in_axis=1, out_axis=0)
        kernel = self.param(f"{name}_kernel", initializer, (units, len(x)))
        return kernel @ x + self.param(f"{name}_bias", nn.initializers.zeros, (units, 1))


def mlp(
    optimizer: "Swarm | str | Training" = "mfo",
    hidden: int = 7,
    loss: str = "mse",
    bounds: Sequence[float] = (-1, 1),
    **budget: Any,
) -> Learner:
    """The MLP as a learner: a `SwarmMLP`, or a `Network` if `optimizer` is a `Training`."""
    require_count("model.hidden", hidden)
    if not isinstance(optimizer, Swarm | str) and isinstance(optimizer, Training):
        return Network(Perceptron(hidden), optimizer, loss=loss, flat=True)
    swarm = swarms.get_swarm(optimizer)
    return SwarmMLP(Perceptron(hidden), swarm, Budget(**budget), bounds, loss=loss, flat=True)


class SwarmMLP(SwarmNetwork):
    """As in the paper, `bounds` apply to the weights themselves, so the inputs are scaled."""

    module: Perceptron

    def check(self, get_inputs: Callable[[], Inputs], task: Task) -> None:
        """Only memory limits the MLP, and `minimize` checks that."""

    def get_search_space(self, predictor: Predictor, inputs: Inputs) -> tuple[Any, dict[str, Any]]:
        return self.bounds, {}

    def fit(self, train: Samples, validation: Samples | None, task: Task) -> Fit:
        input_count = train.inputs.sequence.shape[2]
        # Changes have unit variance: at a gain of 1, weights in [-1, 1] give far too large outputs.
        gain = 1.0 if task.levels else 1 / math.sqrt(input_count)
        fit = super().fit(train._replace(inputs=_pad_inputs(train.inputs, gain)), validation, task)
        padding_weights = self.module.hidden * (-input_count % INPUT_MULTIPLE)
        weight_count = fit.state["weights"].shape[1] - padding_weights
        return replace(fit, state=fit.state | {"gain": gain}, parameters=weight_count)

    def predict(self, state: Any, inputs: Inputs, horizon: int) -> np.ndarray | Forecast:
        return super().predict(state, _pad_inputs(inputs, float(state["gain"])), horizon)


def _pad_inputs(inputs: Inputs, gain: float) -> Inputs:
    """`inputs` times `gain`, padded with zeros, whose weights are searched but have no effect."""
    padding = -inputs.sequence.shape[2] % INPUT_MULTIPLE
    return inputs._replace(sequence=np.pad(inputs.sequence * gain, ((0, 0), (0, 0), (0, padding))))
