"""An in-memory cache of decompositions, so that a sweep decomposes each window once."""

__lazy_modules__ = ["jax"]

import hashlib
import pickle
import threading
from contextlib import ExitStack

import jax
import numpy as np
from cachetools import LRUCache

from commodax.models.decomposition.decomposer import Decomposer, compute_modes_and_residual
from commodax.optimizers.errors import ConfigError
from commodax.optimizers.runtime.progress import track_waiting

MAX_CACHE_BYTES = 2**28

_cache: LRUCache = LRUCache(MAX_CACHE_BYTES, getsizeof=lambda components: components.nbytes)
# Held while decomposing, so that concurrent jobs wait for a result instead of repeating it.
_lock = threading.Lock()


def decompose_cached(
    decomposer: Decomposer, windows: np.ndarray, keep: int, mode_count: int
) -> np.ndarray:
    """`compute_modes_and_residual`, cached by each window's content."""
    try:
        settings = pickle.dumps((vars(decomposer), keep, mode_count, jax.config.jax_enable_x64))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise ConfigError(
            f"the attributes of {type(decomposer).__name__} must be picklable, as they are the key "
            f"of its cached modes: {error}"
        ) from error
    keys = [(type(decomposer), hashlib.sha256(settings + w.tobytes()).digest()) for w in windows]
    with ExitStack() as stack:
        with track_waiting():
            stack.enter_context(_lock)
        results = {key: _cache[key] for key in keys if key in _cache}
        if misses := {key: row for row, key in enumerate(keys) if key not in results}:
            rows = windows[list(misses.values())]
            components = compute_modes_and_residual(decomposer, rows, keep, mode_count)
            computed = dict(zip(misses, components, strict=True))
            results |= computed
            if components[0].nbytes <= _cache.maxsize:
                _cache.update(computed)
    return np.array([results[key] for key in keys])
