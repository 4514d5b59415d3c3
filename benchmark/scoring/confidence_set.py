"""The model confidence set of Hansen, Lunde and Nason (2011), with the range statistic."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri, stdtr

from commodax.benchmark.scoring.significance import ROUNDING_TOLERANCE, get_min_test_dates

RESAMPLE_COUNT = 1000
MAX_MODELS = 1000  # the cost is quadratic in their number
MCS_LEVEL = 0.10
TILE_ROWS = 96  # models that are compared in one operation, sized for the processor's cache


def compute_mcs_p_values(losses: np.ndarray, horizon: int = 1) -> np.ndarray:
    """Each model's p-value, from `losses` (models, dates). The 90% set has those of 0.1 or more.

    NaN if there are too few dates or too many models. Equal losses get equal p-values.
    """
    model_count, date_count = losses.shape
    if date_count < get_min_test_dates(horizon) or not 0 < model_count <= MAX_MODELS:
        return np.full(model_count, np.nan)
    means, block_length = losses.mean(1), choose_block_length(date_count, horizon)
    deviations = (losses - means[:, None]) @ _draw_resample_weights(date_count, block_length)
    moments = deviations @ deviations.T / RESAMPLE_COUNT
    variances = moments.diagonal()[:, None] + moments.diagonal() - 2 * moments
    min_error = ROUNDING_TOLERANCE * means[:, None] + np.finfo(float).tiny
    standard_errors = np.maximum(np.sqrt(np.maximum(variances, 0)), min_error)
    order, statistics = _eliminate_models((means[:, None] - means) / standard_errors)
    statistics = _to_normal_scores(statistics, date_count / block_length)
    p_values = _simulate_p_values(
        deviations[order], 1 / standard_errors[np.ix_(order, order)], statistics
    )
    return np.maximum.accumulate(p_values)[np.argsort(order)]


def choose_block_length(date_count: int, horizon: int) -> int:
    """Long enough to cover the overlap of forecasts, and at most a quarter of the dates."""
    return min(max(3 * horizon, round(date_count ** (1 / 3))), date_count // 4)


def _simulate_p_values(
    deviations: np.ndarray, weights: np.ndarray, statistics: np.ndarray
) -> np.ndarray:
    """The p-value of each elimination. All arguments are in elimination order.

    In reverse order each set adds one model, so its simulated range extends the previous one.
    """
    if max(np.abs(deviations).max(), weights.max()) < 1e18:  # Their product then fits float32.
        deviations, weights = deviations.astype(np.float32), weights.astype(np.float32)
    p_values, ranges = np.ones(len(statistics)), np.zeros(RESAMPLE_COUNT, deviations.dtype)
    for i in range(len(statistics) - 2, -1, -1):
        for start in range(i + 1, len(statistics), TILE_ROWS):
            differences = deviations[start : start + TILE_ROWS] - deviations[i]
            differences *= weights[i, start : start + TILE_ROWS, None]
            ranges = np.maximum(ranges, np.abs(differences, out=differences).max(0))
        if statistics[i] > 1e-2:
            p_values[i] = np.count_nonzero(ranges >= statistics[i]) / RESAMPLE_COUNT
    return p_values


def _to_normal_scores(statistics: np.ndarray, block_count: float) -> np.ndarray:
    """Map t statistics to the normal scores with the same tail probability.

    The bootstrap treats each standard error as known, although it is estimated from a few blocks.
    Without this correction, the set excludes one of five equal models in 50% of cases, not 10%.
    """
    return -ndtri(stdtr(block_count - 1, -statistics * np.sqrt(1 - 1 / block_count)))


@lru_cache(maxsize=8)
def _draw_resample_weights(date_count: int, block_length: int) -> np.ndarray:
    """Each date's weight in each resample of a circular block bootstrap: (dates, resamples)."""
    shape = RESAMPLE_COUNT, -(-date_count // block_length), 1
    starts = np.random.default_rng(0).integers(date_count, size=shape)
    dates = (starts + np.arange(block_length)).reshape(RESAMPLE_COUNT, -1)[:, :date_count]
    cells = dates % date_count * RESAMPLE_COUNT + np.arange(RESAMPLE_COUNT)[:, None]
    counts = np.bincount(cells.ravel(), minlength=date_count * RESAMPLE_COUNT)
    return counts.reshape(date_count, RESAMPLE_COUNT) / date_count


def _eliminate_models(t_values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The elimination order, and each model's largest t value against the remaining models."""
    t_values = t_values.copy()
    max_index, max_value = t_values.argmax(1), t_values.max(1)
    order, statistics = [], []
    for _ in t_values:
        worst = max_value.argmax()
        order.append(worst)
        statistics.append(max_value[worst])
        t_values[worst] = t_values[:, worst] = max_value[worst] = -np.inf
        is_stale = (max_index == worst) & np.isfinite(max_value)
        stale_rows = t_values[is_stale]
        max_index[is_stale], max_value[is_stale] = stale_rows.argmax(1), stale_rows.max(1)
    return np.array(order), np.array(statistics)
