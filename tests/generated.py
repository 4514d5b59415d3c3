"""Seeded datasets whose structure is known."""

import numpy as np
import pandas as pd

from commodax.benchmark.data.dataset import Dataset
from commodax.models.history import History

# Slow tests skip these: their layers are all in `metl`, `cnn`, `bilstm` or `dual_hybrid`.
SUBSUMED_NETWORKS = {
    "lstm",
    "slstm",
    "mcnn",
    "cnn_slstm",
    "mcnn_slstm",
    "cnn_slstm_at",
    "mcnn_slstm_at",
    "dual_lstm",
    "dual_bilstm",
    "dual_transformer",
}


def create_dataset(prices, covariates=None, categories=(), frequency="monthly"):
    """Prices (T,) or (S, T). A covariate (T, C) is known on its own date."""
    prices = np.atleast_2d(np.asarray(prices, float))
    count, length = prices.shape
    covariates = np.empty((length, 0)) if covariates is None else np.asarray(covariates, float)
    names = tuple(f"x{n}" for n in range(covariates.shape[1]))
    dates = pd.date_range(
        "1980-01-01", periods=length, freq="MS" if frequency == "monthly" else "B"
    )
    history = History(
        dates.values.astype("datetime64[D]"),
        prices,
        np.full_like(prices, np.nan),
        covariates[None],
        np.arange(count, dtype=float)[:, None],
        12 if frequency == "monthly" else 1,
        names,
        tuple(categories) or ("",) * len(names),
    )
    series = tuple(f"s{n}" for n in range(count))
    return Dataset("generated", "price", frequency, series, history, covariates[None], ("rank",))


def generate_random_walks(shape, seed=0, volatility=0.03, axis=-1):
    """Geometric random walks from 100, with time on `axis`."""
    return 100 * np.exp(
        volatility * np.random.default_rng(seed).standard_normal(shape).cumsum(axis)
    )


def generate_walk(length, seed=0, count=None):
    return generate_random_walks(length if count is None else (count, length), seed)


def create_ragged_panel():
    """Four series: one whole, one late with a hole, one that stops, one born in the test span."""
    prices = generate_walk(100, seed=1, count=4)
    prices[1, :15] = prices[1, 40:47] = prices[1, 88] = np.nan
    prices[2, 90:] = prices[2, 79] = prices[3, :86] = np.nan
    covariates = generate_walk(100, seed=2, count=2).T
    covariates[:10, 0] = np.nan
    return create_dataset(prices, covariates)


def create_structured_dataset(length=480, seed=0):
    """A yearly cycle, and a covariate that leads the price by a month."""
    random = np.random.default_rng(seed)
    lead = random.standard_normal(length)
    changes = 1.5 * np.r_[0, lead[:-1]] + 0.3 * random.standard_normal(length)
    cycle = 8 * np.sin(2 * np.pi * np.arange(length) / 12)
    return create_dataset(300 + cycle + changes.cumsum(), lead[:, None])


def write_prices(path, length=120, seed=0):
    dates = pd.date_range("2005-01-01", periods=length, freq="MS")
    pd.DataFrame({"Date": dates, "Price": generate_walk(length, seed).round(2)}).to_csv(
        path, index=False
    )
    return path
