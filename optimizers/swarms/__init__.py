"""The built-in swarms. A module's name is its algorithm's, so a new one is just a new file."""

import importlib
import pkgutil
from typing import Any

from commodax.optimizers.errors import ConfigError
from commodax.optimizers.swarm import Swarm

NAMES = tuple(module.name for module in pkgutil.iter_modules(__path__))


def get_swarm(algorithm: Any, **options: Any) -> Swarm:
    """The built-in swarm of that name, with `options`, or `algorithm` if it is a swarm already."""
    if isinstance(algorithm, Swarm):
        return algorithm
    if algorithm not in NAMES:
        raise ConfigError(
            f"the optimizer must be one of {', '.join(NAMES)} or an instance of"
            f" commodax.optimizers.Swarm, not {algorithm!r}"
        )
    members = vars(importlib.import_module(f"{__name__}.{algorithm}"))
    return next(
        factory for name, factory in members.items() if name.lower() == algorithm.replace("_", "")
    )(**options)
