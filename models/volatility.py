"""Each series' volatility, as known on each date."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from commodax.models.history import History
from commodax.models.moves import (
    RECENT_DECAY,
    compute_average_moves,
    compute_decayed_sum,
    get_absolute_moves,
)
from commodax.models.support import infer_support

DEFAULT_RELATIVE_MOVE = 0.05  # the relative move expected of a series that has never moved
MIN_CAPPED_MOVE = np.log(4)  # a smaller log move is never capped
MAX_TYPICAL_MOVES = 10  # the cap, in typical moves before it
# A series is spiky if its log moves are this large (root mean square) and this transient.
MIN_SPIKY_MOVE, MIN_SPIKY_DURBIN_WATSON, MIN_SPIKY_PRICES = 0.25, 0.7, 8


@dataclass(frozen=True)
class Volatility:
    """The typical size of a one-step move. Column t of each (S, T) uses only prices up to t."""

    size: np.ndarray  # in the price's units; above 0 from the first price on
    positive: np.ndarray  # whether moves are proportional: see `support.infer_support`
    active: np.ndarray  # whether most recent prices differ from the one before
    capped: np.ndarray  # whether the move into this date was capped
    log_mean: np.ndarray  # the mean log price where the series is spiky, and NaN elsewhere
    log_deviation: np.ndarray  # the standard deviation about it


# Every job and seed batch of a sweep has the same history.
_cache: WeakKeyDictionary[History, Volatility] = WeakKeyDictionary()


def estimate_volatility(history: History) -> Volatility:
    """Average the absolute moves: relative ones for a positive series, plain ones otherwise.

    A repeated price is not a move, so a constant period does not drive the size to zero. The
    result is cached, and its arrays are read-only.
    """
    if history not in _cache:
        volatility = _compute_volatility(history)
        for array in vars(volatility).values():
            array.flags.writeable = False
        _cache[history] = volatility
    return _cache[history]


def _compute_volatility(history: History) -> Volatility:
    price, support = history.filled, infer_support(history)
    log_price = np.log(support.last_positive)
    root_gap = np.sqrt(_count_steps_since_last_price(history))
    log_moves = get_absolute_moves(log_price) / root_gap
    capped_moves = _cap_jumps(log_moves)
    size = compute_average_moves(capped_moves) * price
    if not support.positive.all():
        size = np.where(
            support.positive, size, compute_average_moves(get_absolute_moves(price) / root_gap)
        )
    default_size = DEFAULT_RELATIVE_MOVE * np.where(price == 0, 1, np.abs(price))
    change = np.where(np.isnan(history.prices), np.nan, np.diff(price, axis=1, prepend=np.nan))
    moved, repeated = compute_decayed_sum(np.stack([np.abs(change) > 0, change == 0]), RECENT_DECAY)
    return Volatility(
        np.where(size > 0, size, default_size),
        support.positive,
        moved >= repeated,
        (capped_moves < log_moves) & support.positive,
        *_get_spiky_moments(log_price, log_moves, (history.prices > 0) & support.positive),
    )


def _cap_jumps(log_moves: np.ndarray) -> np.ndarray:
    """Keep a change of unit or a typing error from inflating the volatility for years."""
    jumps = log_moves > MIN_CAPPED_MOVE
    if not jumps.any():
        return log_moves
    cap = MAX_TYPICAL_MOVES * compute_average_moves(np.where(jumps, 0, log_moves))
    return np.where(jumps & (cap > 0), np.minimum(log_moves, cap), log_moves)


def _get_spiky_moments(
    log_price: np.ndarray, log_moves: np.ndarray, observed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The running mean and standard deviation of log prices, NaN unless the series is spiky.

    The Durbin-Watson statistic of the level is 2 for independent prices, and near 0 for a random
    walk (Sargan and Bhargava 1983).
    """
    terms = np.stack([np.ones_like(log_price), log_price, log_price**2, log_moves**2])
    count, *totals = np.cumsum(np.where(observed, terms, 0), axis=-1)
    mean, square, move_variance = totals / np.maximum(count, 1)
    variance = np.maximum(square - mean**2, 0)
    threshold = np.maximum(MIN_SPIKY_MOVE**2, MIN_SPIKY_DURBIN_WATSON * variance)
    spiky = observed & (count >= MIN_SPIKY_PRICES) & (move_variance > threshold)
    return np.where(spiky, mean, np.nan), np.where(spiky, np.sqrt(variance), np.nan)


def _count_steps_since_last_price(history: History) -> np.ndarray:
    index = np.arange(len(history))
    latest = np.maximum.accumulate(np.where(np.isnan(history.prices), 0, index), axis=1)
    return np.maximum(np.diff(latest, axis=1, prepend=0), 1)
