"""Generated price tables, as a user would hold them."""

import numpy as np
import pandas as pd
from generated import generate_random_walks


def build_price_frame(prices, freq="MS", start="2005-01-01"):
    dates = pd.date_range(start, periods=len(prices), freq=freq)
    return pd.DataFrame({"Date": dates, "Price": prices})


def generate_seasonal_frame(length=120, seed=0):
    season = 1 + 0.1 * np.sin(2 * np.pi * np.arange(length) / 12)
    return build_price_frame(generate_random_walks(length, seed, 0.01) * season)


def generate_market_panel(names=("North", "South", "West"), length=120):
    frames = [
        generate_seasonal_frame(length, seed).assign(Market=name) for seed, name in enumerate(names)
    ]
    return pd.concat(frames, ignore_index=True)


def add_derived_columns(frame, seed=0):
    """Three columns that leak the next price, as they arise in spreadsheets."""
    price = frame["Price"]
    next_move = np.log(price).diff().shift(-1).fillna(0)
    noise = np.random.default_rng(seed + 1000).normal(0, 0.3, len(frame))
    return frame.assign(
        Change=(100 * (price / price.shift(-1) - 1)).fillna(0).round(2),  # on a newest-first sheet
        Trend=price.rolling(3, center=True, min_periods=1).mean().round(2),
        Survey=(50 + 5 * (next_move / next_move.std() + noise)).round(1),  # published a step late
    )
