"""The commands' work, as functions from DataFrames to DataFrames.

Each is imported when it is first used, so that a command loads only what it needs.
"""

import importlib
from typing import Any

_MODULES = {
    "audit": "api.audit",
    "decompose": "decomposition",
    "fetch": "data",
    "forecast": "api.forecast",
    "inspect": "data",
    "leaderboard": "api.leaderboard",
    "profile": "api.profile",
    "run": "api.run",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
