"""A model's own quantiles, the probability of a rise, the futures benchmark and pretraining."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from frames import build_price_frame, generate_seasonal_frame
from generated import generate_random_walks
from scipy.stats import norm

from commodax.benchmark import forecast
from commodax.benchmark.api.forecast import compute_forecast
from commodax.benchmark.report.forecast.terminal import format_forecast
from commodax.benchmark.report.forecast.verdicts import describe_verdict, get_verdict_tag
from commodax.models.forecaster import Forecast, Forecaster

PRICES = generate_random_walks(126)
FRAME = build_price_frame(PRICES[:120])


class NormalQuantiles(Forecaster):
    """At every step, a normal distribution with mean price + 1 and deviation 2."""

    batched = True

    def predict(self, state, windows, horizon):
        point = np.tile(windows.prices(1) + 1, horizon)
        return Forecast(point, {level: point + 2 * norm.ppf(level) for level in (0.1, 0.5, 0.9)})


class OpposedPaths(Forecaster):
    """Paths whose steps deviate by x, -x and x, for x from -3 to 3."""

    batched = True

    def predict(self, state, windows, horizon):
        point = np.tile(windows.prices(1), horizon)
        deviations = np.linspace(-3, 3, 11)[:, None, None] * (-1) ** np.arange(horizon)
        return Forecast(point, samples=point + deviations)


class SeasonalRatio(Forecaster):
    batched = True

    def __init__(self, release_date):
        self.release_date = release_date

    def predict(self, state, windows, horizon):
        prices = windows.prices(13)
        return prices[:, -1:] * prices[:, 1 : horizon + 1] / prices[:, :1]


def test_own_quantiles_give_the_interval_the_probabilities_and_the_coverage(use_forecaster):
    table = forecast(FRAME, 1, model=use_forecaster(NormalQuantiles()), levels=5)
    expected = PRICES[119] + 1 + 2 * norm.ppf([0.05, 0.1, 0.9])
    np.testing.assert_allclose(table[["p5", "p10", "p90"]].iloc[0], expected)
    assert table["probability_up"][0] == pytest.approx(norm.cdf(0.5), abs=0.001)
    is_covered = np.abs(np.diff(PRICES[59:120]) - 1) <= 2 * norm.ppf(0.9)
    assert table["coverage"][0] == pytest.approx(is_covered.mean())


def test_period_average_is_calibrated_if_the_model_has_only_quantiles(use_forecaster):
    model = use_forecaster(NormalQuantiles())
    (series,) = compute_forecast(FRAME, 1, model=model, per="quarter").forecasts
    assert not series.has_own_quantiles
    assert series.coverage[0] == pytest.approx(0.8, abs=0.12)


def test_period_average_takes_its_interval_from_sample_paths(use_forecaster):
    table = forecast(FRAME, 1, model=use_forecaster(OpposedPaths()), per="quarter")
    np.testing.assert_allclose(table[["p10", "p90"]].iloc[0] - PRICES[119], [-0.8, 0.8])


@pytest.mark.parametrize("forecaster", [NormalQuantiles(), OpposedPaths()])
def test_saved_model_keeps_its_distribution_on_newer_data(use_forecaster, forecaster, tmp_path):
    forecast(FRAME, 2, model=use_forecaster(forecaster), save=tmp_path / "model.npz")
    loaded = forecast(build_price_frame(PRICES), load=tmp_path / "model.npz")
    expected = 4 * norm.ppf(0.9) if isinstance(forecaster, NormalQuantiles) else 4.8
    np.testing.assert_allclose(loaded["p90"] - loaded["p10"], expected)


def test_probability_up_equals_the_probability_above_the_latest_price():
    frame = generate_seasonal_frame()
    table = forecast(frame, 9, model="auto", above=frame["Price"].iloc[-1])
    np.testing.assert_allclose(table["probability_up"], table.filter(like="chance").iloc[:, 0])
    # The seasonal factor is above December's until July, and below it in September.
    assert (table["probability_up"][:6] > 0.9).all()
    assert table["probability_up"][8] < 0.5


def test_price_that_is_reset_quarterly_seldom_rises_in_one_month():
    result = compute_forecast(build_price_frame(np.repeat(PRICES[:40], 3)), 3, model="no_change")
    np.testing.assert_allclose(result.forecasts[0].probability_up, [1 / 6, 1 / 3, 1 / 2], atol=0.02)
    assert "stood still in 40 of the backtest's 60 months" in format_forecast(result)


@pytest.mark.parametrize(
    ("release_date", "tag", "phrase"),
    [
        (date(2009, 12, 31), "beat no-change", "beat no-change in the backtest"),
        (date(2013, 12, 31), "possibly seen", "possibly seen 48 of the backtest's 60 cases"),
        (date(2013, 12, 31), "possibly seen", "On the 12 cases since its release"),
    ],
)
def test_pretrained_model_wins_only_after_its_release(use_forecaster, release_date, tag, phrase):
    model = use_forecaster(SeasonalRatio(release_date))
    result = compute_forecast(generate_seasonal_frame(), 1, model=model)
    (series,) = result.forecasts
    assert series.scores[model].is_win == tag.startswith("beat")
    assert get_verdict_tag(series).text == tag
    assert phrase in describe_verdict(result, series)


def generate_curve_frame():
    """The second contract foresees the next price, with 1% of noise."""
    noise = np.random.default_rng(1).normal(1, 0.01, 125)
    return build_price_frame(PRICES[:-1]).assign(M1=PRICES[:-1] * 1.001, M2=PRICES[1:] * noise)


@pytest.mark.parametrize("model", [None, "drift"])
def test_futures_curve_is_the_benchmark_where_it_is_most_accurate(model):
    frame = generate_curve_frame()
    row = forecast(frame, 1, target="Price", curve=["M1", "M2"], model=model).iloc[0]
    errors = frame[["M2", "Price"]].shift().sub(frame["Price"], axis=0)[-row["cases"] :]
    rmse = np.sqrt((errors**2).mean())
    assert row["benchmark"] == "futures"
    assert row["relative_rmse"] / row["benchmark_ratio"] == pytest.approx(
        rmse["M2"] / rmse["Price"]
    )


def test_saved_model_needs_the_curve_that_it_was_fitted_with(tmp_path):
    frame, path, flags = generate_curve_frame(), tmp_path / "model.npz", {"curve": ["M1", "M2"]}
    expected = forecast(frame, 1, target="Price", model="futures", save=path, **flags)
    pd.testing.assert_frame_equal(forecast(frame, target="Price", load=path, **flags), expected)
    with pytest.raises(ValueError, match="other --curve columns: this data lacks 'contract 1'"):
        forecast(frame, target="Price", load=path)
