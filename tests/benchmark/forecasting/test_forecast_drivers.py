import numpy as np
import pandas as pd
import pytest
from frames import build_price_frame, generate_market_panel
from generated import generate_random_walks

from commodax.benchmark.api.forecast import compute_forecast
from commodax.benchmark.report.forecast.frames import build_driver_frame
from commodax.benchmark.report.forecast.terminal import format_forecast
from commodax.models.forecaster import Forecaster

WALKS = generate_random_walks((4, 120))
FRAME = build_price_frame(WALKS[0]).assign(A=WALKS[1], B=WALKS[2], Unused=WALKS[3])


class CovariateRule(Forecaster):
    """The price, plus 1, plus a function of the last changes of covariates A and B."""

    batched = True

    def __init__(self, function):
        self.function = function

    def predict(self, state, windows, horizon):
        a, b = np.diff(windows.covariates(2), axis=1)[:, 0, :2].T
        return np.tile(windows.prices(1) + 1 + self.function(a, b)[:, None], horizon)


def get_contributions(result, step=1):
    frame = build_driver_frame(result)
    return frame[frame["step"] == step].set_index("driver")["contribution"].to_dict()


def generate_two_calendar_panel():
    frame = build_price_frame(1000.0 + np.arange(664), "D", "2022-01-03")
    return frame.assign(Ore=frame["Price"].where(frame["Date"].dt.day_of_week < 5))


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (generate_market_panel(), {"series": "Market", "model": "auto"}),
        (FRAME[:-1], {"model": "auto", "per": "quarter"}),
        (FRAME, {"model": "ridge", "covariates": "all", "overrides": "lookback=2"}),
        (FRAME, {"model": "theta"}),
        (FRAME, {"model": "no_change"}),
        (generate_two_calendar_panel(), {"target": ["Ore", "Price"], "model": "drift"}),
    ],
    ids=["panel", "begun period", "occlusion", "univariate", "naive", "two calendars"],
)
def test_contributions_sum_to_the_forecast_without_a_remainder(frame, options):
    result = compute_forecast(frame, 3, **options)
    drivers = build_driver_frame(result)
    totals = drivers.groupby(["series", "step"], sort=False)["contribution"].sum()
    np.testing.assert_allclose(totals, np.concatenate([f.forecast for f in result.forecasts]))
    remainders = drivers.loc[drivers["driver"] == "remainder", "contribution"]
    np.testing.assert_allclose(remainders, 0, atol=0.01 * (options["model"] == "ridge"))


def test_occlusion_recovers_known_terms_and_their_interaction(use_forecaster):
    model = use_forecaster(CovariateRule(lambda a, b: 2 * a - b + a * b))
    actual = get_contributions(compute_forecast(FRAME, 1, model=model, covariates="all"))
    a, b = WALKS[1:3, -1] - WALKS[1:3, -2]
    expected = {"A": 2 * a + a * b, "B": -b + a * b, "remainder": -a * b}
    assert actual == pytest.approx({"latest price": WALKS[0, -1], "price history": 1, **expected})


def test_model_that_fails_on_a_constant_input_still_forecasts(use_forecaster, caplog):
    model = use_forecaster(CovariateRule(lambda a, b: np.where(a == 0, np.nan, 2)))
    actual = get_contributions(compute_forecast(FRAME, 1, model=model, covariates="all"))
    assert actual == pytest.approx({"latest price": WALKS[0, -1], "remainder": 3})
    assert "is not split" in caplog.text


def test_leading_covariate_is_named_with_the_move_that_it_predicts():
    noise = generate_random_walks(119, seed=5, volatility=0.02) / 100
    frame = build_price_frame(WALKS[1, :-1] * noise).assign(Freight=WALKS[1, 1:])
    result = compute_forecast(frame, 1, model="auto", covariates="Freight")
    expected = frame["Price"].iloc[-1] * (WALKS[1, -1] / WALKS[1, -2] - 1)
    assert get_contributions(result)["Freight"] == pytest.approx(expected, rel=0.35)
    assert "model uses: Freight; currencies." in " ".join(format_forecast(result).split())


def test_observed_prices_are_a_driver_of_a_begun_period():
    result = compute_forecast(FRAME[:-1], 1, per="quarter", model="no_change")
    october, november = WALKS[0, -3:-1]
    expected = {"latest price": november, "prices already observed": (october - november) / 3}
    assert get_contributions(result) == pytest.approx(expected)


def test_soft_floor_is_a_driver():
    result = compute_forecast(build_price_frame(np.linspace(128, 10, 60)), 20, model="drift")
    contributions = get_contributions(result, step=20)
    assert contributions["long-run trend"] == pytest.approx(-40)
    assert contributions["floor above zero"] == pytest.approx(30 + 25 / 40)


def test_backtest_file_reproduces_the_reported_scores(tmp_path):
    compute_forecast(generate_market_panel(), 3, series="Market", model="auto", out=tmp_path)
    past, table = (pd.read_csv(tmp_path / name) for name in ("backtest.csv", "forecast.csv"))
    prices = generate_market_panel().astype({"Date": str}).set_index(["Market", "Date"])["Price"]
    for date, column in (("date", "actual"), ("origin", "origin_price")):
        expected = prices[pd.MultiIndex.from_frame(past[["series", date]])]
        np.testing.assert_allclose(past[column], expected)
    past = past.eval("model_loss = (actual - forecast) ** 2\ncovered = p10 <= actual <= p90")
    groups = past.eval("loss = (actual - benchmark_forecast) ** 2").groupby(["series", "step"])
    ratios = np.sqrt(groups["model_loss"].sum() / groups["loss"].sum())
    np.testing.assert_allclose(table["benchmark_ratio"], ratios)
    np.testing.assert_allclose(table["coverage"], groups["covered"].mean())
    np.testing.assert_array_equal(table["cases"], groups.size())
