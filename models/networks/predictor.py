"""The calling convention of Flax modules, shared by gradient descent and swarm search."""

import inspect
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from commodax.models.forecaster import Task
from commodax.models.learner import Inputs, Learner
from commodax.models.networks.losses import Loss, check_loss_name, create_loss
from commodax.optimizers.errors import ConfigError
from commodax.optimizers.packing import PackedParameters
from commodax.optimizers.runtime.tracing import count_matmul_flops


@dataclass(frozen=True)
class Predictor:
    """A module as pure functions of its variables. Hashable, to be a static argument of `jit`."""

    module: nn.Module
    horizon: int
    loss: Loss

    def initialize_variables(self, key: Array, inputs: Any) -> tuple[Any, dict[str, Any]]:
        """The trainable parameters, and the other collections, such as BatchNorm's statistics."""
        variables = dict(self.module.init(key, *inputs, horizon=self._output_count, train=False))
        if "params" not in variables:
            raise ConfigError(f"{type(self.module).__name__} has no parameters to train")
        return variables.pop("params"), variables

    def apply(
        self, parameters: Any, statistics: Any, inputs: Any, dropout_key: Array | None = None
    ) -> tuple[Array, Any]:
        """The loss's predictions and the new statistics. `dropout_key` selects training mode."""
        outputs, statistics = self.module.apply(
            {"params": parameters, **statistics},
            *inputs,
            horizon=self._output_count,
            train=dropout_key is not None,
            rngs=None if dropout_key is None else {"dropout": dropout_key},
            mutable=list(statistics),
        )
        expected = len(inputs.sequence), self._output_count
        if (actual := getattr(outputs, "shape", type(outputs).__name__)) != expected:
            raise ConfigError(
                f"{type(self.module).__name__} must return an array of shape (batch, horizon), "
                f"here {expected}, but returned {actual}: end it with nn.Dense(horizon)"
            )
        return self.loss.decode_outputs(outputs), statistics

    @property
    def _output_count(self) -> int:
        return self.horizon * self.loss.outputs_per_step


class Layout(NamedTuple):
    """What tracing a module on one row shows."""

    parameters: PackedParameters  # its `values` are the shape of the weight vector
    row_flops: int

    @property
    def weight_count(self) -> int:
        return self.parameters.values.size


def trace_layout(predictor: Predictor, inputs: Inputs) -> Layout:
    """The layout for rows shaped like `inputs`. Nothing is allocated or compiled."""
    return _trace_layout(predictor, tuple((1, *array.shape[1:]) for array in inputs))


@cache
def _trace_layout(predictor: Predictor, shapes: tuple[tuple[int, ...], ...]) -> Layout:
    def initialize_parameters() -> PackedParameters:
        row = [jnp.zeros(shape, jnp.float32) for shape in shapes]
        return PackedParameters.ravel(predictor.initialize_variables(jax.random.key(0), row)[0])

    trace, parameters = jax.make_jaxpr(initialize_parameters, return_shape=True)()
    return Layout(parameters, count_matmul_flops(trace.jaxpr))


@dataclass(frozen=True)
class ModuleLearner(Learner):
    """Base class of the learners that train a Flax Linen module on the targets that exist.

    The module is called as `module(sequence, static, horizon=h, train=flag)` on arrays of
    (batch, lookback, channels) and (batch, features), and returns (batch, h). It may use the
    "dropout" random stream, and collections such as BatchNorm's. Under the pinball loss, h is nine
    times the task's horizon.
    """

    module: nn.Module
    loss: str = field(default="mse", kw_only=True)
    flat: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        check_loss_name(self.loss)
        try:
            inspect.signature(self.module.__call__).bind(None, None, horizon=1, train=False)
        except TypeError as error:
            raise ConfigError(
                f"{type(self.module).__name__}.__call__ must take "
                "(sequence, static, *, horizon, train)"
            ) from error

    def create_predictor(self, task: Task) -> Predictor:
        return Predictor(self.module, task.horizon, create_loss(self.loss, task))

    def count_weights(self, inputs: Inputs, task: Task) -> int:
        return trace_layout(self.create_predictor(task), inputs).weight_count
