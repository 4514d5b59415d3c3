"""Loading a million rows, with every check, beside `pandas.read_csv` told how to read them."""

import numpy as np
import pandas as pd
import pytest

from commodax.benchmark.data import build_data_config, load_dataset

ROWS = 1_000_000
GERMAN = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y"}


def panel(prices):
    days = pd.bdate_range("1985-01-01", periods=ROWS // 100)
    markets = np.repeat([f"Market {n:03}" for n in range(100)], len(days))
    return pd.DataFrame({"Date": np.tile(days, 100), "Market": markets, "Close": prices})


def bars(prices):
    others = {"Open": prices[::-1], "High": prices + 1, "Low": prices - 1}
    others = {name: values.round(2) for name, values in others.items()}
    return panel(prices).assign(**others, Volume=np.arange(ROWS) % 9973)


def minutes(prices):
    times = pd.date_range("2020-01-01", periods=ROWS, freq="min")
    return pd.DataFrame({"Date": times, "Close": prices})


@pytest.mark.parametrize(
    ("title", "table", "dialect"),
    [
        ("a panel", panel, {}),
        ("a panel of bars", bars, {}),
        ("minute prices", minutes, {}),
        ("a German panel", panel, GERMAN),
    ],
)
def test_a_million_rows(race, tmp_path, title, table, dialect):
    frame = table(np.random.default_rng(0).lognormal(7, 0.2, ROWS).round(2))
    frame.to_csv(path := tmp_path / "prices.csv", index=False, **dialect)
    config = build_data_config(path, series="Market" if "Market" in frame else None)
    ours = race.ours(f"read a million rows, {title}", lambda: load_dataset(config), rounds=3)
    theirs = race.peer(
        "pandas.read_csv",
        lambda: pd.read_csv(path, parse_dates=["Date"], **dialect),
        target=0.33,
        rounds=3,
    )
    keys = [*([theirs["Market"]] if "Market" in frame else []), theirs["Date"].dt.normalize()]
    assert np.array_equal(ours.history.prices.ravel(), theirs.groupby(keys)["Close"].last())
