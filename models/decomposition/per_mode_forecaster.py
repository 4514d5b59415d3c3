"""A decomposition in front of a model that takes no inputs, such as ARIMA."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np

from commodax.models.decomposition.prices import MAX_DEFAULT_WINDOW, PriceDecomposition
from commodax.models.forecast import to_forecast
from commodax.models.forecaster import Fit, Forecaster, LookaheadData, Task
from commodax.models.history import History, Windows
from commodax.optimizers.errors import DataError

CHUNK_ORIGINS = 256


@dataclass(frozen=True)
class PerModeForecaster(Forecaster):
    """Forecasts each component as a series of its own, and sums the forecasts."""

    forecaster: Forecaster
    decomposition: PriceDecomposition
    batched = True
    decomposes = True

    @property
    def random(self) -> bool:  # type: ignore[override]
        return self.forecaster.random

    @property
    def trains_by_gradient(self) -> bool:  # type: ignore[override]
        return self.forecaster.trains_by_gradient

    @property
    def release_date(self) -> date | None:  # type: ignore[override]
        return self.forecaster.release_date

    def check(self, history: History, task: Task) -> None:
        if (length := self.decomposition.get_window_length(history, task, 1)) > len(history):
            raise DataError(
                f"the decomposition's window needs {length} training dates, and there are "
                f"{len(history)}"
            )
        self.decomposition.check(history, task, 1)

    def fit(self, history: History, task: Task) -> Fit:
        state = self.decomposition.fit(history, task, 1)
        if "whole" in state:
            state["window"] = min(len(history), MAX_DEFAULT_WINDOW)
            indices = np.searchsorted(state["days"], history.dates.astype(np.int64))
            components = state["whole"][:, indices]
        else:
            components = self.decomposition.decompose_history(state, history)
        components = np.where(np.isnan(history.prices)[..., None], np.nan, components)
        panel = _to_panel(components, history.dates, history.season)
        fit = self.forecaster.fit(panel, replace(task, lookahead=LookaheadData()))
        layout = {"series": len(history.prices), "season": history.season}
        return replace(fit, state={"modes": state, "forecaster": fit.state} | layout)

    def predict(self, state: Any, windows: Windows, horizon: int) -> np.ndarray:
        forecasts, length = [], state["modes"]["window"]
        for chunk in windows.by_origin(CHUNK_ORIGINS):
            components = self.decomposition.compute_components(state["modes"], chunk, length)
            for origin in np.unique(chunk.origin):
                rows = chunk.origin == origin
                forecasts.append(
                    self._predict_origin(state, chunk[rows], components[rows], horizon)
                )
        return np.concatenate(forecasts, axis=-2)

    def _predict_origin(
        self, state: Any, windows: Windows, components: np.ndarray, horizon: int
    ) -> np.ndarray:
        """The forecasts of rows with one origin, from their components (rows, window, K + 1)."""
        all_series = np.full((state["series"], *components.shape[1:]), np.nan)
        all_series[windows.series] = components
        panel = _to_panel(all_series, windows.calendar(components.shape[1])[0], state["season"])
        rows = panel.windows(np.arange(len(panel)) == len(panel) - 1)
        # Marginal quantiles of the components cannot be summed, so only the point forecasts are.
        points = to_forecast(self.forecaster.predict(state["forecaster"], rows, horizon)).point
        return points.reshape(*points.shape[:-2], len(windows), -1, horizon).sum(axis=-2)


def _to_panel(components: np.ndarray, dates: np.ndarray, season: int) -> History:
    """Components (S, T, K + 1) as a history of S (K + 1) series."""
    prices = components.transpose(0, 2, 1).reshape(-1, len(dates))
    covariates, static = np.empty((1, len(dates), 0)), np.empty((len(prices), 0))
    return History(dates, prices, np.full_like(prices, np.nan), covariates, static, season)
