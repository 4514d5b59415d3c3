"""Prediction intervals for any model, calibrated on the errors realized by each origin.

An error is measured in units of the volatility at its origin, so that series and years can be
pooled, and on the log scale for a positive series, which keeps the lower bound positive. Intervals
are symmetric on that scale, unless a spiky series' own distribution bounds them. Until a model has
enough errors of its own, they use no-change's errors before the first origin, multiplied by the
ratio of the two models' errors since then.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from commodax.models.history import History, Windows
from commodax.models.volatility import Volatility, estimate_volatility
from commodax.optimizers.errors import ConfigError

MAX_NAIVE_DATES = 500  # before the first origin, from which no-change's errors are taken
NAIVE_WEIGHT = 40  # of those errors, in independent dates of the model's own errors
PRIOR_WEIGHT = 5  # of a logistic random walk, in the same unit
RESORT_FACTOR = 1.15  # the model's errors are sorted again when their count grows by this factor
SPIKY_MARGIN = 2.0  # widens the logistic bound on a spiky series, whose log prices are skewed


def calibrate_quantiles(
    windows: Windows,
    history: History,
    forecasts: np.ndarray,
    levels: Sequence[float] = (0.1, 0.9),
) -> np.ndarray:
    """(levels, seeds, N, h) for `forecasts` (seeds, N, h) made at `windows`, in order of date."""
    volatility = estimate_volatility(history)
    quantiles = np.empty((len(levels), *forecasts.shape))
    for step in range(forecasts.shape[-1]):
        weights = np.eye(1, step + 1, step)[0]
        quantiles[..., step] = _calibrate_average(
            windows, history, volatility, forecasts[..., step], weights, levels
        )
    return quantiles


def calibrate_average_quantiles(
    windows: Windows,
    history: History,
    forecasts: np.ndarray,
    weights: np.ndarray,
    levels: Sequence[float] = (0.1, 0.9),
    selected: np.ndarray | slice = slice(None),
) -> np.ndarray:
    """(levels, seeds, N) for the average of each path under `weights` (h,), which sum to 1.

    It is calibrated on the same average of whole past paths, as the steps' errors are correlated.
    All rows calibrate, and the result has only the `selected` ones.
    """
    weights = np.trim_zeros(weights, "b")
    averages, volatility = forecasts[..., : len(weights)] @ weights, estimate_volatility(history)
    return _calibrate_average(windows, history, volatility, averages, weights, levels, selected)


def get_interval_revision(windows: Windows, history: History) -> int:
    """The revision of the intervals at `windows`: 1 where revision 2 gives the same values.

    Revision 2 infers the support, caps jumps and bounds spiky series.
    """
    volatility = estimate_volatility(history)
    always_positive = ~np.logical_or.accumulate(history.filled <= 0, axis=1)
    is_rescaled = (volatility.positive != always_positive).any() or volatility.capped.any()
    is_spiky = ~np.isnan(volatility.log_mean[windows.series, windows.origin])
    return 2 if (is_rescaled | is_spiky).any() else 1


def compute_realized_average(windows: Windows, history: History, weights: np.ndarray) -> np.ndarray:
    """(N,): the prices after each origin, averaged under `weights` (h,) without the missing ones.

    It is NaN where the last weighted step is beyond `history`, or half the weight is missing.
    """
    steps = np.flatnonzero(weights)
    index = windows.origin[:, None] + steps + 1
    path = history.prices[windows.series[:, None], np.minimum(index, len(history) - 1)]
    share = (~np.isnan(path) * weights[steps]).sum(axis=1)
    is_realized = (share > 0.5) & (index[:, -1] < len(history))
    return np.nansum(path * weights[steps], axis=1) / np.where(is_realized, share, np.nan)


@dataclass(frozen=True)
class _ForecastRows:
    """The state at each row's origin, and the row's outcome."""

    price: np.ndarray  # (N,), at the origin
    volatility: np.ndarray  # (N,)
    is_positive: np.ndarray  # (N,)
    actual: np.ndarray  # (N,), NaN if it was never observed

    @classmethod
    def from_windows(
        cls, windows: Windows, history: History, volatility: Volatility, weights: np.ndarray
    ) -> Self:
        index = windows.series, windows.origin
        actual = compute_realized_average(windows, history, weights)
        return cls(
            history.prices[index], volatility.size[index], volatility.positive[index], actual
        )

    def compute_errors(self, forecast: np.ndarray) -> np.ndarray:
        """Absolute errors, in volatilities."""
        uses_logs = self.is_positive & (forecast > 0)
        ratio = np.maximum(self.actual / np.where(uses_logs, forecast, 1), 1e-6)
        error = np.where(uses_logs, np.log(ratio) * self.price, self.actual - forecast)
        return np.abs(error) / self.volatility

    def shift_forecast(self, forecast: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """The prices at `offsets`, in volatilities, from `forecast`. Overwrites `offsets`."""
        uses_logs = self.is_positive & (forecast > 0)
        values = np.multiply(offsets, self.volatility, out=offsets)
        additive = None if uses_logs.all() else forecast + values
        # In place, since allocating these arrays takes longer than the arithmetic.
        values /= np.where(uses_logs, self.price, np.inf)
        np.exp(np.clip(values, -30, 30, out=values), out=values)
        values *= forecast
        return values if additive is None else np.where(uses_logs, values, additive)


def _calibrate_average(
    windows: Windows,
    history: History,
    volatility: Volatility,
    forecast: np.ndarray,
    weights: np.ndarray,
    levels: Sequence[float],
    selected: np.ndarray | slice = slice(None),
) -> np.ndarray:
    """(levels, seeds, N) for `forecast` (seeds, N) of the path's average under `weights`."""
    signed_coverage = 2 * np.asarray(levels, float) - 1
    if not (np.abs(signed_coverage) < 1).all():
        raise ConfigError(f"quantile levels must be between 0 and 1, such as 0.9, not {levels}")
    if not len(windows):
        return np.empty((len(levels), *forecast.shape))
    # Levels such as 0.1 and 0.9 share one width.
    coverage, coverage_index = np.unique(np.abs(signed_coverage).round(12), return_inverse=True)
    delay = len(weights)
    rows = _ForecastRows.from_windows(windows, history, volatility, weights)
    # Errors from a period of constant prices carry no information on the size of a move.
    is_scored = ~np.isnan(rows.actual) & volatility.active[windows.series, windows.origin]
    errors = rows.compute_errors(forecast)[:, is_scored]
    naive_errors = rows.compute_errors(rows.price)[is_scored]
    origins = windows.origin[is_scored]
    realized_counts = np.searchsorted(origins + delay, windows.origin, side="right")

    naive_width = _compute_naive_width(windows.origin[0], history, volatility, weights, coverage)
    error_ratios = _compute_error_ratios(errors, naive_errors, delay)[:, realized_counts[selected]]
    own_width, used_counts = _compute_own_width(errors, realized_counts, coverage, selected)
    date_counts = np.append(0, np.cumsum(np.diff(origins, prepend=-1) > 0))[used_counts]
    own_weight = date_counts / (date_counts + NAIVE_WEIGHT * np.sqrt(delay))
    width = own_weight * own_width + (1 - own_weight) * (naive_width[:, None, None] * error_ratios)
    offsets = width[coverage_index]
    offsets *= np.sign(signed_coverage)[:, None, None]
    rows = _ForecastRows(*(values[selected] for values in vars(rows).values()))
    bounds = rows.shift_forecast(forecast[:, selected], offsets)
    return _clip_spiky(
        bounds, forecast[:, selected], windows[selected], volatility, coverage[coverage_index]
    )


def _clip_spiky(
    bounds: np.ndarray,
    forecast: np.ndarray,
    windows: Windows,
    volatility: Volatility,
    coverage: np.ndarray,
) -> np.ndarray:
    """Limit `bounds` (levels, seeds, N) of a spiky series by the distribution of its past prices.

    Its spikes revert, so they neither compound over the horizon nor scale with each other.
    """
    index = windows.series, windows.origin
    mean, deviation = volatility.log_mean[index], volatility.log_deviation[index]
    if np.isnan(mean).all():
        return bounds
    logistic = 2 * np.sqrt(3) / np.pi * np.arctanh(coverage)[:, None, None] * deviation
    median, factor = np.exp(mean), np.exp(SPIKY_MARGIN * logistic)
    low = np.minimum(median / factor, forecast / np.exp(logistic))
    high = np.maximum(median * factor, forecast * np.exp(logistic))
    return np.where(np.isnan(mean) | (forecast <= 0), bounds, np.clip(bounds, low, high))


def _compute_naive_width(
    first_origin: int,
    history: History,
    volatility: Volatility,
    weights: np.ndarray,
    coverage: np.ndarray,
) -> np.ndarray:
    """(levels,): quantiles of no-change's nonzero errors that were realized by `first_origin`."""
    index, last_origin = np.arange(len(history)), first_origin - len(weights)
    windows = history.windows((index <= last_origin) & (index > last_origin - MAX_NAIVE_DATES))
    rows = _ForecastRows.from_windows(windows, history, volatility, weights)
    errors = rows.compute_errors(rows.price)
    is_usable = (errors > 1e-9) & (windows.age > 3)
    deviation = np.linalg.norm(np.cumsum(weights[::-1]))  # of a random walk's average, in steps
    prior = deviation * np.arctanh(coverage) / np.log(2)  # a logistic law whose mean move is 1
    if not is_usable.any():
        return prior
    date_count = len(np.unique(windows.origin[is_usable])) / len(weights)
    empirical = _interpolate_ranks(np.sort(errors[is_usable]), coverage)
    return (date_count * empirical + PRIOR_WEIGHT * prior) / (date_count + PRIOR_WEIGHT)


def _compute_error_ratios(errors: np.ndarray, naive_errors: np.ndarray, delay: int) -> np.ndarray:
    """(seeds, n + 1): the model's total error over no-change's, in the first 0..n rows."""
    prior_total = 2 * np.sqrt(delay)  # two pseudo-observations with equal errors
    stacked = np.vstack([errors, naive_errors])
    totals = prior_total + np.cumsum(np.insert(stacked, 0, 0, axis=1), axis=1)
    return totals[:-1] / totals[-1]


def _compute_own_width(
    errors: np.ndarray,
    realized_counts: np.ndarray,
    coverage: np.ndarray,
    selected: np.ndarray | slice,
) -> tuple[np.ndarray, np.ndarray]:
    """Quantiles (levels, seeds, N) of each row's realized errors, and how many (N,) were used."""
    stage = np.floor(np.log1p(realized_counts) / np.log(RESORT_FACTOR))
    _, starts, stage_of_row = np.unique(stage, return_index=True, return_inverse=True)
    widths = np.zeros((len(coverage), len(errors), len(starts)))
    stage_of_row = stage_of_row[selected]
    for index in np.unique(stage_of_row):
        if count := realized_counts[starts[index]]:
            widths[..., index] = _interpolate_ranks(np.sort(errors[:, :count]), coverage).T
    return widths[..., stage_of_row], realized_counts[starts][stage_of_row]


def _interpolate_ranks(ordered: np.ndarray, coverage: np.ndarray) -> np.ndarray:
    """The values at ranks `coverage` (n + 1), which a new error is below with that probability."""
    count = ordered.shape[-1]
    rank = np.minimum(coverage * (count + 1), count)
    padded = np.concatenate([np.zeros_like(ordered[..., :1]), ordered], axis=-1)
    low = np.minimum(rank.astype(int), count - 1)
    return padded[..., low] + (rank - low) * (padded[..., low + 1] - padded[..., low])
