"""JAX's process-wide options that change results, and are therefore part of a run's key."""

__lazy_modules__ = ["jax"]

from typing import Any

import jax

# The values of each option under which commodax computes its default results.
DEFAULT_VALUES: dict[str, tuple[Any, ...]] = {
    "jax_enable_x64": (False,),
    "jax_default_matmul_precision": (None, "float32", "highest"),
    "jax_default_prng_impl": ("threefry2x32",),
    "jax_threefry_partitionable": (True,),
    "jax_random_seed_offset": (0,),
}


def get_jax_settings() -> dict[str, Any]:
    """The options that have another value in this process, by name."""
    values = {name: jax.config.values.get(name, own[0]) for name, own in DEFAULT_VALUES.items()}
    return {name: value for name, value in values.items() if value not in DEFAULT_VALUES[name]}
