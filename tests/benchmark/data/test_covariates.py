"""As-of joins, lags, resampling and panels."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from commodax.benchmark.data.currencies import compute_currency_gap

NAN = np.nan


def make_counter_frame(name, start, periods, frequency):
    """A column that counts 1, 2, 3... so that a value says which row it came from."""
    dates = pd.date_range(start, periods=periods, freq=frequency)
    return pd.DataFrame({"Date": dates, name: np.arange(1.0, periods + 1)})


def get_known_values(dataset, date, column=0):
    (step,) = np.flatnonzero(dataset.history.dates == np.datetime64(date))
    return dataset.history.covariates[0, step, column]


@pytest.mark.parametrize("stamp", ["MS", "ME"])
@pytest.mark.parametrize(
    ("lag", "day"),
    [(0, "2021-01-31"), (None, "2021-02-01"), ("2w", "2021-02-14"), ("1m", "2021-02-28")],
)
def test_a_months_value_is_known_after_the_month_and_the_lag(read, stamp, lag, day):
    index = make_counter_frame("Index", "2020-12-01", 6, stamp)
    dataset = read(make_counter_frame("Price", "2021-01-01", 90, "D"), with_=[index], lag=lag)
    assert get_known_values(dataset, np.datetime64(day) - np.timedelta64(1, "D")) == 1
    assert get_known_values(dataset, day) == 2
    assert dataset.same_period[0, [0, 30, 31], 0].tolist() == [2, 2, 3]


def test_a_monthly_column_in_a_daily_file_waits_for_the_months_end(read):
    frame = make_counter_frame("Price", "2021-01-01", 120, "D")
    dataset = read(frame.merge(make_counter_frame("CPI", "2021-01-01", 4, "MS"), how="left"))
    assert np.isnan(get_known_values(dataset, "2021-01-30"))
    assert [get_known_values(dataset, day) for day in ("2021-01-31", "2021-02-27")] == [1, 1]


def test_another_files_value_is_a_step_late_and_the_same_files_is_not(read):
    frame = make_counter_frame("Price", "2021-01-01", 4, "MS").assign(Own=[5, 6, 7, 8])
    other = make_counter_frame("Other", "2021-01-01", 4, "ME")
    dataset = read(frame, with_=[other])
    assert_array_equal(dataset.history.covariates[0].T, [[5, 6, 7, 8], [NAN, 1, 2, 3]])
    assert_array_equal(dataset.same_period[0].T, [[5, 6, 7, 8], [1, 2, 3, 4]])
    delayed = read(frame, with_=[other], lag=["0", "Own=1m"])
    assert_array_equal(delayed.history.covariates[0].T, [[NAN, 5, 6, 7], [1, 2, 3, 4]])
    assert_array_equal(read(frame, lag=1).history.covariates[0].T, [[NAN, 5, 6, 7]])
    with pytest.raises(ValueError, match="--lag names no covariate 'own2'"):
        read(frame, lag="Own2=1m")


def test_a_resampled_week_does_not_see_another_markets_friday(read):
    other = make_counter_frame("Other", "2021-01-04", 14, "D")
    dataset = read(
        make_counter_frame("Price", "2021-01-04", 10, "B"), with_=[other], resample="weekly:last"
    )
    assert dataset.history.covariates[0, :, 0].tolist() == [4, 11]
    assert dataset.same_period[0, :, 0].tolist() == [5, 12]


@pytest.mark.parametrize(("stamp", "day"), [("W-SUN", "2021-01-09"), ("W-FRI", "2021-01-08")])
def test_a_week_dated_by_its_start_is_known_at_its_end(read, stamp, day):
    weekly = make_counter_frame("Stocks", "2021-01-03", 6, stamp)
    dataset = read(make_counter_frame("Price", "2021-01-01", 30, "D"), with_=[weekly], lag=0)
    assert np.isnan(get_known_values(dataset, np.datetime64(day) - np.timedelta64(1, "D")))
    assert get_known_values(dataset, day) == 1


def test_forward_fill_of_a_covariate_expires(read):
    daily, monthly = (
        make_counter_frame("D", "2021-01-01", 10, "D"),
        make_counter_frame("M", "2020-11-01", 3, "MS"),
    )
    dataset = read(
        make_counter_frame("Price", "2021-01-01", 200, "D"), with_=[daily, monthly], lag=0
    )
    assert get_known_values(dataset, "2021-01-24") == 10
    assert np.isnan(get_known_values(dataset, "2021-01-25"))
    assert get_known_values(dataset, "2021-03-31", 1) == 3
    assert np.isnan(get_known_values(dataset, "2021-04-30", 1))


@pytest.mark.parametrize("seed", range(30))
def test_joins_agree_with_a_plain_loop(read, seed):
    rng = np.random.default_rng(seed)
    units = {"B": "D", "MS": "M", "ME": "M", "QS": "Q"}
    own, other = rng.choice(list(units), 2)
    lag = int(rng.integers(40))
    target = make_counter_frame("Price", "2021-01-01", 200 if own == "B" else 8, own)
    signal = make_counter_frame("Signal", "2020-01-01", 1000 if other == "B" else 40, other)
    signal = signal.drop(rng.choice(len(signal) // 2, 5, replace=False) * 2 if other == "B" else [])
    published = signal["Date"].dt.to_period(units[other]).dt.end_time + pd.Timedelta(days=lag)
    origins = target["Date"].dt.to_period(units[own]).dt.end_time
    expected = [signal["Signal"][published <= origin].max() for origin in origins]
    assert read(target, with_=[signal], lag=lag).history.covariates[0, :, 0].tolist() == expected


@pytest.mark.parametrize("resample", [None, "weekly:last", "monthly"])
def test_known_values_are_independent_of_later_rows(read, resample):
    def history(spoiled):
        frames = [
            make_counter_frame("Price", "2021-01-01", 300, "B").assign(Own=np.arange(300) ** 2.0),
            *(make_counter_frame(f, "2020-12-01", 400, f) for f in ("D", "W-MON", "MS")),
        ]
        for frame in frames:
            frame.iloc[frame["Date"] > "2021-07-31", 1:] += spoiled
        return read(frames[0], with_=frames[1:], lag=0, resample=resample).history

    plain, spoiled = history(0), history(1e6)
    early = plain.dates <= np.datetime64("2021-07-31")
    for name in ("prices", "closes", "covariates"):
        assert_array_equal(getattr(plain, name)[:, early], getattr(spoiled, name)[:, early])
    assert (plain.covariates[:, -1] != spoiled.covariates[:, -1]).all()


def test_covariates_flag_selects_columns_of_the_target_file(read):
    frame = make_counter_frame("Price", "2021-01-01", 5, "MS")
    frame = frame.assign(ID=range(5), Year=2021, Lat=1.5, Freight=list("1234z"), Note=list("abcde"))
    assert read(frame).history.covariate_names == ("Freight",)
    assert "'z' (row 5, column 'Freight')" in read(frame).notes[0]
    assert read(frame, covariates="none").history.covariates.shape == (1, 5, 0)
    assert read(frame, covariates=["lat", "id"]).history.covariate_names == ("Lat", "ID")


def test_a_file_of_bars_gives_its_close_and_its_name_stays_out_of_the_digest(read, tmp_path):
    target = make_counter_frame("Close", "2021-01-04", 9, "B")
    for name in ("a.csv", "b.csv"):
        target.assign(High=range(9), Volume=range(9)).to_csv(tmp_path / name, index=False)
    a, b = (read(target, with_=[tmp_path / name]) for name in ("a.csv", "b.csv"))
    assert a.history.covariate_names == ("Close (2)",)
    assert a.digest == b.digest != read(target, with_=[tmp_path / "a.csv"], lag="a.csv=0").digest


def test_a_file_with_no_date_in_common_is_an_error(read):
    with pytest.raises(ValueError, match=r"no value .1990-01-01 to 1990-01-09. for any"):
        read(
            make_counter_frame("Price", "2021-01-01", 9, "D"),
            with_=[make_counter_frame("X", "1990-01-01", 9, "D")],
        )


def test_currencies_have_no_lag(read):
    history = read(make_counter_frame("Price", "2015-01-01", 3, "MS"), with_=["currencies"]).history
    ends = np.array(["2015-01-31", "2015-02-28", "2015-03-31"], "datetime64[D]")
    assert history.covariate_names == ("currencies",)
    assert_array_equal(history.covariates[0, :, 0], compute_currency_gap(history.dates, ends))


@pytest.mark.parametrize(("period", "rule"), [("weekly", "W-FRI"), ("monthly", "ME"), ("Q", "QE")])
@pytest.mark.parametrize("how", ["mean", "last"])
def test_resampling_agrees_with_pandas_and_keeps_the_last_price(read, period, rule, how):
    days = pd.bdate_range("2020-01-06", "2021-12-31")
    daily = pd.Series(np.random.default_rng(0).normal(50, 5, len(days)), days, name="Price")
    daily = daily.drop(days[100:200])
    history = read(daily.to_frame(), resample=f"{period}:{how}").history
    expected = daily.resample(rule).agg([how, "last"])
    assert (history.dates == expected.index).all()
    assert_allclose(np.concatenate([history.prices, history.closes]).T, expected)


@pytest.mark.parametrize(
    ("end", "until", "last"),
    [
        ("2021-07-30", None, "2021-07-31"),  # a Friday, and the month's last weekday
        ("2021-07-29", None, "2021-06-30"),
        ("2021-12-01", "2021-07-29", "2021-06-30"),
        ("2021-12-01", "2021-05", "2021-05-31"),  # its last weekday was a holiday
    ],
)
def test_an_unfinished_period_is_dropped(prices, end, until, last):
    days = pd.bdate_range("2021-01-01", end).drop("2021-05-31")
    frame = pd.DataFrame({"Price": 1.0}, days)
    assert max(prices(frame, resample="monthly", until=until)) == last


def test_resampling_to_a_higher_frequency_is_rejected(read):
    with pytest.raises(ValueError, match="monthly, and weekly ones cannot"):
        read(make_counter_frame("Price", "2021-01-01", 9, "MS"), resample="weekly")


def test_close_column_is_inferred_for_a_settlement_price(read):
    frame = make_counter_frame("Settle", "2021-01-04", 5, "B").assign(
        Close=[2, 3, 4, 5, 6], Bid=7.0
    )
    assert read(frame, target="Settle").history.closes.tolist() == [[2, 3, 4, 5, 6]]
    weekly = read(frame, target="Settle", close="Bid", resample="weekly").history
    assert (weekly.prices.item(), weekly.closes.item()) == (3, 7)
    assert np.isnan(read(frame, target="Close").history.closes).all()


PANEL = """Date,Mine,Kind,Grade,Region,Depth,Orders,Price
2021-01-15,B,raw,high,north,10,1,20
2021-02-15,B,raw,high,north,10,2,21
2021-04-15,b,raw,,north,10,3,23
2021-02-15,A,raw,low,south,30.5,4,11
2021-03-15,A,raw,low,south,30.5,5,12
2021-04-15,A,raw,low,south,30.5,6,13
2021-04-15,A,cut,low,south,30.5,7,99
"""


def test_a_panel_of_unequal_length_with_static_attributes(read):
    static = ["Grade=low,medium,high", "Region", "Depth"]
    dataset = read(PANEL, series="mine", where="kind=RAW", static=static)
    assert dataset.series == ("A", "B")
    assert_array_equal(dataset.history.prices, [[NAN, 11, 12, 13], [20, 21, NAN, 23]])
    assert dataset.static_names == ("Grade", "Region=north", "Region=south", "Depth")
    assert dataset.history.static.tolist() == [[0, 0, 1, 30.5], [2, 1, 0, 10]]
    assert_array_equal(dataset.history.covariates[:, :, 0], [[NAN, 4, 5, 6], [1, 2, 2, 3]])
    assert dataset.history.covariate_names == ("Orders",)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({}, "conflicting values on 2021-02-15, 2021-04-15.*differ in 'Mine'.*--series"),
        ({"series": "Mine"}, "of 'A' has conflicting.*differ in 'Kind' .'cut', 'raw'"),
        ({"where": "Kind=rough"}, "no row left has Kind=rough"),
        ({"where": "Kind"}, "COLUMN=VALUE"),
        ({"series": "Mine", "where": "Kind=raw", "static": "Orders"}, "changes within 'B'"),
        ({"series": "Mine", "where": "Kind=raw", "static": "Grade=low,top"}, "lacks 'high'"),
    ],
)
def test_invalid_panel_error_names_the_cause(read, flags, message):
    with pytest.raises(ValueError, match=message):
        read(PANEL, **flags)


def test_another_file_with_the_panels_ids_gives_each_series_its_own(read):
    rain = pd.DataFrame({"Date": ["2021-01", "2021-02"], "Mine": "B", "Rain": [7, 8]})
    flags = {"series": "Mine", "where": "Kind=raw", "covariates": "none", "lag": 0}
    covariates = read(PANEL, with_=[rain], **flags).history.covariates
    assert_array_equal(covariates[:, :2, 0], [[NAN, NAN], [7, 8]])


def test_a_wide_panel_shares_its_covariates(read):
    frame = make_counter_frame("Tin", "2021-01-01", 4, "MS").assign(
        Zinc=[NAN, 6, 7, 8], Oil=[4, 3, 2, 1]
    )
    dataset = read(frame, target=["Zinc", "Tin"])
    assert dataset.series == ("Zinc", "Tin")
    assert dataset.history.covariates.tolist() == [[[4], [3], [2], [1]]]


@pytest.mark.parametrize(("frequency", "latest"), [("MS", "2021-05-30"), ("BMS", "2021-05-02")])
def test_a_month_quoted_on_a_trading_day_sees_nothing_after_it(read, frequency, latest):
    daily = make_counter_frame("Other", "2020-01-01", 900, "D")
    dataset = read(make_counter_frame("Price", "2020-01-01", 24, frequency), with_=[daily])
    assert dataset.history.covariates[0, 16, 0] == daily.set_index("Date")["Other"][latest]


def test_a_series_that_stops_inside_a_period_loses_that_period(read):
    frame = make_counter_frame("A", "2021-01-01", 120, "D")
    frame["B"] = frame["A"].where(frame["Date"] <= "2021-03-02")
    prices = read(frame, target=["A", "B"], resample="monthly").history.prices
    assert_array_equal(prices, [[16, 45.5, 75, 105.5], [16, 45.5, NAN, NAN]])
