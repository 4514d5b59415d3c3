"""Validation of counts, seeds and bounds."""

__lazy_modules__ = ["jax"]

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import jax
import numpy as np

from commodax.optimizers.errors import ConfigError


def check_bounds(bounds: Any, dim: int) -> tuple[np.ndarray, np.ndarray]:
    """Checked bounds, (dim,) each, rounded inwards to the precision in use."""
    require_count("dim", dim, 1)
    try:
        lower, upper = (np.broadcast_to(np.asarray(side, float), dim) for side in bounds)
    except (TypeError, ValueError):
        raise ConfigError(
            f"bounds must be (lower, upper), each one number or {dim}, not {bounds!r}"
        ) from None
    dtype = jax.dtypes.canonicalize_dtype(float)
    if not ((lower <= upper) & (np.maximum(-lower, upper) < np.finfo(dtype).max / 2)).all():
        raise ConfigError(f"bounds must be finite, with the lower one first, not {bounds!r}")
    low, high = lower.astype(dtype), upper.astype(dtype)
    low = np.where(low < lower, np.nextafter(low, high), low)
    return low, np.where(high > upper, np.nextafter(high, low), high)


def require_count(name: str, value: Any, minimum: int = 1) -> None:
    """Raise ConfigError unless `value` is a whole number of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ConfigError(f"{name} must be a whole number, {minimum} or more, not {value!r}")


def check_seeds(seeds: Iterable[int]) -> list[int]:
    """`seeds` as a non-empty list of non-negative integers."""
    seed_list = list(seeds) if isinstance(seeds, Iterable) else []
    if not seed_list:
        raise ConfigError(f"seeds must list one seed or more, as range(30) does, not {seeds!r}")
    for seed in seed_list:
        require_count("a seed", seed, 0)
    return seed_list
