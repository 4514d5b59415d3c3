import numpy as np
import pandas as pd
import pytest
from frames import build_price_frame, generate_market_panel, generate_seasonal_frame
from histories import create_history, generate_walk_panel
from scipy.stats import norm

from commodax.benchmark import forecast
from commodax.benchmark.api.forecast import compute_forecast
from commodax.benchmark.config.model_factory import compose_model
from commodax.benchmark.forecasting.backtests import backtest_models
from commodax.benchmark.forecasting.model_selection import select_model


def generate_daily_frame(last_date):
    dates = pd.bdate_range("2014-01-01", last_date)
    return pd.DataFrame({"Date": dates, "Price": generate_walk_panel(1, len(dates), size=0.01)[0]})


def get_notes(frame, **options):
    return " ".join(forecast(frame, 1, model="no_change", **options).attrs["notes"])


def test_seasonal_price_is_forecast_on_its_calendar_and_wins():
    frame = generate_seasonal_frame(126).assign(
        Date=pd.date_range("2005-01-31", periods=126, freq="ME")
    )
    table = forecast(frame[:120], levels=[5, 95])
    assert " ".join(table.columns[:8]) == "series date step forecast p10 p90 p5 p95"
    assert list(table["date"]) == list(frame["Date"][120:])
    np.testing.assert_allclose(table["forecast"], frame["Price"][120:], rtol=0.04)
    assert (np.diff(table[["p5", "p10", "forecast", "p90", "p95"]], axis=1) > 0).all()
    assert list(table["cases"]) == [60, 59, 58, 57, 56, 55]
    assert "model beat no-change" in table.attrs["verdicts"]["Price"]


def test_random_walk_selects_no_change():
    frame = generate_daily_frame("2018-03-09")
    table = forecast(frame, 3)
    assert (table["forecast"] == frame["Price"].iloc[-1]).all()
    assert list(table["date"].dt.day) == [12, 13, 14]
    assert table.attrs["verdicts"]["Price"].startswith("No model clearly beat no-change")


def test_named_model_is_used_even_if_it_loses():
    table = forecast(build_price_frame(100 + 3 * (-1.0) ** np.arange(200)), 1, model="drift")
    assert table["model"].tolist() == ["drift"]
    assert "beat" not in table.attrs["verdicts"]["Price"]


@pytest.mark.parametrize(
    ("auto", "challenger", "expected"),
    [(0.6, 0.59, "auto"), (0.6, 0.3, "arima"), (1.1, 0.6, "arima"), (1.1, 1.05, "no_change")],
)
def test_selection_requires_a_win_over_the_incumbent(auto, challenger, expected):
    naive, noise = np.random.default_rng(0).normal(size=(2, 300, 1))
    errors = {"auto": auto * naive, "arima": challenger * (naive + 0.1 * noise), "no_change": naive}
    assert select_model(errors, np.ones(300), np.array([1])) == expected


def test_backtest_is_independent_of_later_prices():
    prices, models = generate_walk_panel(2, 100), {"auto": compose_model("auto")}
    before = backtest_models(create_history(prices), models, 3)
    prices[:, 80:] *= 50
    after = backtest_models(create_history(prices), models, 3)
    early = before.windows.origin < 80
    paths = [results.by_name["auto"].paths for results in (before, after)]
    np.testing.assert_array_equal(paths[0][early], paths[1][early])


def test_period_average_includes_observed_prices_and_has_its_own_interval():
    frame = generate_daily_frame("2019-02-14")
    table = forecast(frame, 2, per="quarter", model="no_change")
    observed_prices, last = frame["Price"][frame["Date"] >= "2019"], frame["Price"].iloc[-1]
    remaining_count = len(pd.bdate_range("2019-02-15", "2019-03-31"))
    assert table["period"].tolist() == ["Q1 2019", "Q2 2019"]
    assert table["observed"].tolist() == [len(observed_prices), 0]
    average = (observed_prices.sum() + remaining_count * last) / (
        len(observed_prices) + remaining_count
    )
    np.testing.assert_allclose(table["forecast"], [average, last])
    spread = (
        0.01
        * last
        * np.linalg.norm(np.arange(1, remaining_count + 1))
        / (len(observed_prices) + remaining_count)
    )
    assert table["p90"][0] - table["p10"][0] == pytest.approx(2.563 * spread, rel=0.25)


def test_finished_period_is_not_forecast():
    table = forecast(generate_daily_frame("2016-04-29"), 1, per="month", model="no_change")
    assert table[["period", "observed"]].to_numpy().tolist() == [["May 2016", 0]]


def test_probabilities_match_the_generating_walk_and_the_interval():
    frame = generate_daily_frame("2021-12-31")
    threshold = round(frame["Price"].iloc[-1] * 1.015, 2)
    table = forecast(frame, 4, model="no_change", above=[threshold, 1e6], below=threshold)
    expected = norm.sf(0.015 / (0.01 * np.sqrt([1, 2, 3, 4])))
    np.testing.assert_allclose(table[f"chance_above_{threshold}"], expected, atol=0.07)
    np.testing.assert_allclose(
        table[f"chance_above_{threshold}"] + table[f"chance_below_{threshold}"], 1
    )
    assert (table["chance_above_1000000"] == 0.01).all()
    at_p10 = forecast(frame, 4, model="no_change", below=table["p10"][3])
    assert at_p10.filter(like="chance").iloc[3, 0] == 0.1


def test_each_panel_series_starts_from_its_own_last_price():
    frame = generate_market_panel()
    frame = frame[~((frame["Market"] == "South") & (frame["Date"] > "2014-09"))]
    frame = frame[~((frame["Market"] == "West") & (frame["Date"] > "2007"))]
    table = forecast(frame, 2, series="Market")
    first_dates = table[table["step"] == 1].set_index("series")["date"].astype(str)
    assert first_dates.to_dict() == {"North": "2015-01-01", "South": "2014-10-01"}
    assert "South: Its prices stop early (Sep 2014)" in " ".join(table.attrs["notes"])
    assert "lack of a recent price: West" in " ".join(table.attrs["notes"])


def test_leading_covariate_is_used():
    freight = generate_walk_panel(1, 201, seed=3)[0]
    frame = build_price_frame(freight[:-1] * generate_walk_panel(1, 200, size=0.01)[0]).assign(
        Freight=freight[1:]
    )
    table = forecast(frame, 1, target="Price", covariates="Freight")
    assert table["relative_rmse"][0] < 0.5


@pytest.mark.parametrize(
    ("frame", "options", "expected"),
    [
        (generate_seasonal_frame(), {}, ("currencies",)),
        (generate_seasonal_frame(), {"with_": "currencies"}, ("currencies",)),
        (generate_seasonal_frame(), {"covariates": "none"}, ()),
        (generate_daily_frame("2016-12-30"), {}, ()),
        (generate_daily_frame("2016-12-30"), {"resample": "monthly"}, ()),
    ],
)
def test_currencies_are_added_where_there_is_no_close(frame, options, expected):
    assert (
        compute_forecast(frame, 1, model="auto", **options).dataset.history.covariate_names
        == expected
    )


@pytest.mark.parametrize(
    "prices", [generate_walk_panel(1, 20)[0], generate_walk_panel(1, 20)[0] - 100, np.zeros(20)]
)
def test_twenty_rows_get_an_interval_and_a_warning(prices, tmp_path):
    table = forecast(build_price_frame(prices), 12, out=tmp_path)
    assert ((table["p10"] < table["forecast"]) & (table["forecast"] < table["p90"])).all()
    assert "only 20 prices" in " ".join(table.attrs["notes"])
    assert "model beat" not in table.attrs["verdicts"]["Price"]


def test_notes_report_stale_data_gaps_jumps_and_constant_prices():
    clean = build_price_frame(generate_walk_panel(1, 100)[0])
    assert "its last price is for Apr 2013" in get_notes(clean)
    fresh = clean.assign(Date=pd.date_range(end=pd.Timestamp.today(), periods=100, freq="D"))
    assert get_notes(fresh) == ""
    assert "no price between Oct 2010 and Jan 2011" in get_notes(clean.drop([70, 71]))
    typo = clean["Price"].where(clean.index < 99, clean["Price"] * 10)
    assert "is that price right?" in get_notes(clean.assign(Price=typo))
    frozen = clean["Price"].where(clean.index < 90).ffill()
    assert "not changed since Jun 2012" in get_notes(clean.assign(Price=frozen))


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (8, {}, "at least 12"),
        (20, {"horizon": 21}, "shorten --horizon"),
        (20, {"horizon": 0}, "from 1 to 1,000"),
        (20, {"levels": [0.05, 0.95]}, "such as 5,95"),
        (20, {"per": "week"}, "month, quarter or year"),
        (20, {"above": np.nan}, "take a price"),
        (20, {"model": "arma"}, "Did you mean arima"),
        (20, {"model": "ridge"}, "ridge, backtested from 2005-11-01: the series is too short"),
        (20, {"model": "ridge", "overrides": "protocol=paper"}, "not a model's setting"),
        (20, {"overrides": "lookback=3"}, "needs --model"),
    ],
)
def test_invalid_request_is_refused(rows, options, message):
    with pytest.raises(ValueError, match=message):
        forecast(generate_seasonal_frame(rows), **options)


def test_late_covariate_is_dropped_and_the_interval_widens():
    lead = generate_walk_panel(1, 201)[0]
    frame = build_price_frame(
        lead[:-1] * generate_walk_panel(1, 200, seed=1, size=0.005)[0]
    ).assign(Lead=lead[1:])
    fresh = forecast(frame, 1, target="Price", covariates="Lead")
    late = forecast(frame.assign(Lead=frame["Lead"][:-1]), 1, target="Price", covariates="Lead")
    assert (late["p90"] - late["p10"])[0] > 2 * (fresh["p90"] - fresh["p10"])[0]
    assert "left out: 'Lead'" in " ".join(late.attrs["notes"])
    assert "left out" not in " ".join(fresh.attrs["notes"])


def test_future_dated_prices_require_until():
    frame = build_price_frame(generate_walk_panel(1, 24)[0], start="2190-01-01")
    with pytest.raises(ValueError, match="which is in the future"):
        forecast(frame, 1)
    assert len(forecast(frame.set_index("Date")["Price"], 1, until="2191-12")) == 1


@pytest.mark.slow
def test_auto_matches_no_change_on_random_walks():
    forecasts = [
        compute_forecast(build_price_frame(walk), 6).forecasts[0]
        for walk in generate_walk_panel(25, 240)
    ]
    ratios = np.mean([series.scores["auto"].ratios for series in forecasts], axis=0)
    wins = sum(series.scores[series.model].is_win for series in forecasts)
    print(f"auto's relative RMSE by step: {ratios.round(3)}; wins claimed: {wins}")
    np.testing.assert_allclose(ratios, 1, atol=0.02)
    assert wins <= 2


def test_auto_beats_no_change_on_dalian_monthly_averages(real_data):
    file = real_data / "dce_iron_ore_daily_gbk_ragged.csv"
    table = forecast(file, 1, target="结算", close="收盘价", resample="monthly", model="auto")
    assert table["relative_rmse"][0] <= 0.75
