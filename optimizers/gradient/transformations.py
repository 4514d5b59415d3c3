"""The optax transformation that `train.optimizer` and `train.optimizer_options` select."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import optax

from commodax.optimizers import swarms
from commodax.optimizers.errors import ConfigError

type TransformationFactory = Callable[..., optax.GradientTransformation]

# Pan et al.'s betas. RAdam rectifies where rho > 4. Rho is just under the step's number, and
# float32 rounds the fourth step's above 4, so the threshold is set halfway to the fifth.
FACTORY_OVERRIDES = {"radam": partial(optax.radam, b1=0.99, b2=0.999, threshold=4.5)}
# These treat every weight alike. Others may use each array's name, shape or norm.
ELEMENTWISE_OPTIMIZERS = ("adam", "radam")


@dataclass(frozen=True)
class Optimizer:
    """A hashable recipe for a transformation, whose learning rate is a traced argument."""

    factory: TransformationFactory
    options: tuple[tuple[str, Any], ...]
    is_elementwise: bool

    def build(self, learning_rate: Any) -> optax.GradientTransformation:
        return self.factory(learning_rate, **dict(self.options))


def resolve_optimizer(
    optimizer: str | TransformationFactory, options: Mapping[str, Any]
) -> Optimizer:
    """From the name of an optax optimizer, or a function of the learning rate."""
    factory = optimizer if callable(optimizer) else _find_factory(optimizer)
    resolved = Optimizer(factory, tuple(options.items()), optimizer in ELEMENTWISE_OPTIMIZERS)

    def run_update(parameters: Any) -> Any:
        transformation = resolved.build(jnp.float32(1))
        return transformation.update(parameters, transformation.init(parameters), parameters)

    # A function may address arrays by name, so only the real parameters can test it.
    if isinstance(optimizer, str) and (options or not resolved.is_elementwise):
        try:
            hash(resolved)
            jax.eval_shape(run_update, {"kernel": jax.ShapeDtypeStruct((2, 2), jnp.float32)})
        except (AttributeError, TypeError, ValueError) as error:
            raise ConfigError(
                f"train.optimizer={optimizer} with train.optimizer_options={dict(options)} cannot "
                f"update weights from their gradients alone: {error}"
            ) from error
    return resolved


def _find_factory(name: object) -> TransformationFactory:
    factory = getattr(optax, str(name), None)
    if not inspect.isfunction(factory) or not _takes_learning_rate(factory):
        raise ConfigError(
            "train.optimizer must be an optax optimizer, such as adam, radam, adamw or sgd, or for "
            f"a network other than mlp a swarm ({', '.join(swarms.NAMES)}), not {name!r}"
        )
    return FACTORY_OVERRIDES.get(str(name), factory)


def _takes_learning_rate(function: Callable[..., Any]) -> bool:
    return next(iter(inspect.signature(function).parameters), None) == "learning_rate"
