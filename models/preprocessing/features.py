"""A learner's inputs: scaled prices or their components, selected covariates and attributes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from commodax.models.decomposition.prices import PriceDecomposition
from commodax.models.forecaster import Task
from commodax.models.history import History, Windows
from commodax.models.learner import Inputs
from commodax.models.preprocessing.scaling import (
    ChangeScaler,
    LevelScaler,
    Scaler,
    WindowScaler,
    compute_min_and_range,
    shrink_rows,
)
from commodax.models.selection import Selector, compute_abs_correlations

MAX_SERIES_IDS = 64  # one-hot ids of a larger panel would outnumber the other inputs
SCORING_BLOCK_COLUMNS = 32  # covariates scored at a time, which bounds the memory
MAX_CLUSTERING_ROWS = 2000

State = dict[str, Any]  # Its keys are part of the saved-model format.


def get_scaler(state: State) -> Scaler:
    """The scaler that `Features.fit` stored in `state`."""
    stored = state["scaling"]
    if not state["levels"]:
        return ChangeScaler.from_dict(stored)
    return (WindowScaler if "lookback" in stored else LevelScaler).from_dict(stored)


@dataclass(frozen=True)
class Features:
    """The settings of a learner's inputs. All that depends on data is estimated in `fit`."""

    lookback: int = 10
    price: bool = True
    covariate_lookback: int | None = None  # of a flat learner; None is `lookback`
    static: bool = False
    selector: Selector | None = None
    decomposition: PriceDecomposition | None = None

    def get_window_length(self, history: History, task: Task) -> int:
        """The dates that a training row needs, up to and including its origin."""
        if self.decomposition:
            return self.decomposition.get_window_length(history, task, self.lookback)
        return self.lookback + (not task.levels)

    def select_rows(self, history: History, task: Task) -> Windows:
        """The rows that have a full window and at least one target."""
        rows = history.windows()
        has_target = ~np.isnan(history.future(rows, task.horizon)).all(axis=1)
        return rows[has_target & (rows.age >= self.get_window_length(history, task))]

    def fit(self, history: History, task: Task) -> State:
        """Fit the scaler, the decomposition and the selection of covariates."""
        scaling_history = task.lookahead.scaling or history
        scaler = self._fit_scaler(scaling_history, task)
        state: State = {"levels": task.levels, "scaling": scaler.to_dict()}
        state["columns"] = self._select_columns(scaler, task.lookahead.selection or history, task)
        if self.decomposition:
            state["modes"] = self.decomposition.fit(history, task, self.lookback)
            rows = self.select_rows(scaling_history, task)
            components = self.decomposition.compute_components(
                state["modes"], rows, self.lookback + 1
            )
            scales = scaler.fit_component_scales(scaler.scale_prices(rows, components))
            state |= {"part_scales": list(scales), "shrinks_rows": not task.levels}
        if self.static:
            levels = LevelScaler.fit(scaling_history)
            state["static_scales"] = list(compute_min_and_range(history.static, axis=0))
            state["price_scales"] = [levels.price_min, levels.price_range]
        return state

    def build_inputs(
        self, state: State, windows: Windows, flat: bool, component: int | None = None
    ) -> Inputs:
        """The rows as sequences, or for a `flat` learner as one step that holds every value.

        `component` selects one of the decomposition's components, in place of all.
        """
        scaler = get_scaler(state)
        steps = self.covariate_lookback if flat and self.covariate_lookback else self.lookback
        paths = [self._scale_prices(state, windows, flat, component)] if self.price else []
        paths.append(scaler.scale_covariates(windows, steps, state["columns"]))
        paths = [scaler.bound_inputs(path).astype(np.float32) for path in paths]
        static = self._scale_static(state, windows).astype(np.float32)
        if flat:
            vectors = [path.reshape(len(windows), -1) for path in paths]
            return Inputs(np.concatenate([*vectors, static], axis=1)[:, None], static[:, :0])
        return Inputs(np.concatenate(paths, axis=2), static)

    def _fit_scaler(self, history: History, task: Task) -> Scaler:
        if not task.levels:
            return ChangeScaler.fit(history)
        if task.window_scaling:
            return WindowScaler.fit(history, lookback=self.lookback)
        return LevelScaler.fit(history)

    def _scale_prices(
        self, state: State, windows: Windows, flat: bool, component: int | None
    ) -> np.ndarray:
        scaler = get_scaler(state)
        if self.decomposition is None:
            return scaler.scale_prices(windows, windows.prices(self.lookback + 1)[..., None])
        offset, divisor = state["part_scales"]
        components = self.decomposition.compute_components(
            state["modes"], windows, self.lookback + 1
        )
        scaled = (scaler.scale_prices(windows, components) - offset) / divisor
        if component is not None:
            scaled = scaled[..., [component]]
        # A state of version 1 lacks the key, and was fitted on clipped values.
        return shrink_rows(scaled) if flat and state.get("shrinks_rows") else scaled

    def _scale_static(self, state: State, windows: Windows) -> np.ndarray:
        if not self.static:
            return np.empty((len(windows), 0))
        low, width = state["static_scales"]
        attributes = np.nan_to_num((windows.static - low) / width, nan=0.5)
        low, width = state["price_scales"]
        price = (windows.prices(1) - low[windows.series, None]) / width[windows.series, None]
        ids = windows.series[:, None] == np.arange(len(low) if len(low) <= MAX_SERIES_IDS else 0)
        return np.hstack([attributes, ids, price if state["levels"] else np.clip(price, 0, 1)])

    def _select_columns(self, scaler: Scaler, history: History, task: Task) -> np.ndarray:
        """Score each scaled covariate against the scaled target of the last step."""
        columns = np.arange(history.covariates.shape[2])
        if self.selector is None or len(columns) == 0:
            return columns
        rows = self.select_rows(history, task)
        target = scaler.scale_targets(rows, history.future(rows, task.horizon))[:, -1]
        rows, target = rows[~np.isnan(target)], target[~np.isnan(target)]

        def get_latest_values(rows: Windows, columns: np.ndarray) -> np.ndarray:
            return scaler.bound_inputs(scaler.scale_covariates(rows, 1, columns))[:, 0]

        blocks = np.split(columns, columns[SCORING_BLOCK_COLUMNS::SCORING_BLOCK_COLUMNS])
        scores = [compute_abs_correlations(get_latest_values(rows, b), target) for b in blocks]
        return self.selector(
            np.concatenate(scores),
            history.covariate_categories,
            lambda: get_latest_values(rows[-MAX_CLUSTERING_ROWS:], columns),
        )
