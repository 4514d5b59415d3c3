"""What ARIMA, additive exponential smoothing and Theta share: each is a linear process.

A linear process forecasts by a fixed weighting of past values. So a model only has to estimate its
process, and array expressions then forecast every origin of every series.
"""

__lazy_modules__ = ["scipy.special"]

from abc import abstractmethod
from collections import defaultdict
from dataclasses import dataclass
from itertools import batched
from typing import Any

import numpy as np
from scipy.special import fdtrc

from commodax.models.forecaster import Fit, Forecaster, Task
from commodax.models.history import History, Windows
from commodax.models.seasons import get_season_index
from commodax.models.statistical.arma import (
    compute_innovations,
    multiply_polynomial,
    pad_polynomial,
)
from commodax.models.statistical.prediction import predict_prices

MIN_PRICES, MAX_PRICES = 12, 2000  # in a fit; a series with fewer is forecast by no-change
MAX_LAGS = 600  # past values that a forecast weights
MIN_WEIGHT = 1e-9  # smaller trailing weights are dropped
MAX_BATCH_VALUES = 32_768  # prices that are fitted at once
SEASONALITY_LEVEL = 0.001  # of the F-test


@dataclass(frozen=True)
class Processes:
    """ar(B) (z - mean) = ma(B) noise for S series. z is a series or, if integrated, its changes."""

    ar: np.ndarray  # (S, p + 1), polynomials in the lag operator B, the constant first
    ma: np.ndarray  # (S, q + 1)
    mean: np.ndarray  # (S,)
    is_integrated: np.ndarray  # (S,)
    parameter_count: np.ndarray  # (S,)

    @classmethod
    def create_random_walks(cls, count: int, max_p: int, max_q: int) -> "Processes":
        """With room for polynomials of order `max_p` and `max_q`."""
        ar, ma = (pad_polynomial(np.ones((count, 1)), order + 1) for order in (max_p, max_q))
        return cls(ar, ma, np.zeros(count), np.ones(count, bool), np.zeros(count, int))

    def assign_rows(self, rows: Any, source: "Processes") -> None:
        """Overwrite `rows` in place with `source`, whose orders may be lower."""
        self.ar[rows] = pad_polynomial(source.ar, self.ar.shape[1])
        self.ma[rows] = pad_polynomial(source.ma, self.ma.shape[1])
        self.mean[rows], self.is_integrated[rows] = source.mean, source.is_integrated
        self.parameter_count[rows] = source.parameter_count

    def to_autoregression(self) -> tuple[np.ndarray, np.ndarray]:
        """The weights (S, lags) on past values, the oldest first, and the constants (S,)."""
        polynomial = compute_innovations(self.ar, self.ma, np.eye(1, MAX_LAGS))
        is_kept = np.logical_or.accumulate(np.abs(polynomial[:, ::-1]) > MIN_WEIGHT, axis=1)
        polynomial = (polynomial * is_kept[:, ::-1])[:, : is_kept.sum(axis=1).max()]
        constant = self.mean * polynomial.sum(axis=1)
        difference = np.column_stack([np.ones(len(constant)), -1.0 * self.is_integrated])
        polynomial = pad_polynomial(polynomial, polynomial.shape[1] + 1)
        return -multiply_polynomial(difference, polynomial)[:, :0:-1], constant


class ProcessForecaster(Forecaster):
    """Fits a process to each series: in logs if it is positive, less any clear seasonal pattern."""

    batched = True
    # True conditions forecasts exactly on a finite past. Otherwise the past before a series' first
    # price equals that price, which is the initial level of exponential smoothing.
    uses_kalman_filter = False

    def get_max_orders(self) -> tuple[int, int]:
        """The highest orders of `ar` and `ma` that `estimate` returns."""
        return 1, 2

    @abstractmethod
    def estimate(self, values: np.ndarray) -> Processes:
        """The process of each row of `values` (S, n), which has mean 0 and changes of about 1."""

    def fit(self, history: History, task: Task) -> Fit:
        count, (max_p, max_q) = len(history.prices), self.get_max_orders()
        is_log, seasonal = np.zeros(count, bool), np.zeros((count, history.season))
        centre, unit = np.zeros(count), np.ones(count)
        processes = Processes.create_random_walks(count, max_p, max_q)
        season_indices = get_season_index(history.dates, history.season)
        for rows, span in _list_batches(history):
            prices = history.filled[rows, span]
            is_log[rows] = (prices > 0).all(axis=1)
            values = np.log(prices, out=prices, where=is_log[rows, None])
            seasonal[rows] = _estimate_seasonality(values, season_indices[span], history.season)
            values -= seasonal[rows][:, season_indices[span]]
            move = np.sqrt(np.mean(np.diff(values) ** 2, axis=1))
            has_moved = move > 1e-9 * np.abs(values).max(axis=1)
            if has_moved.any():
                rows, values = rows[has_moved], values[has_moved]
                centre[rows], unit[rows] = values.mean(axis=1), move[has_moved]
                standardized = (values - centre[rows, None]) / unit[rows, None]
                processes.assign_rows(rows, self.estimate(standardized))
        weights, constant = processes.to_autoregression()
        constant = unit * constant + centre * (1 - weights.sum(axis=1))
        state = {"logs": is_log, "seasonal": seasonal, "weights": weights, "constant": constant}
        if self.uses_kalman_filter:
            length = max(max_p, max_q + 1) + 1
            state |= {
                "ar": pad_polynomial(processes.ar, length),
                "ma": pad_polynomial(processes.ma, length),
                "integrated": processes.is_integrated,
                "mean": unit * processes.mean + centre * ~processes.is_integrated,
            }
        seasonal_count = seasonal.any(axis=1).sum() * (history.season - 1)
        return Fit(state, parameters=int(processes.parameter_count.sum() + seasonal_count))

    def predict(self, state: Any, windows: Windows, horizon: int) -> np.ndarray:
        return predict_prices(state, windows, horizon)


def compute_aicc(squared_error: np.ndarray, length: int, parameter_count: Any) -> np.ndarray:
    """The corrected Akaike criterion up to a constant. The noise variance adds one parameter."""
    k = parameter_count + 1
    return length * np.log(squared_error / length + 1e-12) + 2 * k * length / (length - k - 1)


def _list_batches(history: History) -> list[tuple[np.ndarray, slice]]:
    """The series with enough prices to fit, grouped by the span of dates to fit on."""
    series_by_span = defaultdict(list)
    for series, is_observed in enumerate(~np.isnan(history.prices)):
        if len(indices := np.flatnonzero(is_observed)[-MAX_PRICES:]) >= MIN_PRICES:
            stop = indices[-1] + 1
            series_by_span[max(indices[0], stop - MAX_PRICES), stop].append(series)
    return [
        (np.array(rows), slice(start, stop))
        for (start, stop), members in series_by_span.items()
        for rows in batched(members, MAX_BATCH_VALUES // (stop - start))
    ]


def _estimate_seasonality(values: np.ndarray, indices: np.ndarray, season: int) -> np.ndarray:
    """(S, season): the shrunk pattern where an F-test on the changes finds one, and else 0."""
    changes, indices = np.diff(values), indices[1:]
    counts = np.bincount(indices, minlength=season)
    if season == 1 or counts.min() < 2:
        return np.zeros((len(values), season))
    means = changes @ np.eye(season)[indices] / counts
    between = (means - changes.mean(axis=1, keepdims=True)) ** 2 @ counts / (season - 1)
    within = np.sum((changes - means[:, indices]) ** 2, axis=1) / (len(indices) - season)
    with np.errstate(divide="ignore", invalid="ignore"):
        p_value = fdtrc(season - 1, len(indices) - season, between / within)
        shrinkage = np.where(p_value < SEASONALITY_LEVEL, 1 - within / between, 0)
    pattern = np.cumsum(means - means.mean(axis=1, keepdims=True), axis=1) * shrinkage[:, None]
    return pattern - pattern.mean(axis=1, keepdims=True)
