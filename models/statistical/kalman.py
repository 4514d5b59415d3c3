"""Exact ARMA forecasts from a finite past, by the Kalman filter (Harvey 1989, chapter 3)."""

import numpy as np

from commodax.models.statistical.arma import build_transition, compute_state_covariance


def forecast_arma(
    ar: np.ndarray,
    ma: np.ndarray,
    series: np.ndarray,
    values: np.ndarray,
    lengths: np.ndarray,
    horizon: int,
) -> np.ndarray:
    """(N, horizon): conditional means of zero-mean processes ar(B) x = ma(B) noise.

    `ar` and `ma` (S, r + 1) start with 1, and `ma` ends in 0. Row n follows process `series[n]`,
    and has observed only the last `lengths[n]` of its `values` (N, M).
    """
    used_series, process_indices = np.unique(series, return_inverse=True)
    coefficients, max_length = -ar[series, 1:], int(lengths.max())
    gains = _compute_gains(ar[used_series], ma[used_series, :-1], max_length)
    state = np.zeros_like(coefficients)
    for remaining in range(max_length, 0, -1):
        index = lengths - remaining  # of this observation; negative before the first
        innovation = np.where(index >= 0, values[:, -remaining] - state[:, 0], 0)
        gain = gains[np.maximum(index, 0), process_indices]
        state = _apply_transition(state + gain * innovation[:, None], coefficients)
    forecasts = np.empty((len(values), horizon))
    for step in range(horizon):
        forecasts[:, step] = state[:, 0]
        state = _apply_transition(state, coefficients)
    return forecasts


def _apply_transition(state: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Multiply each row of `state` (N, r) by its companion matrix."""
    advanced = state[:, :1] * coefficients
    advanced[:, :-1] += state[:, 1:]
    return advanced


def _compute_gains(ar: np.ndarray, loading: np.ndarray, count: int) -> np.ndarray:
    """(count, S, r): the Kalman gain of each observation, from the stationary distribution on."""
    transition, noise = build_transition(ar), loading[:, :, None] * loading[:, None]
    covariance = compute_state_covariance(transition, loading)
    gains = np.empty((count, *loading.shape))
    for index in range(count):
        gains[index] = covariance[:, 0] / covariance[:, 0, :1]
        updated = covariance - gains[index, :, :, None] * covariance[:, :1]
        covariance = transition @ updated @ transition.mT + noise
    return gains
