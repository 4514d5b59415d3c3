"""What `forecast` claims on inputs that invite a false claim."""

import numpy as np
import pandas as pd
import pytest
from frames import add_derived_columns, build_price_frame
from histories import generate_walk_panel
from scipy.signal import lfilter

from commodax.benchmark import forecast, inspect
from commodax.benchmark.api.forecast import compute_forecast
from commodax.benchmark.report.forecast.verdicts import (
    describe_verdict,
    get_verdict_tag,
    is_miscalibrated,
)
from commodax.benchmark.report.forecast.wording import describe_forecast

FIGURES = ["forecast", "p10", "p90"]


def get_notes(table):
    return " ".join(table.attrs["notes"])


def create_daily_frame(length=2000, seed=0):
    return build_price_frame(generate_walk_panel(1, length, seed, size=0.012)[0], "B")


def test_derived_columns_are_unused_by_default_and_named_in_a_note():
    plain = build_price_frame(generate_walk_panel(1, 120)[0])
    actual = forecast(add_derived_columns(plain))
    pd.testing.assert_frame_equal(actual, forecast(plain), check_exact=True)
    assert "not used: 'Change', 'Trend', 'Survey'" in get_notes(actual)
    assert "--covariates" in get_notes(actual)


@pytest.mark.parametrize("column", ["Change", "Trend", "Survey"])
def test_named_covariate_that_leaks_earns_no_win(column):
    result = compute_forecast(
        add_derived_columns(build_price_frame(generate_walk_panel(1, 160)[0])), 1, covariates=column
    )
    (series,) = result.forecasts
    assert series.scores["auto"].ratios[0] < 0.7
    assert not any(score.is_win for score in series.scores.values())
    assert f"likely leak ('{column}')" in describe_verdict(result, series)
    assert f"'{column}' is a likely leak" in describe_forecast(result, series)
    assert get_verdict_tag(series).text == "likely leak"


def test_late_survey_keeps_its_lag_beside_another_file():
    frame = add_derived_columns(build_price_frame(generate_walk_panel(1, 120)[0]))
    freight = build_price_frame(generate_walk_panel(1, 120, seed=5)[0]).rename(
        columns={"Price": "Freight"}
    )
    table = forecast(frame, 1, model="auto", covariates="Survey", lag="1m", with_=[freight])
    assert table["relative_rmse"][0] > 0.95
    assert "leak" not in get_notes(table)


@pytest.mark.parametrize("model", [None, "auto", "last_close", "no_change"])
def test_resampled_random_walk_is_no_win_and_shows_both_ratios(model, tmp_path):
    frame = create_daily_frame()
    table = forecast(frame, 1, resample="monthly", model=model, out=tmp_path)
    assert "model beat" not in table.attrs["verdicts"]["Price"]
    assert table["benchmark"][0] == "last_close"

    months = frame.set_index("Date")["Price"].resample("ME").agg(["mean", "last"])
    errors = months.shift().sub(months["mean"], axis=0)[-table["cases"][0] :]
    rmse = np.sqrt((errors**2).mean())
    close_ratio = table["relative_rmse"][0] / table["benchmark_ratio"][0]
    assert close_ratio == pytest.approx(rmse["last"] / rmse["mean"])


def test_close_that_is_worse_than_no_change_is_not_the_benchmark():
    frame = build_price_frame(generate_walk_panel(1, 120)[0]).eval("Close = 1.3 * Price")
    table = forecast(frame, 1, target="Price", close="Close", model="drift")
    assert table["benchmark"][0] == "no_change"
    assert "beat" not in table.attrs["verdicts"]["Price"]


def test_gain_on_averages_without_a_close_is_qualified():
    days = generate_walk_panel(1, 21 * 600, size=0.012)[0]
    averages = build_price_frame(days.reshape(-1, 21).mean(axis=1), start="1970-01-01")
    table = forecast(averages, 1, model="auto", covariates="none")
    assert table["relative_rmse"][0] < 0.99
    assert "on a random walk that gives about 3%" in table.attrs["verdicts"]["Price"]


def test_quoted_gains_of_averaging_match_a_simulation():
    days = np.cumsum(np.random.default_rng(0).normal(size=(40_000, 50))).reshape(-1, 50)
    means = days.mean(axis=1)
    changes = np.diff(means)
    innovations = lfilter([1], [1, 2 - np.sqrt(3)], changes)
    assert 1 - innovations.std() / changes.std() == pytest.approx(0.03, abs=0.007)
    assert 1 - (means[1:] - days[:-1, -1]).std() / changes.std() == pytest.approx(0.29, abs=0.012)


@pytest.mark.parametrize("model", [None, "drift"])
def test_steady_fall_stays_positive_with_a_wide_interval(model):
    prices = 101 + np.cumsum(np.random.default_rng(0).normal(-1.4, 0.6, 60))
    table = forecast(build_price_frame(prices), 24, model=model)
    assert (table["p10"] > 0).all()
    assert (np.diff(table[["p10", "forecast", "p90"]], axis=1) > 0).all()
    assert table["forecast"][0] == pytest.approx(prices[-1] - 1.4, abs=0.3)
    assert table["p10"][23] < 0.2 * prices[-1]
    assert table["p90"][23] > 0.5 * prices[-1]


def test_margin_near_zero_has_a_substantial_probability_of_crossing_it():
    noise = np.abs(np.random.default_rng(0).normal(0, 8, 119))
    margin = np.append(np.linspace(80, 1, 119) + noise, 2)
    table = forecast(build_price_frame(margin), 6, below=0)
    assert table["chance_below_0"].between(0.1, 0.6).all()
    assert "is that price right" not in get_notes(table)


@pytest.mark.parametrize("value", [0, -37.63])
@pytest.mark.parametrize("indices", [[0], [5], [100], [5, 6, 90]])
def test_stray_zero_is_reported_and_changes_no_interval(value, indices):
    prices, options = generate_walk_panel(1, 120)[0], {"model": "auto", "below": 0}
    if value < 0:
        indices = indices[:1]
    is_stray = np.isin(np.arange(120), indices)
    actual = forecast(build_price_frame(np.where(is_stray, value, prices)), 24, **options)
    expected = forecast(build_price_frame(np.where(is_stray, np.nan, prices)), 24, **options)
    np.testing.assert_allclose(
        actual[FIGURES], expected[FIGURES], rtol=0.01 * (0 in indices) + 1e-9
    )
    assert (actual["chance_below_0"] == 0.01).all()
    assert (
        f"far from the others: {value:g} ({build_price_frame(prices)['Date'][indices[0]]:%F})"
        in get_notes(actual)
    )


@pytest.mark.parametrize(
    ("index", "factor", "tolerance"),
    [(56, 62, 0.1), (20, 1 / 22, 0.1), (70, 62, 0.2), (70, 2.2046, 0.2)],
)
def test_old_change_of_unit_is_reported_and_does_not_set_the_interval(index, factor, tolerance):
    """The backtest starts at index 60, and later jumps are not rescaled."""
    prices = generate_walk_panel(1, 120)[0]
    frame = build_price_frame(np.where(np.arange(120) < index, prices / factor, prices))
    actual, expected = (
        forecast(frame, model="auto"),
        forecast(build_price_frame(prices), model="auto"),
    )
    widths = [table["p90"] - table["p10"] for table in (actual, expected)]
    np.testing.assert_allclose(*widths, rtol=tolerance)
    assert f"-fold ({frame['Date'][index]:%F})" in get_notes(actual)


def test_crash_inside_the_backtest_is_scored_and_not_rescaled():
    prices = generate_walk_panel(1, 120)[0] * np.where(np.arange(120) < 90, 1, 0.4)
    (series,) = compute_forecast(build_price_frame(prices), 1, model="no_change").forecasts
    np.testing.assert_array_equal(series.prices, prices)


@pytest.mark.parametrize("flags", [{"resample": "monthly"}, {"close": "Close"}])
def test_zero_close_is_reported_and_treated_as_missing(flags):
    frame = create_daily_frame(900)
    frame = frame.assign(Close=frame["Price"], Price=frame["Price"].rolling(2, 1).mean())
    month_end = frame.groupby(frame["Date"].dt.to_period("M")).tail(1).index[30]
    column = flags.get("close", "Price")

    def forecast_with(value):
        edited = frame.assign(**{column: frame[column].mask(frame.index == month_end, value)})
        return forecast(edited, 1, target="Price", model="auto", **flags)

    actual, expected = forecast_with(0), forecast_with(np.nan)
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)
    assert f"treated as missing: {frame['Date'][month_end]:%F}" in get_notes(actual)


def test_negative_price_counts_in_the_observed_part_of_a_period_average():
    frame = create_daily_frame(600)
    frame = frame[: frame.index[frame["Date"].dt.day.between(18, 20)][-1] + 1].copy()
    frame.loc[frame.index[-5], "Price"] = -37.63
    (series,) = compute_forecast(frame, 1, per="month", model="no_change").forecasts
    observed = frame["Price"][frame["Date"] >= frame["Date"].iloc[-1].replace(day=1)]
    remaining_count = np.count_nonzero(series.schedule.weights[0])
    expected = np.mean([*observed, *[observed.iloc[-1]] * remaining_count])
    assert series.forecast[0] == pytest.approx(expected)


def test_spike_is_not_taken_for_a_change_of_unit():
    prices = generate_walk_panel(1, 120)[0]
    prices[[50, 51, 90]] *= 10
    assert "-fold (" not in get_notes(forecast(build_price_frame(prices), 1, model="no_change"))


def test_headline_says_when_coverage_is_far_from_nominal():
    # Every move is a tenth larger than the one before, so past errors understate the next.
    moves = 1e-4 * 1.1 ** np.arange(80) * (-1.0) ** np.arange(80)
    result = compute_forecast(
        build_price_frame(100 * np.exp(np.cumsum(moves))), 1, model="no_change"
    )
    assert "so this one may be too narrow" in describe_forecast(result, result.forecasts[0])
    result = compute_forecast(create_daily_frame(), 1, model="no_change")
    assert "may be too" not in describe_forecast(result, result.forecasts[0])


@pytest.mark.parametrize(
    ("covered_count", "case_count", "expected"),
    [(48, 60, False), (30, 60, True), (60, 60, True), (0, 7, True), (7, 7, False), (0, 0, False)],
)
def test_miscalibration_needs_a_large_and_significant_gap(covered_count, case_count, expected):
    assert is_miscalibrated(covered_count, case_count) is expected


def test_arima_beats_no_change_on_a_short_steady_trend():
    prices = 100 + 0.5 * np.arange(84) + np.random.default_rng(0).normal(0, 0.8, 84)
    assert (forecast(build_price_frame(prices), model="arima")["relative_rmse"] < 1).all()


@pytest.mark.parametrize("flags", [{}, {"covariates": "CNY"}, {"resample": "quarterly"}])
def test_future_rows_without_a_price_are_reported_as_unused(flags):
    prices, rates = generate_walk_panel(2, 126)
    frame = build_price_frame(np.where(np.arange(126) < 120, prices, np.nan)).assign(CNY=rates)
    actual = forecast(frame, 1, model="auto", **flags)
    expected = forecast(frame[:120], 1, model="auto", **flags)
    pd.testing.assert_frame_equal(actual, expected)
    assert "6 row(s) after the last price (2015-01-01 to 2015-06-01) hold 'CNY'" in get_notes(
        actual
    )
    assert "They are unused" in get_notes(actual)
    assert "of which 120 are used" in dict(inspect(frame, **flags).dataset.provenance)["rows"]


def test_zero_on_the_last_date_is_not_the_forecast_origin():
    prices = generate_walk_panel(1, 120)[0]
    table = forecast(build_price_frame(np.append(prices, 0)), 1, model="no_change")
    assert (table["forecast"][0], f"{table['date'][0]:%F}") == (prices[-1], "2015-01-01")
    assert "far from the others: 0 (2015-01-01)" in get_notes(table)
