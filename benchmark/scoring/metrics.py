"""Point and quantile scores of forecasts. NaN marks a score that is undefined."""

import numpy as np

from commodax.benchmark.scoring.comparison import compute_relative_rmse
from commodax.benchmark.scoring.targets import Targets
from commodax.benchmark.store import QUANTILE_COLUMNS

Scores = dict[str, np.ndarray]
QUANTILE_LEVELS = np.array(list(QUANTILE_COLUMNS.values()))  # the deciles, 0.1 to 0.9
# A constant series has no scale, and is omitted from the panel's mean of these scores.
SCALED_SCORES = ("r2", "mase", "direction", "scaled_mae", "scaled_pinball", "scaled_crps")


def score_point_forecasts(targets: Targets, forecast: np.ndarray) -> Scores:
    """Each score as (runs, series), from `forecast` (runs, n)."""
    actual, average = targets.actual, targets.average_by_series
    error = np.abs(actual - forecast)
    mse, mae = average(error**2), average(error)
    rmse, price_range = np.sqrt(mse), _mask_nonpositive(targets.price_range)
    above_minimum = actual - targets.min_price[targets.series_index]
    return {
        "rmse": rmse,
        "mae": mae,
        "mape": 100 * average(error / _mask_nonpositive(actual)),
        "r2": 1 - mse / _mask_nonpositive(targets.variance),
        "relative_rmse": compute_relative_rmse(mse, targets.no_change_mse),
        "mse": mse,
        "mase": mae / _mask_nonpositive(targets.mase_scale),
        "direction": 100 * _compute_direction_accuracy(targets, forecast),
        "scaled_rmse": 100 * rmse / price_range,
        "scaled_mae": 100 * mae / price_range,
        "scaled_mape": 100 * average(error / _mask_nonpositive(above_minimum)),
    }


def summarize_quantiles(targets: Targets, quantiles: np.ndarray) -> tuple[np.ndarray, ...]:
    """Reduce one run's deciles (9, n) to what `score_quantiles` and the calibration plot need.

    Returns the mean pinball loss (9, series), the fraction of prices between P10 and P90
    (series,), and the fraction of prices at or below each decile (9,).
    """
    actual, average = targets.actual, targets.average_by_series
    loss = average(compute_pinball_loss(actual, quantiles, QUANTILE_LEVELS[:, None]))
    frequency = np.count_nonzero(actual <= quantiles, axis=1) / len(actual)
    coverage = average(is_covered(actual, quantiles[0], quantiles[-1]))
    return loss, coverage, np.where(np.isnan(loss.sum(1)), np.nan, frequency)


def score_quantiles(targets: Targets, loss: np.ndarray, coverage: np.ndarray) -> Scores:
    """Each score as (runs, series), from `loss` (runs, 9, series) and `coverage` (runs, series).

    CRPS is twice the pinball loss averaged over all levels, approximated on the deciles. It is
    undefined with fewer quantiles, as an average over other levels would not be comparable.
    """
    pinball, crps = (loss[:, 0] + loss[:, -1]) / 2, 2 * loss.mean(1)
    scale = _mask_nonpositive(targets.mase_scale)
    return {
        "coverage": np.where(np.isnan(pinball), np.nan, 100 * coverage),
        "pinball": pinball,
        "scaled_pinball": pinball / scale,
        "crps": crps,
        "scaled_crps": crps / scale,
    }


def average_over_series(targets: Targets, scores: Scores) -> Scores:
    """Each score as (runs,), with each series weighted by its number of targets."""
    counts = targets.counts
    means = {name: np.vecdot(values, counts) / counts.sum() for name, values in scores.items()}
    for name in SCALED_SCORES:
        means[name] = _average_defined(scores[name], counts)
    # A run without quantiles for one series must not be scored on the others only.
    for name in ("pinball", "crps"):
        means[f"scaled_{name}"][np.isnan(means[name])] = np.nan
    pooled_variance = np.var(targets.actual - targets.actual[0])
    return means | {
        "rmse": np.sqrt(means["mse"]),
        "scaled_rmse": np.sqrt(_average_defined(scores["scaled_rmse"] ** 2, counts)),
        "relative_rmse": compute_geometric_mean(scores["relative_rmse"], counts),
        "pooled_r2": 1 - means["mse"] / _mask_nonpositive(pooled_variance),
    }


def compute_geometric_mean(ratios: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted geometric mean over the last axis, without NaN."""
    with np.errstate(divide="ignore"):
        return np.exp(_average_defined(np.log(ratios), weights))


def compute_weighted_loss(
    targets: Targets, forecast: np.ndarray, ratios: np.ndarray, row_ratios: np.ndarray
) -> np.ndarray:
    """The loss (runs, n) that the tests compare, once averaged over seeds and summed by date.

    `ratios` (runs, series) is each run's relative RMSE, and `row_ratios` (runs,) that of its row.
    Squared errors are weighted by the gradient of the square of the row's relative RMSE, so their
    mean over dates is exactly that square. With one series and one seed, the loss is the squared
    error over no-change's MSE.
    """
    mse = targets.no_change_mse
    gradient = (row_ratios * compute_geometric_mean(ratios, targets.counts))[:, None]
    weights = np.nan_to_num(gradient / _mask_nonpositive(ratios**2 * mse))
    weights *= len(targets.dates) / _mask_nonpositive(targets.counts[mse > 0].sum())
    return weights[:, targets.series_index] * (targets.actual - forecast) ** 2


def compute_pinball_loss(
    actual: np.ndarray, quantile: np.ndarray, level: float | np.ndarray
) -> np.ndarray:
    """The loss whose expectation the true quantile at `level` minimizes."""
    error = actual - quantile
    return error * (level - (error < 0))


def is_covered(actual: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Whether each price is in its closed interval."""
    return (low <= actual) & (actual <= high)


def _compute_direction_accuracy(targets: Targets, forecast: np.ndarray) -> np.ndarray:
    """The fraction of price changes with the forecast's sign. A forecast of 0 counts as half."""
    actual_sign = np.sign(targets.actual - targets.no_change)
    forecast_sign = np.sign(forecast - targets.no_change)
    changed_fraction = _mask_nonpositive(targets.average_by_series(actual_sign**2))
    accuracy = (1 + targets.average_by_series(actual_sign * forecast_sign) / changed_fraction) / 2
    return np.where(forecast_sign.any(-1, keepdims=True), accuracy, np.nan)


def _average_defined(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    is_defined = ~np.isnan(values)
    total_weight = _mask_nonpositive(np.vecdot(is_defined, weights))
    return np.vecdot(np.where(is_defined, values, 0), weights) / total_weight


def _mask_nonpositive(values: np.ndarray) -> np.ndarray:
    return np.where(values > 0, values, np.nan)
