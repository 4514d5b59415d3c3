"""Tests of equal accuracy on plain arrays, with dates on the last axis.

NaN always means "cannot tell": too few dates, or losses that do not differ.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

SIGNIFICANCE_LEVEL = 0.05
ROUNDING_TOLERANCE = 1e-5  # a smaller relative difference in loss is float32 rounding


class Comparison(NamedTuple):
    """A test's result. Each field has the shape of the input without its last axis."""

    statistic: np.ndarray
    p_value: np.ndarray


def get_min_test_dates(horizon: int) -> int:
    """Fewer dates than this hold too few independent errors for any test."""
    return max(8, 4 * horizon)


def diebold_mariano(loss: ArrayLike, benchmark: ArrayLike, horizon: int = 1) -> Comparison:
    """The two-sided test of equal mean loss. A negative statistic favours `loss`.

    Diebold and Mariano (1995), with the correction of Harvey, Leybourne and Newbold (1997).
    """
    loss, benchmark = np.asarray(loss, float), np.asarray(benchmark, float)
    difference = loss - benchmark
    is_equal = np.abs(difference).sum(-1) <= ROUNDING_TOLERANCE * np.abs(benchmark).sum(-1)
    statistic = np.where(is_equal, np.nan, _studentize_mean(difference, horizon))
    return Comparison(
        statistic, 2 * stdtr(_get_degrees_of_freedom(difference, horizon), -np.abs(statistic))
    )


def clark_west(errors: ArrayLike, benchmark: ArrayLike, horizon: int = 1) -> Comparison:
    """The one-sided test that a model has any signal beyond a benchmark that it nests.

    Clark and West (2007), from both forecasts' errors. It removes the estimation noise, so it
    can reject for a model that is less accurate than the benchmark.
    """
    return compare_mean_with_zero(compute_clark_west_gain(errors, benchmark), horizon)


def compute_clark_west_gain(errors: ArrayLike, benchmark: ArrayLike) -> np.ndarray:
    """The benchmark's squared error minus the model's, plus the forecasts' squared difference."""
    benchmark = np.asarray(benchmark, float)
    return 2 * benchmark * (benchmark - np.asarray(errors, float))


def compare_mean_with_zero(gain: np.ndarray, horizon: int) -> Comparison:
    """The one-sided test that `gain`, made of overlapping forecasts, is positive on average."""
    statistic = _studentize_mean(gain, horizon)
    return Comparison(statistic, stdtr(_get_degrees_of_freedom(gain, horizon), -statistic))


def adjust_holm(p_values: ArrayLike) -> np.ndarray:
    """Holm's (1979) adjustment for testing many models at once. NaN is not counted as a test."""
    p_values = np.asarray(p_values, float)
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full_like(p_values, np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def compute_ratio_interval(
    loss: ArrayLike, benchmark: ArrayLike, horizon: int = 1, seed_margin: ArrayLike = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """A 95% interval for sqrt(mean loss / mean benchmark), by the delta method on its logarithm.

    `seed_margin`, from `compute_seed_margin`, is added in quadrature.
    """
    loss, benchmark = np.asarray(loss, float), np.asarray(benchmark, float)
    if loss.shape[-1] < get_min_test_dates(horizon) or not benchmark.mean() > 0:
        return np.full(loss.shape[:-1], np.nan), np.full(loss.shape[:-1], np.nan)
    mean = loss.mean(-1)
    relative_loss = loss / np.where(mean > 0, mean, 1)[..., None]
    time_margin = _compute_margin((relative_loss - benchmark / benchmark.mean()) / 2, horizon)
    ratio, margin = np.sqrt(mean / benchmark.mean()), np.hypot(time_margin, seed_margin)
    return ratio * np.exp(-margin), ratio * np.exp(margin)


def compute_seed_margin(ratios: np.ndarray) -> float:
    """Half the 95% t interval of the mean of the seeds' `ratios`, as a fraction of that mean."""
    count = len(ratios)
    if count < 2 or not ratios.mean() > 0:
        return 0.0
    return (
        stdtrit(count - 1, 1 - SIGNIFICANCE_LEVEL / 2)
        * ratios.std(ddof=1)
        / np.sqrt(count)
        / ratios.mean()
    )


def _compute_margin(values: np.ndarray, horizon: int) -> np.ndarray:
    """Half the width of a 95% interval for the mean, robust to short-run autocorrelation.

    The equal-weighted cosine estimator of Lazarus, Lewis, Stock and Watson (2018), limited to the
    frequencies at which overlapping forecasts have a flat spectrum.
    """
    n = values.shape[-1]
    terms = min(int(np.ceil(0.4 * n ** (2 / 3))), max(n // (3 * horizon), 2))
    phase = np.exp(-0.5j * np.pi * np.arange(1, terms + 1) / n)
    cosines = (np.fft.rfft(values, 2 * n)[..., 1 : terms + 1] * phase).real
    return stdtrit(terms, 1 - SIGNIFICANCE_LEVEL / 2) * np.sqrt(2 * np.mean(cosines**2, -1)) / n


def _get_degrees_of_freedom(values: np.ndarray, horizon: int) -> float:
    """Degrees of freedom: overlapping forecasts hold about one independent error in `horizon`.

    Harvey, Leybourne and Newbold take n - 1 at every horizon, which rejects twice as often as it
    should with 80 dates at horizon 10.
    """
    return (values.shape[-1] - 1) / horizon


def _studentize_mean(values: np.ndarray, horizon: int) -> np.ndarray:
    n = values.shape[-1]
    if n < get_min_test_dates(horizon):
        return np.full(values.shape[:-1], np.nan)
    mean = values.mean(-1)
    centred = values - mean[..., None]
    lags = np.arange(horizon)
    covariances = np.stack([np.vecdot(centred[..., k:], centred[..., : n - k]) for k in lags], -1)
    weights = np.where(lags == 0, 1, 2) / n
    rectangular, bartlett = covariances @ weights, covariances @ (weights * (1 - lags / horizon))
    # The rectangular kernel's estimate can be near zero or negative, which gives false rejections.
    variance = np.maximum(rectangular, bartlett)
    variance = np.where(variance > (1e-10 * mean) ** 2, variance, np.nan)
    return mean * np.sqrt((n + 1 - 2 * horizon + horizon * (horizon - 1) / n) / variance)
