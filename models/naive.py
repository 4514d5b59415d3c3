"""The baselines that learn nothing, and that every other model has to beat."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from commodax.models.forecaster import Fit, Forecaster, Task
from commodax.models.history import History, Windows
from commodax.optimizers.errors import ConfigError

DAYS_PER_MONTH = 365.25 / 12
STEP_LENGTH_WINDOW = 120  # steps; enough to average out weekends and holidays


@dataclass(frozen=True)
class NoChange(Forecaster):
    """The price at the origin, at every step."""

    batched = True

    def predict(self, state: Any, windows: Windows, horizon: int) -> np.ndarray:
        return np.repeat(windows.prices(1), horizon, axis=1)


@dataclass(frozen=True)
class LastClose(Forecaster):
    """The last price inside the origin's period, which an average over that period lags.

    Where there is no finer data than the target's own, that is no-change.
    """

    batched = True

    def predict(self, state: Any, windows: Windows, horizon: int) -> np.ndarray:
        close = windows.closes(1)
        return np.repeat(np.where(np.isnan(close), windows.prices(1), close), horizon, axis=1)


@dataclass(frozen=True)
class Drift(Forecaster):
    """The line through a series' first price and its price at the origin."""

    batched = True

    def predict(self, state: Any, windows: Windows, horizon: int) -> np.ndarray:
        last = windows.prices(1)[:, 0]
        slope = (last - windows.first_price) / np.maximum(windows.age - 1, 1)
        return last[:, None] + slope[:, None] * np.arange(1, horizon + 1)


@dataclass(frozen=True)
class Futures(Forecaster):
    """The market's forecast: the origin's futures curve, read at each step's distance in months.

    A step shorter than a month interpolates between contracts, and a longer one averages the
    contracts in its period. Steps past the last contract repeat it. An unquoted contract is
    interpolated, and an origin without any quote falls back to the last close.
    """

    batched = True

    def check(self, history: History, task: Task) -> None:
        if history.curve is None:
            raise ConfigError(
                "model futures needs a futures curve: give --curve COLUMN for each contract, "
                "nearest first"
            )

    def fit(self, history: History, task: Task) -> Fit:
        self.check(history, task)
        return Fit()

    def predict(self, state: Any, windows: Windows, horizon: int) -> np.ndarray:
        last_close = LastClose().predict(None, windows, horizon)
        curve = _fill_unquoted_contracts(windows.curve())
        if not curve.size:
            return last_close
        step_months = _estimate_step_months(windows)[:, None]
        # A price that equals its close is the period's last, not its average.
        is_last = windows.closes(1) == windows.prices(1)
        contract_count = np.where(is_last, 1, np.maximum(step_months, 1))
        period_ends = step_months * np.arange(1, horizon + 1)
        total = sum(
            _interpolate_curve(curve, period_ends - offset) * (offset < contract_count)
            for offset in range(int(contract_count.max()))
        )
        return np.where(np.isnan(curve[:, :1]), last_close, total / contract_count)


def _estimate_step_months(windows: Windows) -> np.ndarray:
    """(N,): the mean step length in months up to each origin; an integer from one month on."""
    dates = windows.calendar(STEP_LENGTH_WINDOW + 1)
    day_count = (dates[:, -1] - dates[:, 0]).astype(np.int64)
    months = day_count / np.clip(windows.origin, 1, STEP_LENGTH_WINDOW) / DAYS_PER_MONTH
    return np.where(months > 0.75, months.round(), months)


def _fill_unquoted_contracts(curve: np.ndarray) -> np.ndarray:
    """(N, K), interpolated along K and constant past the ends. Rows without a quote stay NaN."""
    is_quoted, contracts = ~np.isnan(curve), np.arange(curve.shape[1])
    filled = curve.copy()
    for row in np.flatnonzero(is_quoted.any(axis=1) & ~is_quoted.all(axis=1)):
        filled[row] = np.interp(contracts, contracts[is_quoted[row]], curve[row, is_quoted[row]])
    return filled


def _interpolate_curve(curve: np.ndarray, months: np.ndarray) -> np.ndarray:
    """(N, horizon): each row of `curve` (N, K) at its fractional indices `months`."""
    months = months.clip(0, curve.shape[1] - 1)
    lower = np.take_along_axis(curve, np.floor(months).astype(int), axis=1)
    upper = np.take_along_axis(curve, np.ceil(months).astype(int), axis=1)
    return lower + (upper - lower) * (months % 1)
