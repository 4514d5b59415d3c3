"""Stores made by hand, with forecasts whose errors a test chooses."""

import hashlib

import numpy as np
import pandas as pd
from generated import generate_random_walks

from commodax.benchmark.store import Board, Record, Store


def generate_price_frame(n=160, series=("price",), seed=0, start=100.0, first="2000-01-01"):
    """Monthly random walks, a column a series."""
    prices = generate_random_walks((n, len(series)), seed, volatility=0.04, axis=0)
    dates = pd.date_range(first, periods=n, freq="MS")
    return pd.DataFrame(prices * (start / 100), dates, list(series))


def compute_digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


class BoardBuilder:
    """One board of a store, with no-change on it. `rows` holds its targets and `last` price."""

    def __init__(self, path, prices=None, horizon=1, train=80, **board):
        prices = generate_price_frame() if prices is None else prices
        self.store, self.rows = Store(path), _build_targets(prices, horizon, train)
        data = compute_digest(prices.to_numpy().tobytes(), list(prices))
        defaults = {"dataset": "walk", "data": data, "protocol": "causal", "switches": ()}
        defaults |= {"split": f"{np.min(train) / len(prices):.2g}", "horizon": horizon}
        defaults |= {"targets": compute_digest(data, horizon, train), "frequency": "monthly"}
        self.board = Board(**defaults | {"synthetic": False} | board)
        long = prices.rename_axis(index="date", columns="series").stack().dropna()
        self.store.add_prices(data, long.rename("value").reset_index())
        self.actual, self.last = self.rows["actual"].to_numpy(), self.rows["last"].to_numpy()
        self._columns = {name: self.rows[name].array for name in self.rows}
        self.no_change = self.add("no_change", self.last)

    def add(self, model, forecast=None, seed=0, band=np.nan, curves=None, fitted=None, **fields):
        settings = fields.pop("settings", {})
        key = compute_digest(self.board, model, settings)
        record = Record(key, seed, self.board, model, settings, **fields)
        if forecast is None:
            return self.store.add_run(record)
        ends = {"forecast": forecast, "p10": forecast - band, "p90": forecast + band}
        return self.store.add_run(record, self._columns | ends, curves, fitted)

    def skilled(self, share, noise=0.0, seed=0):
        """Forecasts that foresee this share of each move, with noise relative to a typical one."""
        move = self.actual - self.last
        scale = self.last * np.std(move / self.last) if noise else 0
        shocks = np.random.default_rng(seed).normal(size=len(move))
        return self.last + share * move + noise * scale * shocks


def _build_targets(prices, horizon, train):
    origin, series, step = np.meshgrid(
        np.arange(np.min(train) - 1, len(prices) - horizon),
        np.arange(prices.shape[1]),
        np.arange(1, horizon + 1),
        indexing="ij",
    )
    origin, series, step = origin.ravel(), series.ravel(), step.ravel()
    dates = prices.index.to_numpy().astype("datetime64[ms]")
    rows = {
        "series": prices.columns[series],
        "origin": dates[origin],
        "step": step.astype("int32"),
        "date": dates[origin + step],
        "actual": prices.to_numpy()[origin + step, series],
        "last": prices.ffill().to_numpy()[origin, series],
    }
    tested = origin >= np.broadcast_to(train, prices.shape[1])[series] - 1
    return pd.DataFrame(rows)[tested].dropna().reset_index(drop=True)
