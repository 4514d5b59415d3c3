"""Synthetic prices with the schema of the travertine paper's private data.

They exercise a panel with covariates and static attributes. No score on them says anything about
real stone.
"""

import numpy as np
import pandas as pd

_MINES = pd.DataFrame(
    {
        "mine": ["Mine1", "Mine2", "Mine3", "Mine4", "Mine5"],
        "quality": ["premium", "high", "high", "medium", "low"],
        "brand": ["A", "B", "A", "C", "C"],
        "cooperation_years": [18, 14, 11, 15, 10],
    }
)
_FIRST_PRICES = np.array([900_000, 640_000, 720_000, 450_000, 330_000])
_MONTH_COUNT = 120


def generate_stone_mines(seed: int = 0) -> pd.DataFrame:
    """Ten years of five mines, whose prices follow last month's costs and orders, with noise."""
    rng = np.random.default_rng(seed)
    inflation = 0.015 + _simulate_ar1(rng.normal(0, 0.003, _MONTH_COUNT), 0.85)
    devaluations = rng.exponential(0.1, _MONTH_COUNT) * (rng.random(_MONTH_COUNT) < 0.05)
    exchange = 0.7 * inflation + devaluations + rng.normal(0, 0.02, _MONTH_COUNT)
    diesel = rng.uniform(0.1, 0.3, _MONTH_COUNT) * (
        rng.random(_MONTH_COUNT) < 0.08
    )  # set by decree
    season = 0.15 * np.sin(2 * np.pi * np.arange(_MONTH_COUNT) / 12)
    demand = season[:, None] + _simulate_ar1(rng.normal(0, 0.1, (_MONTH_COUNT, len(_MINES))), 0.6)

    pressure = (0.7 * inflation + 0.25 * exchange + 0.15 * diesel)[:, None] + 0.04 * demand
    growth = np.vstack([np.zeros(len(_MINES)), pressure[:-1]]) + rng.normal(0, 0.012, demand.shape)

    months = pd.DataFrame(
        {
            "date": pd.date_range("2014-01-01", periods=_MONTH_COUNT, freq="MS"),
            "exchange_rate": (30_000 * np.exp(exchange.cumsum())).round(),
            "diesel_price": (2_500 * np.exp(diesel.cumsum())).round(),
            "inflation": (100 * np.expm1(12 * inflation)).round(1),
        }
    )
    return months.merge(_MINES, how="cross").assign(
        order_volume=(400 * np.exp(demand)).round().ravel(),
        price=(_FIRST_PRICES * np.exp(growth.cumsum(axis=0))).round().ravel(),
    )


def _simulate_ar1(shocks: np.ndarray, persistence: float) -> np.ndarray:
    values = shocks.copy()
    for month in range(1, len(values)):
        values[month] += persistence * values[month - 1]
    return values
