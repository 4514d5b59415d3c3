"""Holidays, unfinished periods and uncommon frequencies, through whole commands."""

import numpy as np
import pandas as pd
import pytest
from histories import generate_walk_panel
from pandas.testing import assert_frame_equal

from commodax.benchmark import forecast
from commodax.benchmark.data import calendar


def make_frame(dates):
    return pd.DataFrame({"Date": dates, "Price": generate_walk_panel(1, len(dates), 0)[0]})


def make_monthly_dates(days_of_month):
    months = pd.date_range("2018-01-01", periods=48, freq="MS")
    return [m.replace(day=min(day, m.days_in_month)) for m in months for day in days_of_month]


def format_dates(table):
    return table["date"].dt.strftime("%Y-%m-%d").tolist()


def test_forecast_dates_skip_an_inferred_closure_and_name_it():
    dates = pd.bdate_range("2020-01-01", "2025-09-30")
    frame = make_frame(dates[(dates.month != 10) | (dates.day > 7)])
    table = forecast(frame, 3, model="no_change")
    assert format_dates(table) == ["2025-10-08", "2025-10-09", "2025-10-10"]
    assert any("except 1 Oct to 7 Oct every year" in note for note in table.attrs["notes"])


def test_month_that_ends_with_a_closure_is_final(commodax, tmp_path):
    frame = make_frame(pd.bdate_range("2023-01-02", "2025-01-27"))
    frame["Price"] *= 48.55 / frame["Price"][frame["Date"] >= "2025"].mean()
    frame.to_csv(path := tmp_path / "prices.csv", index=False)
    flags = ["--per", "month", "--model", "no_change", "--calendar", "DCE"]
    status, output, _ = commodax("forecast", path, *flags, "--out", tmp_path / "report")
    assert status == 0
    assert "The average for Jan 2025 is final, at 48.55." in output
    table = pd.read_csv(tmp_path / "report" / "forecast.csv")
    assert table[["period", "observed"]].values.tolist() == [["Feb 2025", 0], ["Mar 2025", 0]]


@pytest.mark.parametrize(("today", "observed_count"), [("2021-01-06", 0), ("2021-02-06", 1)])
def test_current_month_is_not_counted_as_observed(monkeypatch, today, observed_count):
    monkeypatch.setattr(calendar, "get_today", lambda: np.datetime64(today))
    frame = make_frame(pd.date_range(end="2021-01-01", periods=60, freq="MS"))
    first = forecast(frame, per="quarter", model="no_change").iloc[0]
    assert (first["period"], first["observed"]) == ("Q1 2021", observed_count)
    assert first["forecast"] == pytest.approx(frame["Price"].iloc[observed_count - 2])


@pytest.mark.parametrize(
    "dates",
    [
        make_monthly_dates((10, 20, 31)),
        make_monthly_dates((1, 15)),
        pd.date_range("2018-01-05", periods=90, freq="14D"),
        pd.date_range("2004-01-03", periods=70, freq="91D"),
        pd.date_range("1985-01-01", periods=70, freq="6MS"),
    ],
    ids=["ten-day", "twice-monthly", "fortnightly", "13-week", "half-yearly"],
)
def test_uncommon_frequency_works_in_every_command(dates, request, commodax, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frequency, frame = request.node.callspec.id, make_frame(dates)
    frame[:-5].to_csv("old.csv", index=False)
    frame[:-3].to_csv("prices.csv", index=False)
    outputs = {}
    for command in (
        "inspect prices.csv",
        "run --file prices.csv model=drift",
        "leaderboard",
        "forecast old.csv --horizon 3 --model auto --save model.npz",
        "forecast prices.csv --load model.npz",
    ):
        status, outputs[command.split()[0]], errors = commodax(*command.split())
        assert status == 0, errors
    assert frequency in outputs["inspect"]
    assert "Gaps: none" in outputs["inspect"]
    assert f"{frequency} targets" in outputs["leaderboard"]
    forecast_dates = pd.read_csv("report/forecast.csv", parse_dates=["date"])["date"]
    assert forecast_dates.tolist() == list(dates[-3:])


def test_ten_day_prices_average_by_month():
    frame = make_frame(make_monthly_dates((10, 20, 31))[:-1])
    first = forecast(frame, per="month", model="no_change").iloc[0]
    assert (first["period"], first["observed"]) == ("Dec 2021", 2)
    assert first["forecast"] == pytest.approx(frame["Price"].iloc[[-2, -1, -1]].mean())


@pytest.mark.parametrize("last_date", ["2023-10-27", "2023-10-29", "2023-10-31"])
@pytest.mark.parametrize("options", [{"horizon": 6}, {"per": "month"}])
def test_five_day_series_in_a_seven_day_panel_is_forecast_as_if_alone(last_date, options):
    frame = make_frame(pd.date_range("2022-01-03", last_date)).rename(columns={"Price": "Power"})
    frame["Ore"] = pd.Series(generate_walk_panel(1, len(frame), 1)[0]).where(
        frame["Date"].dt.day_of_week < 5
    )
    table = forecast(frame, target=["Ore", "Power"], model="no_change", **options)
    for name in ("Ore", "Power"):
        expected = forecast(frame, target=name, model="no_change", **options)
        actual = table[table["series"] == name].reset_index(drop=True)
        assert_frame_equal(actual[["date", "forecast"]], expected[["date", "forecast"]])
        # The backtests start on slightly different dates, so the intervals are not identical.
        widths = [(each["p90"] - each["p10"]).tolist() for each in (actual, expected)]
        assert widths[0] == pytest.approx(widths[1], rel=0.1)


def test_five_day_series_reads_its_own_steps_of_the_panel_path():
    dates = pd.date_range("2022-01-03", "2023-10-27")
    trend = pd.Series(1000.0 + np.arange(len(dates)))
    frame = pd.DataFrame({"Date": dates, "Power": trend, "Ore": trend.where(dates.day_of_week < 5)})
    table = forecast(frame, 6, target=["Ore", "Power"], model="drift")
    expected = 1000 + (table["date"] - dates[0]).dt.days
    assert table["forecast"].tolist() == pytest.approx(expected.tolist(), abs=0.01)
