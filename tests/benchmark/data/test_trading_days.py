"""Holiday inference and --calendar. Expected holidays come from pandas' rules or literal dates."""

import numpy as np
import pandas as pd
import pytest
from pandas.tseries import holiday

from commodax.benchmark.data import build_data_config, get_future_dates, load_dataset
from commodax.benchmark.data.trading_days import infer_calendar

# Weekday closures of the Chinese exchanges, as (first day, last day).
CHINESE_CLOSURES = [
    ("2024-01-01", "2024-01-01"),
    ("2024-02-09", "2024-02-16"),
    ("2024-04-04", "2024-04-05"),
    ("2024-05-01", "2024-05-03"),
    ("2024-06-10", "2024-06-10"),
    ("2024-09-16", "2024-09-17"),
    ("2024-10-01", "2024-10-07"),
    ("2025-01-01", "2025-01-01"),
]


def make_frame(dates):
    return pd.DataFrame({"Date": dates, "Price": 100.0 + np.arange(len(dates))})


def list_future_dates(dataset, count):
    return get_future_dates(dataset, count).astype(str).tolist()


def list_chinese_trading_days():
    dates = pd.bdate_range("2024-01-02", "2025-01-27")
    return dates.difference(np.concatenate([pd.date_range(*span) for span in CHINESE_CLOSURES]))


def list_us_trading_days(start, end):
    rules = [
        rule
        for rule in holiday.USFederalHolidayCalendar.rules
        if not rule.name.startswith(("Columbus", "Veterans"))
    ]
    calendar = holiday.AbstractHolidayCalendar(rules=[*rules, holiday.GoodFriday])
    return pd.bdate_range(start, end).difference(calendar.holidays(start, end))


@pytest.mark.parametrize("missing_rate", [0, 0.1])
def test_future_dates_skip_the_inferred_holidays(read, missing_rate):
    dates = list_us_trading_days("2013-01-01", "2017-12-31")
    past, future = dates[dates < "2017"], dates[dates > "2017"]
    is_kept = np.random.default_rng(0).random(len(past)) >= missing_rate
    dataset = read(make_frame(past[is_kept | (past == past[-1])]))
    assert (get_future_dates(dataset, len(future)) == future).all()
    assert "US exchange holidays (XNYS), as inferred" in dataset.describe_calendars()[0]


def test_month_that_ends_with_a_closure_is_finished(read):
    frame = make_frame(list_chinese_trading_days())
    assert list_future_dates(read(frame), 2) == ["2025-02-05", "2025-02-06"]
    monthly = read(frame, resample="monthly")
    assert monthly.history.prices[0, -1] == frame["Price"][frame["Date"] > "2025"].mean()
    assert not monthly.notes
    assert str(read(frame, resample="monthly", calendar="none").history.dates[-1]) == "2024-12-31"


def test_stated_calendar_applies_to_a_file_without_gaps(read):
    frame = make_frame(pd.bdate_range("2023-01-02", "2025-01-27"))
    assert list_future_dates(read(frame), 1) == ["2025-01-28"]
    assert "--calendar" in read(frame, resample="monthly").notes[0]
    assert list_future_dates(read(frame, calendar="dce"), 1) == ["2025-02-05"]
    assert read(frame, calendar="DCE").digest == read(frame).digest
    assert str(read(frame, calendar="DCE", resample="monthly").history.dates[-1]) == "2025-01-31"


@pytest.mark.parametrize(
    ("name", "expected"),
    [("LME", "2021-12-29"), ("XNYS", "2021-12-27"), ("de", "2021-12-24"), ("none", "2021-12-24")],
)
def test_calendar_accepts_exchanges_and_countries(read, name, expected):
    last_date = "2021-12-24" if name == "LME" else "2021-12-23"
    dataset = read(make_frame(pd.bdate_range("2021-01-04", last_date)), calendar=name)
    assert list_future_dates(dataset, 1) == [expected]


def test_unknown_calendar_lists_the_exchanges(read):
    with pytest.raises(ValueError, match=r"--calendar takes .* not 'Dalian'.*DCE.*XLON"):
        read(make_frame(pd.bdate_range("2021-01-04", periods=20)), calendar="Dalian")


@pytest.mark.parametrize("start", ["2020-01-01", "2023-01-01"])
def test_fixed_annual_closure_is_inferred(read, start):
    dates = pd.bdate_range(start, "2025-09-30")
    dataset = read(make_frame(dates[(dates.month != 10) | (dates.day > 7)]))
    assert list_future_dates(dataset, 2) == ["2025-10-08", "2025-10-09"]
    assert "except 1 Oct to 7 Oct every year" in dataset.describe_calendars()[0]


def test_seasonal_market_reopens_next_year(read):
    dates = pd.date_range("2020-01-01", "2025-12-31")
    dates = dates[dates.month.isin([6, 7])]
    assert (get_future_dates(read(make_frame(dates[:-122])), 122) == dates[-122:]).all()


def test_random_gaps_rarely_become_holidays():
    rng = np.random.default_rng(0)
    weekdays = pd.bdate_range("2020-01-01", "2023-12-29").to_numpy("datetime64[D]")
    false_match_count = 0
    for _ in range(300):
        dates = weekdays[-rng.integers(60, len(weekdays)) :]
        is_kept = rng.random(len(dates)) > rng.choice([0.01, 0.05, 0.2, 0.4])
        is_kept[[0, -1]] = True
        is_kept[(outage := rng.integers(1, 40)) : outage + 10] = False
        inferred = infer_calendar(dates[is_kept])
        false_match_count += bool(inferred.exchange or inferred.annual_closures)
    assert false_match_count <= 6


def test_panel_series_keep_their_own_calendars(read):
    dates = pd.date_range("2024-01-02", "2025-01-27")
    frame = make_frame(dates).rename(columns={"Price": "Power"})
    frame["Ore"] = frame["Power"].where(dates.isin(list_chinese_trading_days()))
    dataset = read(frame, target=["Ore", "Power"])
    assert dataset.describe_calendars() == [
        "'Ore': Monday to Friday, except Chinese exchange holidays (XSHG), as inferred from the "
        "dates",
        "'Power': Monday to Sunday, no holidays, as inferred from the dates",
    ]
    assert list_future_dates(dataset, 1) == ["2025-01-28"]


@pytest.mark.parametrize(
    ("pattern", "flags", "expected"),
    [
        ("dce_*", {"target": "收盘价"}, "XSHG"),
        ("*62_daily*", {}, "XNYS"),
        ("yfinance*", {}, "XNYS"),
        ("*aluminium*", {}, "XLON"),
        ("*baltic*", {}, "XLON"),
        ("*DEXCHUS*", {}, "XFED"),
        ("eia_*", {"sheet": "Data 1", "target": "RCLC1"}, "XNYS"),
    ],
)
def test_real_files_match_their_market(real_data, pattern, flags, expected):
    dataset = load_dataset(build_data_config(next(real_data.glob(pattern)), **flags))
    assert [calendar.exchange for calendar in dataset.trading_calendars] == [expected]


def test_exchange_is_inferred_after_a_period_of_filled_holidays(read):
    dates = list_us_trading_days("2016-01-01", "2020-05-22")
    filled = dates.union(pd.bdate_range("2018-01-01", "2019-04-30"))
    assert list_future_dates(read(make_frame(filled)), 1) == ["2020-05-26"]


def test_wti_futures_skip_memorial_day_2020(real_data):
    flags = {"sheet": "Data 1", "target": "RCLC1", "until": "2020-05-22"}
    dataset = load_dataset(build_data_config(real_data / "eia_wti_futures_daily.xls", **flags))
    assert list_future_dates(dataset, 1) == ["2020-05-26"]
