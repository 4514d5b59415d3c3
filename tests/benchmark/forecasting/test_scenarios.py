"""`--scenario`: known elasticities, the files that users write, and their mistakes."""

import numpy as np
import pandas as pd
import pytest
from budgets import BASKET, simulate_market
from numpy.testing import assert_allclose

from commodax.benchmark import forecast
from commodax.optimizers.errors import InputError

MONTHS = pd.date_range("2025-06-01", periods=6, freq="MS", name="Date")


@pytest.fixture(scope="module")
def market():
    return simulate_market(seed=0)


def forecast_ore(data, scenario, **options):
    return forecast(data, scenario=scenario, **{"target": "Ore", "model": "no_change"} | options)


def pivot(table, series="Ore", column="forecast"):
    return table[table["series"] == series].pivot(index="step", columns="scenario", values=column)


def make_scenario(market, **ratios):
    return pd.DataFrame({name: r * market[name].iloc[-1] for name, r in ratios.items()}, MONTHS)


def test_scenario_recovers_the_elasticity_and_leaves_the_base_case_unchanged(market):
    scenarios = {"up": make_scenario(market, Oil=1.2), "flat": make_scenario(market, Oil=1)}
    table = forecast_ore(market, scenarios, model="auto")
    points, effect = pivot(table), table.attrs["effects"][0]
    assert_allclose(np.log(points["up"] / points["base"]) / np.log(1.2), effect["effect"])
    assert abs(effect["effect"] - 0.6) < 2 * effect["standard_error"] < 0.1
    assert_allclose(points["flat"], points["base"])

    base = table[~table["conditional"]].drop(columns=["scenario", "conditional"])
    pd.testing.assert_frame_equal(base, forecast(market, target="Ore", model="auto"))
    assert (
        table.loc[table["conditional"], ["relative_rmse", "benchmark_ratio"]].isna().all(axis=None)
    )


def test_range_narrows_with_a_known_driver_and_widens_with_its_distance(market):
    ratios = {"flat": 1, "far": 20}
    table = forecast_ore(market, {n: make_scenario(market, Oil=r) for n, r in ratios.items()})
    widths = np.log(pivot(table, column="p90") / pivot(table, column="p10"))
    assert (widths["flat"] < 0.9 * widths["base"]).all()
    assert (widths["far"] > 1.2 * widths["flat"]).all()
    assert "Oil has never moved this far" in " ".join(table.attrs["notes"])


def test_a_forecast_series_as_driver_is_fixed_and_moves_the_basket(market):
    scenario = make_scenario(market, Coal=1.3)
    table = forecast(market, weight=BASKET, scenario={"coal": scenario}, model="drift")
    for column in ("forecast", "p10", "p90"):
        assert_allclose(pivot(table, "Coal", column)["coal"], scenario["Coal"])
    assert (pivot(table)["coal"] > pivot(table)["base"]).all()
    assert_allclose(pivot(table, "basket"), sum(w * pivot(table, s) for s, w in BASKET.items()))


def test_an_unrelated_driver_leaves_each_range_of_a_panel_nearly_unchanged(market):
    jumps = np.exp(np.random.default_rng(0).standard_t(1.5, len(market)).clip(-9, 9).cumsum() / 30)
    frame = market.assign(Coal=100 * jumps, Tea=simulate_market(seed=5)["Oil"])
    table = forecast_ore(frame, make_scenario(frame, Tea=1), target=["Ore", "Coal"], touch=100)
    widths = pivot(table, column="p90") - pivot(table, column="p10")
    assert_allclose(widths["scenario"], widths["base"], rtol=0.05)


def test_a_spreads_range_scales_with_its_series_levels(market):
    noise = simulate_market(seed=3)
    frame = market.assign(**{name: market["Oil"] * noise[name] ** 0.1 for name in BASKET})
    scenarios = {"flat": make_scenario(market, Oil=1), "up": make_scenario(market, Oil=1.5)}
    table = forecast(frame, weight={"Ore": 1, "Coal": -1}, scenario=scenarios, model="no_change")
    widths = pivot(table, "basket", "p90") - pivot(table, "basket", "p10")
    assert_allclose(widths["up"][6] / widths["flat"][6], 1.5, rtol=0.05)


def test_effect_on_a_signed_series_is_additive(market):
    frame = market.assign(Rate=np.log(market["Oil"] / market["Oil"].median()))
    frame["Ore"] = 3 * frame["Rate"] + np.random.default_rng(0).normal(0, 1e-3, len(frame))
    scenario = pd.DataFrame({"Rate": frame["Rate"].iloc[-1] - 0.5}, MONTHS)
    points = pivot(forecast_ore(frame, scenario))
    assert_allclose(points["scenario"] - points["base"], -1.5, atol=0.01)


def test_driver_of_a_with_file_is_averaged_like_the_resampled_price():
    daily = simulate_market(1, 1500).set_axis(pd.bdate_range(end="2025-05-30", periods=1500))
    daily["Ore"] = 2 * daily["Oil"]
    scenario = pd.DataFrame({"Oil": 70.0}, MONTHS)
    table = forecast_ore(daily[["Ore"]], scenario, with_=daily[["Oil"]], resample="monthly")
    assert_allclose(pivot(table)["scenario"], 140)


def test_exchange_rate_is_a_driver_of_converted_prices(market):
    frame = market[["Oil"]].assign(Ore=100 + 1e-6 * np.cos(np.arange(len(market))))
    scenario = pd.DataFrame({"Exchange rate": 90.0}, MONTHS)
    table = forecast_ore(frame, scenario, exchange_rate="1/Oil")
    assert_allclose(pivot(table)["scenario"], 100 * 90, rtol=1e-3)


def test_a_what_if_sheet_is_its_own_scenario(market, tmp_path):
    scenario, path = make_scenario(market, Oil=1.2), tmp_path / "what if.csv"
    pd.concat([market, scenario]).to_csv(path)
    assert "--scenario" in " ".join(forecast_ore(path, None).attrs["notes"])
    table = forecast_ore(path, path)
    assert_allclose(pivot(table)["what if"], pivot(forecast_ore(market, scenario))["scenario"])
    assert "They are unused" not in " ".join(table.attrs["notes"])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Year,Ore\n2025,60\n", [60] * 6),
        ("Quarter;Ore\n2025Q2;50,5\n2025Q4;70,5\n", [50.5, 55.5, 60.5, 65.5, 70.5, 70.5]),
        ("Month,Ore,Note\nJun 2025,50,now\nAug 2025,60,later\n", [50, 55, 60, 60, 60, 60]),
        ("Date,Ore\n2025-06-10,40\n2025-06-20,60\n2026-04-30,150\n", [50, 60, 70, 80, 90, 100]),
    ],
)
def test_dates_cover_their_period_and_gaps_are_interpolated(market, tmp_path, content, expected):
    (path := tmp_path / "plan.csv").write_text(content)
    assert_allclose(pivot(forecast_ore(market, path))["plan"], expected)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Date,Oill\n2025-06,80\n", "plan.csv: 'Oill' is an unknown driver.*Did you mean 'Oil'"),
        ("Date,Oil\n2024-06,80\n2024-07,80\n", "2024-06-01 to 2024-07-31, are not after the last"),
        ("Date,Oil\n2035-06,80\n", r"2035-06-01, is after the forecast's last \(2025-11-01\)"),
        ("Date,Oil\n2025-05,80\n2025-06,\n2025-07,\n", "no column has a number after|not after"),
        ("Date,Oil\n2025-06,80\n2025-07,8o0\n", "'8o0' .line 3"),
        ("Date,Oil\n2025-06,-10\n", "level, not its change"),
        ("Date,Oil\n2025-06,+2%\n", "in percent"),
        ("Date,Oil,Double\n2025-06,80,160\n", "combination of the others"),
        ("Date,Young\n2025-06,80\n", "9 changes in common with the price, and 21 are needed"),
        ("Date,Old\n2025-06,80\n", "'Old' has no value at the last price"),
    ],
)
def test_invalid_scenario_names_the_cause(market, tmp_path, content, expected):
    (path := tmp_path / "plan.csv").write_text(content)
    oil = market["Oil"]
    with pytest.raises(InputError, match=expected):
        forecast_ore(market.assign(Double=2 * oil, Young=oil[-10:], Old=oil[:-10]), path)


def test_scenario_names_are_distinct_and_their_files_are_not_overwritten(market, tmp_path):
    with pytest.raises(InputError, match="name of the base case"):
        forecast_ore(market, "base.csv")
    with pytest.raises(InputError, match="name of another scenario"):
        forecast_ore(market, ["a/oil.csv", "b/oil.xlsx"])
    make_scenario(market, Oil=1.2).to_csv(path := tmp_path / "drivers.csv")
    with pytest.raises(InputError, match=r"drivers\.csv"):
        forecast_ore(market, path, out=tmp_path)
