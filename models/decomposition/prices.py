"""A decomposer applied to prices: the components that were known at each origin."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from commodax.models.decomposition.cache import decompose_cached
from commodax.models.decomposition.decomposer import Decomposer, fit_mode_count
from commodax.models.forecaster import Task
from commodax.models.history import History, Windows
from commodax.optimizers.checks import require_count
from commodax.optimizers.errors import ConfigError

MAX_DEFAULT_WINDOW = 512
MIN_WINDOW = 16
CHUNK_ROWS = 4096
MIN_CACHED_STEPS = 32  # Models with any lookback below this share their cache entries.

State = dict[str, Any]  # Its keys are part of the saved-model format.


@dataclass(frozen=True)
class PriceDecomposition:
    """Decomposes each origin's trailing window or, under `protocol=paper`, each whole series.

    The components are the K modes and the residual, with the trend first. They sum to the price.
    """

    decomposer: Decomposer
    window: int | None = None  # None: a third of the first training span, at most 512
    per_mode: bool = False  # fit a learner for each component

    def __post_init__(self) -> None:
        if not isinstance(self.decomposer, Decomposer):
            raise ConfigError(
                f"decomposition._target_ gives a {type(self.decomposer).__name__}. It must give a "
                "subclass of commodax.models.decomposition.decomposer.Decomposer"
            )
        if self.window is not None:
            require_count("decomposition.window", self.window, MIN_WINDOW)
        if not isinstance(self.per_mode, bool):
            raise ConfigError(
                f"decomposition.per_mode must be true or false, not {self.per_mode!r}"
            )

    def get_window_length(self, history: History, task: Task, lookback: int) -> int:
        """The dates that a row needs, up to and including its origin."""
        if task.lookahead.decomposition:
            return lookback + 1
        min_length = max(2 * lookback, MIN_WINDOW)
        if self.window is None:
            return max(min((task.first_span or len(history)) // 3, MAX_DEFAULT_WINDOW), min_length)
        if self.window < min_length:
            raise ConfigError(
                f"decomposition.window must be at least {min_length}, twice the lookback, "
                f"not {self.window}"
            )
        return self.window

    def check(self, history: History, task: Task, lookback: int) -> None:
        """Raise ConfigError if the decomposer's settings do not suit the windows that it gets."""
        self.decomposer.check(self._get_training_signal(history, task, lookback)[1])

    def fit(self, history: History, task: Task, lookback: int) -> State:
        """Fix the mode count and the window length."""
        signal, length = self._get_training_signal(history, task, lookback)
        state: State = {
            "modes": fit_mode_count(self.decomposer, signal, length),
            "window": self.get_window_length(history, task, lookback),
        }
        if whole := task.lookahead.decomposition:
            state["days"] = whole.dates.astype(np.int64)
            state["whole"] = self.decompose_history(state, whole)
        return state

    def list_component_names(self, state: State) -> list[str]:
        """The names of the components, in order: `mode_1` to `mode_K`, and `residual`."""
        names = [f"mode_{k + 1}" for k in range(state["modes"])]
        return ["residual", *names] if self.decomposer.has_trend_residual else [*names, "residual"]

    def compute_components(self, state: State, windows: Windows, steps: int) -> np.ndarray:
        """(N, steps, K + 1): each row's components on the `steps` dates that end at its origin."""
        if "whole" in state:
            origins = np.searchsorted(state["days"], windows.dates.astype(np.int64))
            indices = np.maximum(origins[:, None] + np.arange(1 - steps, 1), 0)
            return state["whole"][windows.series[:, None], indices]
        keep = min(max(steps, MIN_CACHED_STEPS), state["window"])
        components = np.empty((len(windows), steps, state["modes"] + 1))
        for start in range(0, len(windows), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            prices = windows[rows].prices(state["window"])
            components[rows] = self._decompose_rows(state, prices, keep)[:, -steps:]
        return components

    def decompose_history(self, state: State, history: History) -> np.ndarray:
        """(S, T, K + 1): each series decomposed once, and padded with its first and last values."""
        result = np.zeros((*history.prices.shape, state["modes"] + 1))
        for series in np.flatnonzero(history.first < len(history)):
            span = get_observed_span(history, int(series))
            prices = history.filled[series, span]
            if len(prices) < max(MIN_WINDOW, state["modes"]):
                components = np.pad(prices[:, None], ((0, 0), (0, state["modes"])))
            else:
                components = self._decompose_rows(state, prices[None], len(prices))[0]
            padding = (span.start, len(history) - span.stop), (0, 0)
            result[series] = np.pad(components, padding, "edge")
        return result

    def _get_training_signal(
        self, history: History, task: Task, lookback: int
    ) -> tuple[np.ndarray, int]:
        """The longest series that fitting may use, and the length that is decomposed at a time."""
        visible = task.lookahead.decomposition or history
        longest = int(np.isfinite(visible.prices).sum(axis=1).argmax())
        signal = visible.filled[longest, get_observed_span(visible, longest)]
        if task.lookahead.decomposition:
            return signal, len(signal)
        return signal, self.get_window_length(history, task, lookback)

    def _decompose_rows(self, state: State, prices: np.ndarray, keep: int) -> np.ndarray:
        components = decompose_cached(self.decomposer, prices, keep, state["modes"])
        if self.decomposer.has_trend_residual:
            components = np.roll(components, 1, axis=1)
        return components.transpose(0, 2, 1)


def get_observed_span(history: History, series: int) -> slice:
    """The indices from a series' first price to its last. It must have a price."""
    indices = np.flatnonzero(~np.isnan(history.prices[series]))
    return slice(int(indices[0]), int(indices[-1]) + 1)
