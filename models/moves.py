"""Exponentially weighted averages of past price moves."""

import numpy as np

RECENT_DECAY, LONG_RUN_DECAY = 0.85, 0.99  # a step's decay in the two averages of past moves
LONG_RUN_WEIGHT = 4.0  # how many recent moves the long-run average counts for


def compute_decayed_sum(values: np.ndarray, decay: float) -> np.ndarray:
    """y[t] = values[t] + decay y[t - 1] on the last axis, in log T passes over the array."""
    total = values.astype(float)
    lag = 1
    while lag < total.shape[-1] and decay**lag > 1e-12:
        total[..., lag:] += decay**lag * total[..., :-lag]
        lag *= 2
    return total


def get_absolute_moves(values: np.ndarray) -> np.ndarray:
    """(S, T): the absolute change into each column, 0 where it is unknown."""
    return np.nan_to_num(np.abs(np.diff(values, axis=1, prepend=np.nan)))


def compute_average_moves(moves: np.ndarray) -> np.ndarray:
    """(S, T): the recent mean of the nonzero `moves`, shrunk toward their long-run mean."""
    moves = np.stack([moves, moves > 0])
    total, count = compute_decayed_sum(moves, LONG_RUN_DECAY)
    long_run_mean = total / np.where(count > 0, count, 1)
    total, count = compute_decayed_sum(moves, RECENT_DECAY)
    return (total + LONG_RUN_WEIGHT * long_run_mean) / (count + LONG_RUN_WEIGHT)
