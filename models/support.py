"""The support of each series: positive like a price, or of either sign like a margin.

Column t of every array uses only the prices up to t.
"""

from dataclasses import dataclass

import numpy as np

from commodax.models.history import History, Windows
from commodax.models.moves import (
    RECENT_DECAY,
    compute_average_moves,
    compute_decayed_sum,
    get_absolute_moves,
)

NEAR_ZERO_MOVES = 4.0  # a level below this many typical moves can reach zero
MIN_LOG_LIKELIHOOD_RATIO = 8.0  # of additive over proportional moves
SOFT_FLOOR_SHARE = 0.5  # of the lowest price so far; forecasts below it are compressed


@dataclass(frozen=True)
class Support:
    """(S, T) arrays."""

    last_positive: np.ndarray  # the latest price above 0; NaN before the first
    signed: np.ndarray  # whether the series has shown that it can cross 0
    positive: np.ndarray  # not `signed`, and the latest price is above 0


def infer_support(history: History) -> Support:
    """A series is signed once it has crossed 0, or while it moves additively close to 0.

    An isolated 0 or negative price far from the others is an outlier, not a crossing.
    """
    prices = history.prices
    latest = np.maximum.accumulate(np.where(prices > 0, np.arange(len(history)), 0), axis=1)
    level = np.take_along_axis(prices, latest, axis=1)
    level = np.where(level > 0, level, np.nan)
    moves = get_absolute_moves(level)
    size = compute_average_moves(moves)
    # One negative price near 0 is a crossing. So are two that are each negative or near 0.
    evidence = (prices < 0).astype(int) + ((prices <= 0) & (level <= NEAR_ZERO_MOVES * size))
    signed = (np.cumsum(evidence, axis=1) >= 2) | _is_additive_near_zero(level, moves, size)
    return Support(level, signed, ~signed & ~(history.filled <= 0))


def get_soft_floor(windows: Windows, history: History) -> np.ndarray:
    """(N,): the price below which a forecast is compressed; NaN if the series is not positive."""
    support, index = infer_support(history), (windows.series, windows.origin)
    lowest = np.fmin.accumulate(support.last_positive, axis=1)[index]
    return np.where(support.positive[index], SOFT_FLOOR_SHARE * lowest, np.nan)


def apply_soft_floor(paths: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """`paths` (N, h) with values below `floor` (N,) mapped into (0, floor), with no kink."""
    floor = floor[:, None]
    return np.where(paths < floor, floor**2 / (floor + np.abs(floor - paths)), paths)


def _is_additive_near_zero(level: np.ndarray, moves: np.ndarray, size: np.ndarray) -> np.ndarray:
    # Second differences remove the drift: a steady fall is not noise that could cross 0.
    noise = compute_average_moves(
        get_absolute_moves(np.diff(level, axis=1, prepend=np.nan))
    ) / np.sqrt(2)
    total, weight = compute_decayed_sum(
        np.stack([np.nan_to_num(level), ~np.isnan(level)]), RECENT_DECAY
    )
    near_zero = total < NEAR_ZERO_MOVES * np.minimum(size, noise) * weight
    if not near_zero.any():
        return near_zero
    # The Box-Cox likelihood ratio of Laplace moves in prices against those in log prices.
    moved, log_level = moves > 0, np.log(level)
    terms = np.stack([moved, moves, get_absolute_moves(log_level), np.where(moved, log_level, 0)])
    count, additive, proportional, jacobian = np.cumsum(terms, axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = count * np.log(proportional / additive) + jacobian
    return near_zero & (ratio > MIN_LOG_LIKELIHOOD_RATIO)
