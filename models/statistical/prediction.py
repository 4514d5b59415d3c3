"""Forecasts from the saved state of a `ProcessForecaster`."""

import numpy as np

from commodax.models.history import Windows
from commodax.models.seasons import get_season_index
from commodax.models.statistical.kalman import forecast_arma

MAX_BATCH_VALUES = 2**20  # past and future prices that are held at once
State = dict[str, np.ndarray]


def predict_prices(state: State, windows: Windows, horizon: int) -> np.ndarray:
    """(N, horizon). Rows are batched by their series' lag count, rounded up to a power of 2."""
    max_lags = state["weights"].shape[1]
    lag_counts = max_lags - (state["weights"] != 0).argmax(axis=1)
    lookbacks = np.minimum(2 ** np.ceil(np.log2(lag_counts)), max_lags).astype(int)[windows.series]
    forecasts = np.empty((len(windows), horizon))
    for lookback in np.unique(lookbacks):
        rows = np.flatnonzero(lookbacks == lookback)
        batch_size = max(MAX_BATCH_VALUES // (lookback + horizon), 1)
        for batch in np.split(rows, range(batch_size, len(rows), batch_size)):
            forecasts[batch] = _predict_batch(state, windows[batch], lookback, horizon)
    return forecasts


def _predict_batch(state: State, windows: Windows, lookback: int, horizon: int) -> np.ndarray:
    series, season = windows.series, state["seasonal"].shape[1]
    weights, constant = state["weights"][series, -lookback:], state["constant"][series]
    prices, is_log = windows.prices(lookback), state["logs"][series, None]
    seasonal = np.zeros((1, lookback + horizon))
    if state["seasonal"][series].any():
        offsets = np.arange(1 - lookback, horizon + 1)
        indices = (np.arange(season)[:, None] + offsets) % season
        indices = indices[get_season_index(windows.dates, season)]
        seasonal = state["seasonal"][series[:, None], indices]

    path = np.empty((len(windows), lookback + horizon))
    path[:, :lookback] = np.where(is_log, np.log(_replace_non_positive(prices)), prices)
    path[:, :lookback] -= seasonal[:, :lookback]
    for step in range(horizon):
        path[:, lookback + step] = constant + np.vecdot(weights, path[:, step : lookback + step])
    # The states of release 0.1.0 have no coefficients, and keep their forecasts.
    if "ar" in state and (is_short := windows.age < lookback).any():
        past = path[is_short, :lookback]
        path[is_short, lookback:] = _predict_exactly(state, windows[is_short], past, horizon)
    values = path[:, lookback:] + seasonal[:, lookback:]
    forecasts = np.exp(values, out=values, where=is_log)
    # A model of logs is undefined at a price of zero or less, so it falls back to no-change.
    return np.where(is_log & (prices[:, -1:] <= 0), prices[:, -1:], forecasts)


def _predict_exactly(state: State, windows: Windows, past: np.ndarray, horizon: int) -> np.ndarray:
    """(N, horizon) for rows whose series are shorter than the lags that their process weights."""
    series = windows.series
    is_integrated, mean = state["integrated"][series], state["mean"][series, None]
    values = np.where(is_integrated[:, None], np.diff(past), past[:, 1:]) - mean
    lengths = windows.age - is_integrated
    means = mean + forecast_arma(state["ar"], state["ma"], series, values, lengths, horizon)
    return np.where(is_integrated[:, None], past[:, -1:] + np.cumsum(means, axis=1), means)


def _replace_non_positive(prices: np.ndarray) -> np.ndarray:
    """Each price of zero or less replaced by the next positive one, or by 1 if none follows."""
    if (prices > 0).all():
        return prices
    backwards = prices[:, ::-1]
    latest = np.maximum.accumulate(np.where(backwards > 0, np.arange(prices.shape[1]), 0), axis=1)
    replaced = np.take_along_axis(backwards, latest, axis=1)[:, ::-1]
    return np.where(replaced > 0, replaced, 1)
