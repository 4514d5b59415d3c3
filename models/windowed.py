"""The forecaster made of a learner and its input features."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from commodax.models.forecast import Forecast, to_forecast
from commodax.models.forecaster import Fit, Forecaster, Task
from commodax.models.history import History, Windows
from commodax.models.learner import Inputs, Learner, Samples
from commodax.models.preprocessing.features import Features, State, get_scaler
from commodax.optimizers.errors import ConfigError, DataError

MIN_TRAINING_ROWS = 5

Rows = tuple[Windows, np.ndarray]  # with the prices (N, horizon) that followed, NaN where unknown


@dataclass(frozen=True)
class Windowed(Forecaster):
    """One model for all the series of a history, with an output for each step."""

    learner: Learner
    features: Features
    batched = True

    @property
    def random(self) -> bool:  # type: ignore[override]
        return self.learner.random

    @property
    def trains_by_gradient(self) -> bool:  # type: ignore[override]
        return self.learner.trains_by_gradient

    @property
    def decomposes(self) -> bool:  # type: ignore[override]
        return self.features.decomposition is not None

    def check(self, history: History, task: Task) -> None:
        if not self.features.price and history.covariates.shape[2] == 0:
            raise ConfigError("inputs.price is false, and the data has no covariates to learn from")
        (_, future), validation = self._split_rows(history, task)
        row_count = np.isfinite(future).sum(axis=0).min()
        if row_count < MIN_TRAINING_ROWS or (validation and len(validation[0]) == 0):
            length = self.features.get_window_length(history, task)
            window = "its decomposition window" if self.features.decomposition else "its lookback"
            raise DataError(
                f"the series is too short: {len(history)} training dates leave {row_count} "
                f"examples to learn from, and it needs {MIN_TRAINING_ROWS}"
                f"{' and more to validate on' if self.learner.validates(task) else ''}. Each takes "
                f"{length} dates for {window} and {task.horizon} for the horizon: use more data, "
                "a later split, or a shorter lookback or horizon"
            )
        if self.features.decomposition:
            self.features.decomposition.check(history, task, self.features.lookback)
        self.learner.check(partial(self._build_first_row, history, task), task)

    def fit(self, history: History, task: Task) -> Fit:
        self.check(history, task)
        state = self.features.fit(history, task)
        train, validation = self._split_rows(history, task)
        fit = self.learner.fit(
            self._build_samples(state, train),
            self._build_samples(state, validation) if validation else None,
            replace(task, has_components=self.decomposes, series_count=len(history.prices)),
        )
        return replace(fit, state={"features": state, "learner": fit.state})

    def predict(self, state: Any, windows: Windows, horizon: int) -> np.ndarray | Forecast:
        inputs = self.features.build_inputs(state["features"], windows, self.learner.flat)
        outputs = to_forecast(self.learner.predict(state["learner"], inputs, horizon))
        scaler = get_scaler(state["features"])
        forecast = outputs.map_arrays(partial(scaler.unscale_outputs, windows))
        if not self.random:
            forecast = forecast.map_arrays(lambda array: array[..., 0, :, :])
        return forecast if forecast.has_distribution else forecast.point

    def get_selected_covariates(self, state: Any) -> np.ndarray:
        return state["features"]["columns"]

    def _build_first_row(self, history: History, task: Task) -> Inputs:
        state, decomposition = self.features.fit(history, task), self.features.decomposition
        row = self.features.select_rows(history, task)[:1]
        component = 0 if decomposition and decomposition.per_mode else None
        return self.features.build_inputs(state, row, self.learner.flat, component)

    def _split_rows(self, history: History, task: Task) -> tuple[Rows, Rows | None]:
        """The training rows and the validation rows. No training target is a validation target."""
        rows = self.features.select_rows(history, task)
        all_rows = rows, history.future(rows, task.horizon)
        if not self.learner.validates(task) or len(rows) == 0:
            return all_rows, None
        if whole := task.lookahead.validation:
            last_dates = np.where(np.isnan(history.prices), history.dates[0], history.dates).max(1)
            test = self.features.select_rows(whole, task)
            test = test[test.dates >= last_dates[test.series]]
            return all_rows, (test, whole.future(test, task.horizon))
        origins = np.unique(rows.origin)
        tail_start = origins[-max(1, round(task.validation * len(origins)))]
        head = history.span(0, tail_start + 1)
        train, tail = rows[rows.origin < tail_start], rows[rows.origin >= tail_start]
        train = train[~np.isnan(head.future(train, task.horizon)).all(axis=1)]
        return (train, head.future(train, task.horizon)), (tail, history.future(tail, task.horizon))

    def _build_samples(self, state: State, rows: Rows) -> Samples:
        windows, future = rows
        targets = get_scaler(state).scale_targets(windows, future)
        inputs = self.features.build_inputs(state, windows, self.learner.flat)
        weights = ~np.isnan(targets)
        return Samples(inputs, np.nan_to_num(targets).astype("f4"), weights.astype("f4"))
