"""Small generated histories for the forecasting tests."""

import numpy as np
from generated import generate_random_walks

from commodax.models.forecaster import Task
from commodax.models.history import History


def create_history(prices, closes=None, covariates=None, names=(), season=12, unit="M"):
    prices = np.atleast_2d(np.asarray(prices, float))
    count, length = prices.shape
    dates = (np.datetime64("2000-01", unit) + np.arange(length).astype(f"m8[{unit}]")).astype(
        "datetime64[D]"
    )
    closes = np.full_like(prices, np.nan) if closes is None else np.atleast_2d(closes)
    covariates = np.empty((1, length, 0)) if covariates is None else covariates
    static = np.empty((count, 0))
    return History(dates, prices, closes, covariates, static, season, names, ("",) * len(names))


def generate_walk_panel(count, length, seed=0, size=0.05):
    return generate_random_walks((count, length), seed, size)


def generate_ragged_prices(length=160):
    """Five series: with gaps, a late start, an early end, negative prices and a long stale run."""
    prices = generate_walk_panel(5, length, seed=1)
    prices[0, [20, 21, 22, 70, length - 20]] = np.nan
    prices[1, : length - 25] = np.nan
    prices[2, length - 30 :] = np.nan
    prices[3] -= np.median(prices[3])
    prices[4, : length // 2] = prices[4, length // 2]
    return prices


def get_windows_since(history, first):
    return history.windows(np.arange(len(history)) >= first)


def compute_relative_rmse(model, history, split, horizon):
    """(horizon,): RMSE over no-change's, of one fit on the dates before `split`."""
    state = model.fit(history.span(0, split), Task(horizon)).state
    windows = get_windows_since(history, split - 1)
    actual = history.future(windows, horizon)
    errors = actual - model.predict(state, windows, horizon), actual - windows.prices(1)
    return np.sqrt(np.divide(*np.nanmean(np.square(errors), axis=1)))
