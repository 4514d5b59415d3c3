"""Population metaheuristics and the gradient training loop."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from commodax.optimizers.search import Result, minimize
    from commodax.optimizers.swarm import Population, Search, Swarm

__all__ = ["Population", "Result", "Search", "Swarm", "minimize"]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `runtime.progress` and `errors` do not import JAX."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "search" if name in ("Result", "minimize") else "swarm"
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)
