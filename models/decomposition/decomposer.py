"""The interface of every decomposition, and the one function that calls it."""

import math
from abc import ABC, abstractmethod
from numbers import Real
from typing import Any

import numpy as np

from commodax.optimizers.checks import require_count
from commodax.optimizers.errors import ConfigError
from commodax.optimizers.runtime.progress import track_stage

BATCH_TOLERANCE = 1e-5  # as a share of the window's peak; above float32's rounding error


class Decomposer(ABC):
    """Splits windows into modes. The caller adds the residual, the rolling window and the cache."""

    # True declares that no window's modes depend on another window, and lets `decompose` take many
    # in one call. Otherwise it gets one at a time, with no access to later data.
    batched: bool = False
    # True if the modes oscillate around 0 and leave the trend to the residual. Otherwise the first
    # mode is the trend.
    has_trend_residual: bool = False

    def check(self, length: int) -> None:  # noqa: B027
        """Raise ConfigError, quickly, if the settings do not suit windows of `length` points."""

    @abstractmethod
    def fit(self, signal: np.ndarray, window: int) -> int:
        """The number of modes for windows of `window` points, given the training `signal`."""

    @abstractmethod
    def decompose(self, windows: np.ndarray, keep: int, mode_count: int) -> np.ndarray:
        """(N, mode_count, keep): the last `keep` points of the modes of `windows` (N, W).

        Modes are ordered from low to high frequency. A window's modes are a deterministic function
        of that window.
        """


def require_mode_count(modes: Any) -> None:
    """Raise ConfigError unless `modes` is "auto" or a positive integer."""
    if modes != "auto":
        require_count("modes", modes)


def require_non_negative(name: str, value: Any) -> None:
    """Raise ConfigError unless `value` is a finite number of at least 0."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise ConfigError(f"{name} must be a number, 0 or more, not {value!r}")


def fit_mode_count(decomposer: Decomposer, signal: np.ndarray, window: int) -> int:
    """The validated result of `decomposer.fit`."""
    decomposer.check(window)
    mode_count = decomposer.fit(signal.copy(), window)
    require_count(f"the result of {type(decomposer).__name__}.fit", mode_count)
    return int(mode_count)


def compute_modes_and_residual(
    decomposer: Decomposer, windows: np.ndarray, keep: int, mode_count: int
) -> np.ndarray:
    """(N, mode_count + 1, keep): the modes, then the residual. They sum to each window's end."""
    batches = [windows] if decomposer.batched else np.split(windows, len(windows))
    outputs = []
    with track_stage("decomposition", len(windows)) as advance:
        for batch in batches:
            outputs.append(_call_decomposer(decomposer, batch, keep, mode_count))
            advance(len(batch))
        modes = np.concatenate(outputs)
        if decomposer.batched and not type(decomposer).__module__.startswith("commodax."):
            _check_batch_independence(decomposer, windows, modes)
    residual = windows[:, None, -keep:] - modes.sum(axis=1, keepdims=True)
    return np.concatenate([modes, residual], axis=1)


def _call_decomposer(
    decomposer: Decomposer, windows: np.ndarray, keep: int, mode_count: int
) -> np.ndarray:
    modes = np.asarray(decomposer.decompose(windows.copy(), keep, mode_count), np.float64)
    name, expected_shape = type(decomposer).__name__, (len(windows), mode_count, keep)
    if modes.shape != expected_shape:
        raise ConfigError(
            f"{name}.decompose must return (windows, mode_count, keep) = {expected_shape}, "
            f"not {modes.shape}"
        )
    if not np.isfinite(modes).all():
        raise ConfigError(f"{name}.decompose returned NaN or infinity")
    return modes


def _check_batch_independence(
    decomposer: Decomposer, windows: np.ndarray, modes: np.ndarray
) -> None:
    """The audit cannot detect a leak between windows, because their modes are cached."""
    _, mode_count, keep = modes.shape
    unbatched = _call_decomposer(decomposer, windows[:1], keep, mode_count)
    if np.abs(unbatched - modes[:1]).max() > BATCH_TOLERANCE * np.abs(windows[0]).max():
        raise ConfigError(
            f"{type(decomposer).__name__} sets batched = True, but a window's modes differ when it "
            "is decomposed alone, so later windows may leak into it: set batched = False, and seed "
            "any randomness"
        )
