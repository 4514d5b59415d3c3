"""The backtest loop of `run`, `forecast` and `audit`, and the split that `run` evaluates."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from fractions import Fraction
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from commodax.benchmark.data.dataset import Dataset
from commodax.benchmark.evaluation.folds import Fold, FoldGenerator
from commodax.models.calibration import calibrate_quantiles
from commodax.models.forecast import DECILES, Forecast, combine_forecasts, to_forecast
from commodax.models.forecaster import Fit, Forecaster, LookaheadData, Task
from commodax.models.history import History, Windows
from commodax.optimizers.errors import ConfigError, DataError
from commodax.optimizers.runtime.progress import track_stage

MIN_TRAINING_DATES = 2
MAX_BATCH_ORIGINS = 4096


@dataclass(frozen=True)
class Backtest:
    """The fold generator of `run`: a dataset under one protocol, split and horizon.

    The protocol's switches are tested only here. Raises DataError if either span is empty.
    """

    dataset: Dataset
    split: float | str = 0.8  # the share of dates to train on, or the first test date
    horizon: int = 1
    refit: int | None = None
    sliding: bool = False
    validation: float = 0.2
    switches: tuple[str, ...] = ()  # those of the `paper` protocol that are on

    def __post_init__(self) -> None:
        training = self.history.prices[:, : self.cuts.max()]
        if np.isfinite(training).sum(axis=1).max() < MIN_TRAINING_DATES:
            raise DataError(
                f"split={self.split} leaves nothing to train on: {self._describe_span()}"
            )
        if self.cuts.min() + self.horizon > len(self.history) or np.isnan(self.actual[:, -1]).all():
            raise DataError(
                f"split={self.split} leaves nothing to test at horizon {self.horizon}: "
                + self._describe_span()
            )

    @cached_property
    def history(self) -> History:
        """The whole data. A model gets only slices of it."""
        history = self.dataset.history
        if "same_period" not in self.switches:
            return history
        ahead = np.minimum(np.arange(len(history)) + self.horizon, len(history) - 1)
        return replace(history, covariates=self.dataset.same_period[:, ahead])

    @cached_property
    def cuts(self) -> np.ndarray:
        """(S,): the index of each series' first test date."""
        history = self.history
        if isinstance(self.split, str):
            cut = np.searchsorted(history.dates, np.datetime64(date.fromisoformat(self.split)))
            return np.full(len(history.prices), cut)
        share = Fraction(str(self.split))  # In floating point, 0.7 of 360 is 251.99...
        if "series_split" not in self.switches:
            return np.full(len(history.prices), math.floor(share * len(history)))
        observed_indices = map(np.flatnonzero, ~np.isnan(history.prices))
        return np.array([each[math.floor(share * len(each))] for each in observed_indices])

    @cached_property
    def windows(self) -> Windows:
        """A row for each forecast: from the last training date to `horizon` before the end."""
        index = np.arange(len(self.history))
        inside = (index >= self.cuts[:, None] - 1) & (index < len(index) - self.horizon)
        rows = self.history.windows(inside)
        return rows[~np.isnan(self.history.future(rows, self.horizon)).all(axis=1)]

    @cached_property
    def actual(self) -> np.ndarray:
        """(N, horizon): what each row forecasts, NaN where that price is missing."""
        return self.history.future(self.windows, self.horizon)

    def create_task(self, seeds: tuple[int, ...] = (0,)) -> Task:
        """The task of every fit."""
        histories = dict.fromkeys(self.switches, self.history)
        return Task(
            self.horizon,
            seeds,
            self.validation,
            first_span=int(self.cuts.max()),
            levels="levels" in self.switches,
            window_scaling="window_scaling" in self.switches,
            early_stopping="all_epochs" not in self.switches,
            lookahead=LookaheadData(
                scaling=histories.get("whole_scaling"),
                decomposition=histories.get("whole_decomposition"),
                selection=histories.get("whole_selection"),
                validation=histories.get("test_checkpoint"),
            ),
        )

    def generate_folds(self) -> Iterator[Fold]:
        """A fold for the training span, and one for each refit."""
        elapsed = self.windows.origin - (self.cuts[self.windows.series] - 1)
        offsets = elapsed - elapsed % self.refit if self.refit else np.zeros_like(elapsed)
        for offset in np.unique(offsets):
            cuts, curve = self.cuts + offset, self.history.curve
            known = np.arange(len(self.history)) < cuts[:, None]
            history = replace(
                self.history,
                prices=np.where(known, self.history.prices, np.nan),
                closes=np.where(known, self.history.closes, np.nan),
                curve=None if curve is None else np.where(known[..., None], curve, np.nan),
            )
            rows = np.flatnonzero(offsets == offset)
            yield Fold(history.span(offset * self.sliding, cuts.max()), rows)

    def _describe_span(self) -> str:
        dates = self.history.dates
        return f"{self.dataset.name} has {len(dates)} dates, from {dates[0]} to {dates[-1]}"


class BacktestResult(NamedTuple):
    prediction: Forecast  # (seeds, N, horizon), for the rows of the fold generator's `windows`
    first_fit: Fit
    last_fit: Fit

    @property
    def forecasts(self) -> np.ndarray:
        """(seeds, N, horizon): the point forecasts."""
        return self.prediction.point


def check_forecaster(
    forecaster: Forecaster, folds: FoldGenerator, seeds: tuple[int, ...] = (0,)
) -> None:
    """Raise ValueError, without training, if `forecaster` cannot be fitted on the first fold."""
    forecaster.check(next(folds.generate_folds()).history, folds.create_task(seeds))


def run_backtest(
    forecaster: Forecaster,
    folds: FoldGenerator,
    seeds: tuple[int, ...] = (0,),
    checkpoint_directory: Path | None = None,
    last_origin: int | None = None,
) -> BacktestResult:
    """Fit on each fold's history, and forecast that fold's rows.

    With `last_origin`, a fold whose origins all have a higher index is skipped, leaving NaN.
    """
    windows, task = folds.windows, folds.create_task(seeds)
    fits: list[Fit] = []  # the first and the latest
    forecasts, rows = [], []
    with track_stage("walk", len(windows)) as advance:
        for index, fold in enumerate(folds.generate_folds()):
            if last_origin is not None and windows.origin[fold.rows[0]] > last_origin:
                continue
            checkpoints = checkpoint_directory and checkpoint_directory / str(index)
            with track_stage("training"):
                fit = forecaster.fit(fold.history, replace(task, checkpoints=checkpoints))
            if not isinstance(fit, Fit):
                raise ConfigError(f"fit must return a Fit, not {type(fit).__name__}")
            fits = [*fits[:1], fit]
            forecasts.append(predict_windows(forecaster, fit.state, windows[fold.rows], task))
            rows.append(fold.rows)
            advance(len(fold.rows))

    def scatter_rows(arrays: list[np.ndarray]) -> np.ndarray:
        merged = np.full((*arrays[0].shape[:-2], len(windows), task.horizon), np.nan)
        for indices, array in zip(rows, arrays, strict=True):
            merged[..., indices, :] = array
        return merged

    return BacktestResult(combine_forecasts(forecasts, scatter_rows), fits[0], fits[-1])


def compute_deciles(prediction: Forecast, folds: FoldGenerator) -> np.ndarray:
    """(9, seeds, N, horizon): the model's own deciles if it has any, and else calibrated ones."""
    if prediction.has_distribution:
        return prediction.compute_quantiles(DECILES)
    return calibrate_quantiles(folds.windows, folds.history, prediction.point, DECILES)


def predict_windows(forecaster: Forecaster, state: Any, windows: Windows, task: Task) -> Forecast:
    """(seeds, N, horizon), for `windows` in order of date.

    Unless the model is `batched`, each call gets one origin, and a history that ends there.
    """
    forecasts = []
    with track_stage("prediction", len(windows)) as advance:
        for rows in windows.by_origin(MAX_BATCH_ORIGINS if forecaster.batched else 1):
            forecast = to_forecast(forecaster.predict(state, rows, task.horizon))
            shape, actual = (len(task.seeds), len(rows), task.horizon), forecast.point.shape
            expected = shape if forecaster.random else shape[1:]
            if actual not in (shape, expected):
                axes = "(seeds, rows, horizon)" if forecaster.random else "(rows, horizon)"
                raise ConfigError(f"predict must return {axes} = {expected}, not {actual}")
            if actual != shape:
                forecast = forecast.map_arrays(
                    lambda array: np.repeat(array[..., None, :, :], len(task.seeds), axis=-3)
                )
            forecasts.append(forecast)
            advance(len(rows))
    return combine_forecasts(forecasts, partial(np.concatenate, axis=-2))
