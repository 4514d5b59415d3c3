"""Sub-monthly, 13-week and half-yearly steps, and unfinished periods."""

from typing import get_args

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from commodax.benchmark.data import calendar, get_future_dates


def make_frame(dates):
    return pd.DataFrame({"Date": dates, "Price": 100.0 + np.arange(len(dates))})


def make_monthly_dates(days_of_month, roll=None):
    months = pd.date_range("2020-01-01", periods=48, freq="MS")
    dates = [m.replace(day=min(day, m.days_in_month)) for m in months for day in days_of_month]
    dates = np.array(dates, "datetime64[D]")
    return np.busday_offset(dates, 0, roll=roll) if roll else dates


def make_dates(start, count, step):
    return pd.date_range(start, periods=count, freq=step).to_numpy("datetime64[D]")


def set_today(monkeypatch, date):
    monkeypatch.setattr(calendar, "get_today", lambda: np.datetime64(date))


FIRST_AND_THIRD_TUESDAYS = np.union1d(
    make_dates("2020-01-01", 48, "WOM-1TUE"), make_dates("2020-01-01", 48, "WOM-3TUE")
)


@pytest.mark.parametrize(
    ("dates", "frequency"),
    [
        (make_monthly_dates((10, 20, 31)), "ten-day"),
        (make_monthly_dates((10, 20, 30)), "ten-day"),
        (make_monthly_dates((1, 11, 21)), "ten-day"),
        (make_monthly_dates((1, 10, 20)), "ten-day"),
        (make_monthly_dates((10, 20, 31), "backward"), "ten-day"),
        (make_monthly_dates((10, 20, 31), "forward"), "ten-day"),
        (make_monthly_dates((4, 14, 24), "forward"), "ten-day (mid-period)"),
        (make_monthly_dates((1, 15)), "twice-monthly"),
        (make_monthly_dates((1, 16)), "twice-monthly"),
        (make_monthly_dates((15, 31)), "twice-monthly"),
        (make_monthly_dates((1, 15), "backward"), "twice-monthly"),
        (make_monthly_dates((7, 22), "forward"), "twice-monthly (mid-period)"),
        (FIRST_AND_THIRD_TUESDAYS, "twice-monthly"),
        (make_dates("2020-01-03", 60, "14D"), "fortnightly"),
        (make_dates("2020-01-13", 60, "14D"), "fortnightly"),
        (make_dates("2015-01-03", 40, "91D"), "13-week"),
        (make_dates("2015-02-14", 40, "91D"), "quarterly"),
        (make_dates("2000-01-01", 40, "6MS"), "half-yearly"),
        (make_dates("2000-06-30", 40, "6ME"), "half-yearly"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_missing_and_future_dates_follow_the_convention(read, dates, frequency):
    dataset = read(make_frame(np.delete(dates[:-9], 7)))
    assert dataset.frequency == frequency
    assert_array_equal(dataset.frame()["date"], np.delete(dates[:-9], 7))
    assert np.flatnonzero(np.isnan(dataset.history.prices)).tolist() == [7]
    assert frequency == "quarterly" or dataset.history.dates[7] == dates[7]
    assert_array_equal(get_future_dates(dataset, 9), dates[-9:])


@pytest.mark.parametrize("frequency", get_args(calendar.Frequency))
def test_periods_partition_the_days(frequency):
    days = np.arange("1965-01-01", "1975-01-01", dtype="datetime64[D]")
    period = calendar.get_period_indices(days, frequency)
    first, last = (
        calendar.get_period_starts(period, frequency),
        calendar.get_period_ends(period, frequency),
    )
    assert set(np.diff(period)) <= {0, 1}
    assert ((first <= days) & (days <= last)).all()
    assert (last - first).astype(int).max() + 1 == calendar.DAYS[frequency]


def test_fiscal_quarters_with_a_53rd_week_have_no_gap(read):
    rule = pd.offsets.FY5253Quarter(weekday=5, startingMonth=12, qtr_with_extra_week=4)
    dates = make_dates("1990-01-01", 130, rule)
    for flags in ({}, {"resample": "quarterly"}):
        assert_array_equal(read(make_frame(dates), **flags).history.dates, dates)


def test_weekly_prices_with_many_gaps_stay_weekly(read):
    weeks = np.cumsum(np.random.default_rng(0).choice([1, 2, 3], 100, p=[0.3, 0.5, 0.2]))
    dates = np.datetime64("2015-01-02") + np.timedelta64(7, "D") * weeks
    assert read(make_frame(dates)).frequency == "weekly"


def test_ten_day_prices_resample_to_finished_months(read):
    frame = make_frame(make_monthly_dates((10, 20, 31))[:-1])
    expected = frame.set_index("Date")["Price"].resample("ME").mean()[:-1]
    assert_array_equal(read(frame, resample="monthly").history.prices[0], expected)


@pytest.mark.parametrize(
    ("step", "last_date", "today", "is_kept"),
    [
        ("MS", "2021-06-01", "2021-06-06", False),
        ("MS", "2021-06-01", "2021-06-29", False),
        ("MS", "2021-06-01", "2021-07-01", True),
        ("ME", "2021-06-30", "2021-06-06", False),
        ("ME", "2021-06-30", "2021-06-30", True),
        ("ME", "2021-06-11", "2024-01-01", False),  # a month-to-date row
        ("BME", "2021-06-25", "2021-06-26", False),
        ("BME", "2021-07-30", "2021-07-30", True),
        ("BMS", "2021-06-01", "2021-06-06", True),  # a quote of that day, not the month's value
        ("QS", "2021-04-01", "2021-06-06", False),
        ("YS", "2021-01-01", "2021-06-06", False),
        ("W-FRI", "2021-06-11", "2021-06-08", False),
        ("W-FRI", "2021-06-08", "2021-06-08", False),
        ("W-FRI", "2021-06-11", "2021-06-11", True),
    ],
)
def test_unfinished_period_is_not_observed(read, monkeypatch, step, last_date, today, is_kept):
    set_today(monkeypatch, today)
    period_start = pd.Period(last_date, step.removeprefix("B")[0]).start_time
    dates = pd.date_range(end=period_start - pd.Timedelta(days=1), periods=24, freq=step)
    frame = make_frame([*dates, pd.Timestamp(last_date)])
    dataset = read(frame)
    assert len(dataset.history) == 24 + is_kept
    assert any("unfinished" in note for note in dataset.notes) != is_kept
    if not is_kept:
        assert dataset.digest == read(frame[:-1]).digest
        until = dataset.notes[0].removesuffix(".").rpartition("--until ")[2]
        assert len(read(frame, until=until).history) == 25


def test_unfinished_month_does_not_finish_a_resampled_quarter(read, monkeypatch):
    set_today(monkeypatch, "2021-06-06")
    dataset = read(make_frame(make_dates("2020-01-01", 18, "MS")), resample="quarterly")
    assert str(dataset.history.dates[-1]) == "2021-03-31"
