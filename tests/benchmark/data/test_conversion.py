"""`--currency`, `--exchange-rate` and `--deflate`, against plain pandas."""

import numpy as np
import pandas as pd
import pytest
from currency_converter import CURRENCY_FILE
from numpy.testing import assert_allclose

from commodax.benchmark.data import build_data_config
from commodax.benchmark.data.input_files import list_input_files
from commodax.optimizers.errors import InputError

MONTHS = pd.date_range("2015-01-01", "2019-12-01", freq="MS", name="Date")
DAYS = pd.bdate_range("2015-01-01", "2019-12-31", name="Date")


def make_frame(dates, *names):
    steps = np.random.default_rng(len(dates)).normal(0, 0.01, (len(dates), len(names)))
    return pd.DataFrame(10 * np.exp(steps.cumsum(axis=0)), dates, names)


@pytest.fixture(scope="module")
def per_euro():
    return pd.read_csv(CURRENCY_FILE, index_col="Date", parse_dates=True).sort_index().assign(EUR=1)


@pytest.mark.parametrize(
    ("currency", "source", "destination"), [("eur", "USD", "EUR"), ("CNY:AUD", "CNY", "AUD")]
)
def test_monthly_prices_take_the_months_mean_rate(read, per_euro, currency, source, destination):
    frame = make_frame(MONTHS, "Price")
    rates = (per_euro[destination] / per_euro[source]).resample("MS").mean()
    dataset = read(frame, currency=currency)
    assert_allclose(dataset.history.prices[0], frame["Price"] * rates[MONTHS])
    assert f"{destination} per {source}" in dataset.notes[0]


def test_daily_prices_and_curves_are_converted_before_resampling(read):
    frame = make_frame(DAYS, "Spot", "Rate", "M1")
    history = read(frame, exchange_rate="1/Rate", curve="M1", resample="monthly").history
    months = frame.div(frame["Rate"], axis=0).resample("ME")
    assert_allclose(history.prices[0], months.mean()["Spot"])
    assert_allclose(history.closes[0], months.last()["Spot"])
    assert_allclose(history.curve[0, :, 0], months.last()["M1"])
    assert history.covariate_names == ()


def test_real_prices_are_in_the_latest_money_and_a_late_index_is_carried_forward(read, tmp_path):
    frame, index = make_frame(MONTHS, "Price"), make_frame(MONTHS[12:-1], "CPI")
    index.to_csv(path := tmp_path / "cpi.csv")
    dataset = read(frame, deflate=str(path))
    levels = index["CPI"].reindex(MONTHS[12:]).ffill()
    assert_allclose(dataset.history.prices[0], frame["Price"][12:] * levels.iloc[-1] / levels)
    assert "12 date(s) from 2015-01-01 to 2015-12-01 are left out" in dataset.notes[1]
    assert list_input_files(frame, build_data_config(frame, deflate=str(path))) == [path]


def test_a_monthly_index_applies_to_daily_prices_once_its_month_has_ended(prices):
    index = pd.DataFrame({"CPI": np.where(MONTHS < "2019-06", 100.0, 200.0)}, MONTHS)
    converted = prices(pd.DataFrame({"Price": 1.0}, DAYS), deflate=index)
    assert (converted["2019-06-28"], converted["2019-07-01"]) == (2, 1)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"currency": "euro"}, "--currency takes a code such as EUR.*not 'euro'"),
        ({"currency": "EUR", "exchange_rate": "Rate"}, "not both"),
        ({"deflate": "cpi.csv"}, "--deflate names no file, and there is no column 'cpi.csv'"),
        ({"exchange_rate": "Zero"}, "'Zero' is not positive on 2015-01-01"),
        ({"deflate": make_frame(MONTHS[:-6], "CPI")}, "to 2019-06-01, so it cannot convert"),
        ({"deflate": make_frame(MONTHS, "A", "B")}, "one column of numbers.*'A', 'B'"),
    ],
)
def test_invalid_conversion_names_the_cause(read, flags, expected):
    with pytest.raises(InputError, match=expected):
        read(make_frame(MONTHS, "Price", "Rate").assign(Zero=0), **flags)


def test_unit_changes_no_digest_and_is_dropped_with_its_currency(read):
    frame = make_frame(MONTHS, "Price")
    assert read(frame, unit="USD/t").digest == read(frame).digest
    assert build_data_config("crude_monthly", since=2000)["unit"] == "USD/bbl"
    assert "unit" not in build_data_config("crude_monthly", currency="EUR")
    assert build_data_config("crude_monthly", currency="EUR", unit="EUR/bbl")["unit"] == "EUR/bbl"
