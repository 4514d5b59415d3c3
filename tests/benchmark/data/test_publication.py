"""When a value of another file becomes known."""

import numpy as np
import pandas as pd
import pytest

from commodax.benchmark.data.currencies import compute_currency_gap


def make_frame(name, dates):
    """Each value is its own date as a number, such as 20210104."""
    dates = pd.DatetimeIndex(dates)
    return pd.DataFrame({"Date": dates, name: dates.strftime("%Y%m%d").astype(float)})


def get_known_values(dataset):
    return dict(
        zip(dataset.history.dates.astype(str), dataset.history.covariates[0, :, 0], strict=True)
    )


TARGET = make_frame("Price", pd.date_range("2021-01-01", "2021-06-30"))
BUSINESS_DAYS = pd.bdate_range("2020-12-01", "2021-06-30")


def test_fred_exchange_rates_are_known_after_their_weekly_release(read):
    rates = make_frame("DEXCHUS", BUSINESS_DAYS)
    known = get_known_values(read(TARGET, with_=[rates]))
    assert [known[f"2021-01-{day}"] for day in (11, 12, 15)] == [20210101, 20210108, 20210108]
    # Monday 18 January was a federal holiday, which delays the release by a day.
    assert [known[f"2021-01-{day}"] for day in (19, 20)] == [20210108, 20210115]
    assert get_known_values(read(TARGET, with_=[rates], lag="1d"))["2021-01-15"] == 20210114
    other = make_frame("DCOILWTICO", BUSINESS_DAYS)
    assert get_known_values(read(TARGET, with_=[other]))["2021-01-15"] == 20210114


@pytest.mark.parametrize(
    ("days_of_month", "value", "first_known"),
    [
        ((1, 11, 21), 20210311, "2021-03-20"),
        ((1, 16), 20210316, "2021-03-31"),
        ((10, 20, 31), 20210320, "2021-03-20"),
    ],
)
def test_submonthly_value_is_known_once_its_period_ends(read, days_of_month, value, first_known):
    months = pd.date_range("2020-01-01", periods=18, freq="MS")
    dates = [m.replace(day=min(day, m.days_in_month)) for m in months for day in days_of_month]
    stocks = make_frame("Stocks", dates)
    known = get_known_values(read(TARGET, with_=[stocks], lag=0))
    assert min(date for date in known if known[date] == value) == first_known
    own_file = read(stocks.assign(Price=np.arange(len(dates))), target="Price", covariates="Stocks")
    assert own_file.history.covariates[0, :, 0].tolist() == stocks["Stocks"].tolist()


def test_currency_window_ends_on_a_ten_day_price_date(read):
    dates = [f"2015-{month:02}-{day}" for month in range(1, 5) for day in ("01", "11", "21")]
    history = read(make_frame("Price", dates), with_=["currencies"]).history
    window = np.array([["2015-03-02"], ["2015-03-11"]], "datetime64[D]")
    assert history.covariates[0, 7, 0] == compute_currency_gap(*window)[0]
