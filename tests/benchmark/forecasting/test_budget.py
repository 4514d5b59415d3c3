"""Baskets, fiscal years and touch probabilities, against plain calculations."""

import numpy as np
import pandas as pd
import pytest
from budgets import measure_coverage, simulate_market
from numpy.testing import assert_allclose

from commodax.benchmark import forecast
from commodax.optimizers.errors import InputError

WEIGHTS = {"Ore": 1.6, "Coal": 0.8}


@pytest.fixture(scope="module")
def market():
    return simulate_market(seed=0)


def pivot(table, column="forecast"):
    return table.pivot(index="step", columns="series", values=column)


@pytest.mark.parametrize("weights", [WEIGHTS, {"Ore": 1, "Coal": -1}])
def test_basket_is_the_weighted_sum_and_leaves_its_series_unchanged(market, weights):
    options = {"per": "year", "model": "drift"}
    table = forecast(market, weight=weights, **options)
    points = pivot(table)
    assert_allclose(points["basket"], points[list(weights)] @ list(weights.values()))
    alone = forecast(market, target=list(weights), **options)
    pd.testing.assert_frame_equal(table.query("series != 'basket'").reset_index(drop=True), alone)


def test_basket_is_the_weighted_sum_if_a_series_has_a_gap_in_the_current_year(market):
    frame = market[: f"{market.index[-1].year - 1}-08"].copy()
    frame.loc[frame.index[-3], "Ore"] = np.nan
    points = pivot(forecast(frame, weight=WEIGHTS, per="year", model="drift"))
    assert_allclose(points["basket"], points[list(WEIGHTS)] @ list(WEIGHTS.values()))


def test_spread_of_nearly_equal_series_has_a_narrow_range_around_zero(market):
    noise = np.random.default_rng(1).normal(0, 0.1, len(market))
    frame = market.assign(Coal=market["Ore"] - 0.01 * np.abs(noise.cumsum()) - 0.001)
    table = forecast(frame, weight=["Ore=1", "coal=-1"], model="no_change")
    widths = pivot(table, "p90") - pivot(table, "p10")
    assert (widths["basket"] < 0.01 * widths["Ore"]).all()
    spread = table.query("series == 'basket'")
    assert_allclose(spread["p10"] + spread["p90"], 2 * spread["forecast"], atol=1e-9)


def test_daily_basket_uses_the_days_on_which_every_series_trades(market):
    frame = market.set_axis(pd.date_range("2024-01-05", periods=len(market), name="Date"))[:-1]
    frame = frame[:"2024-08-23"].assign(Ore=frame["Ore"].where(frame.index.day_of_week < 5))
    table = forecast(frame, 3, weight=WEIGHTS, model="no_change", touch=1)
    expected = frame.iloc[-1][list(WEIGHTS)] @ list(WEIGHTS.values())
    assert_allclose(table.query("series == 'basket'")["forecast"], expected)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"weight": "Tin=1", "target": "Ore"}, "--weight Tin: there is no series 'Tin'.*'Ore'"),
        ({"weight": "Tin=1"}, "no column 'Tin'"),
        ({"weight": "Ore=1,6"}, "NAME=NUMBER.*not 'Ore=1,6'"),
        ({"weight": ["Ore=1", "ore=2"]}, "'Ore' twice"),
        ({"weight": {"Ore": 0}}, "basket is empty"),
        ({"weight": {"Ore": 1, "Late": 1}}, "'Late' has none.*--until 2025-04-01"),
        ({"target": "Ore", "touch": "nan"}, "--touch takes a price"),
        ({"target": "Ore", "fiscal_start": 4}, "--fiscal-start needs --per"),
        ({"target": "Ore", "per": "year", "fiscal_start": 13}, "takes a month"),
    ],
)
def test_invalid_option_names_the_cause(market, options, expected):
    with pytest.raises(InputError, match=expected):
        forecast(market.assign(Late=market["Coal"][:-1]), **options)


@pytest.mark.parametrize(
    ("options", "first_date", "labels"),
    [
        ({"per": "year"}, "2025-01-01", ["2025", "2026"]),
        ({"per": "year", "fiscal_start": "April"}, "2025-04-01", ["FY2025/26", "FY2026/27"]),
        ({"per": "year", "fiscal_start": 10}, "2024-10-01", ["FY2024/25", "FY2025/26"]),
        ({"per": "quarter", "fiscal_start": "feb"}, "2025-05-01", ["Q2 FY2025/26", "Q3 FY2025/26"]),
    ],
)
def test_period_averages_match_the_monthly_path(market, options, first_date, labels):
    table = forecast(market, target="Ore", model="drift", **options)
    months = forecast(market, 24, target="Ore", model="drift").set_index("date")["forecast"]
    path = pd.concat([market["Ore"], months])[first_date:].to_numpy()
    length = {"year": 12, "quarter": 3}[options["per"]]
    assert_allclose(table["forecast"], path[: 2 * length].reshape(2, length).mean(axis=1))
    assert (str(table["date"][0].date()), table["period"].tolist()) == (first_date, labels)


def test_touch_probability_matches_a_random_walks():
    market = simulate_market(seed=2, month_count=1200)
    latest, rng = market["Ore"].iloc[-1], np.random.default_rng(0)
    table = forecast(market, 12, target="Ore", model="no_change", levels=[20, 80])
    low, high = table[["p20", "p80"]].iloc[-1]
    prices = {"touch": [low, high, 100 * latest, latest], "above": high}
    table = forecast(market, 12, target="Ore", model="no_change", **prices)
    down, up, distant, current = table.filter(like="chance_touch").to_numpy().T
    walks = rng.standard_normal((20_000, 12)).cumsum(axis=1)
    expected = np.mean(walks.max(axis=1) > np.quantile(walks[:, -1], 0.8))
    assert_allclose([down[-1], up[-1]], expected, atol=0.025)
    assert (up >= table.filter(like="chance_above").iloc[:, 0]).all()
    assert (distant == 0.01).all()
    assert (current == 0.99).all()


@pytest.mark.slow
def test_intervals_cover_the_true_distribution():
    coverage = measure_coverage(range(5), model="no_change").mean()
    assert coverage.between(0.7, 0.9).all(), coverage
