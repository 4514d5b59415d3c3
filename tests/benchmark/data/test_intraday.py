"""Files with several rows a day, against pandas' group means and last values."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

DAYS = pd.bdate_range("2022-01-03", periods=15)


def make_slots(name="Slot", labels=range(1, 13)):
    frame = pd.MultiIndex.from_product([DAYS, labels], names=["Date", name]).to_frame(index=False)
    return frame.assign(Price=np.random.default_rng(0).normal(50, 9, len(frame)).round(2))


def make_hourly(start, zone, step="h", day_count=5):
    end = pd.Timestamp(start) + pd.Timedelta(days=day_count)
    times = pd.date_range(start, end, freq=step, tz=zone, inclusive="left")
    return pd.Series(
        np.random.default_rng(0).normal(80, 9, len(times)).round(2), times, name="Price"
    )


@pytest.mark.parametrize(("period", "rule"), [("daily", "B"), ("weekly", "W-FRI")])
@pytest.mark.parametrize("how", ["mean", "last"])
@pytest.mark.parametrize(
    "frame",
    [
        make_slots(),
        make_slots("Hour", [f"H{hour}" for hour in range(1, 25)]),
        make_slots("Interval", [f"{hour:02}:00-{hour + 1:02}:00" for hour in range(24)]),
        make_slots().drop(columns="Slot"),
    ],
    ids=["numbers", "labels", "times", "unlabelled"],
)
def test_slots_resample_like_pandas_in_either_row_order(read, frame, period, rule, how):
    expected = frame.set_index("Date")["Price"].resample(rule).agg([how, "last"])
    for rows in (frame, frame[::-1]):
        history = read(rows.to_csv(index=False), resample=f"{period}:{how}").history
        assert (history.dates == expected.index).all()
        assert_allclose(history.prices[0], expected.iloc[:, 0])
        if how == "mean":
            assert_allclose(history.closes[0], expected.iloc[:, 1])


def test_last_slot_is_chosen_by_number_in_a_shuffled_file(read):
    frame = make_slots("Tranche")
    dataset = read(frame.sample(frac=1, random_state=0), resample="daily:last")
    assert_allclose(dataset.history.prices[0], frame.groupby("Date")["Price"].last())
    assert "by 'Tranche'" in dataset.notes[0]


@pytest.mark.parametrize(
    ("frame", "resample", "message"),
    [
        (make_slots(), None, "differ in 'Slot'.*--resample daily"),
        (make_slots("Market", ["North", "South"]), "daily", "differ in 'Market'.*--series"),
        (make_slots("Market", ["North", "South"]), "weekly", "differ in 'Market'.*--series"),
        (make_slots("Market", [1, 2, 3]), "weekly", "differ in 'Market'.*--series"),
        (make_slots("Period", ["M1", "M2"]), "daily", "differ in 'Period'"),
        (
            pd.concat([make_slots().assign(Zone="A"), make_slots().assign(Zone="B", Price=1.5)]),
            "daily",
            "differ in 'Zone'",
        ),
    ],
)
def test_different_series_are_never_averaged(read, frame, resample, message):
    with pytest.raises(ValueError, match=message):
        read(frame, resample=resample)


@pytest.mark.parametrize(
    ("start", "zone", "step"),
    [
        ("2023-10-27", "Europe/Berlin", "h"),
        ("2023-10-27", "Europe/London", "15min"),
        ("2023-11-03", "America/Chicago", "h"),
        ("2023-03-31", "Australia/Sydney", "30min"),
        ("2023-03-30", "America/Santiago", "h"),
        ("2023-03-24", "Europe/Berlin", "h"),
    ],
)
@pytest.mark.parametrize("has_offset", [True, False])
def test_clock_change_keeps_every_hour(read, start, zone, step, has_offset):
    prices = make_hourly(start, zone, step)
    expected = prices.groupby(prices.index.date).agg(["mean", "last"])
    text = (prices if has_offset else prices.tz_localize(None)).to_csv(index_label="Date")
    assert_allclose(read(text).history.prices[0], expected["last"])
    assert_allclose(read(text, resample="daily").history.prices[0], expected["mean"])


def test_repeated_hour_on_an_ordinary_day_is_a_conflict(read):
    prices = make_hourly("2023-06-01", None)
    with pytest.raises(ValueError, match="conflicting values on 2023-06-01"):
        read(pd.concat([prices, prices.iloc[[2]] + 1]).to_csv(index_label="Date"))


def test_overlapping_exports_count_each_hour_once(read):
    prices = make_hourly("2023-06-01", None)
    history = read(pd.concat([prices[:30], prices[20:]]).to_frame(), resample="daily").history
    assert_allclose(history.prices[0], prices.resample("D").mean())


@pytest.mark.parametrize(
    "frame",
    [make_slots(), make_slots().drop(columns="Slot"), make_hourly("2023-06-01", None).to_frame()],
)
def test_partial_last_day_is_left_out(read, frame):
    complete, partial = read(frame, resample="daily"), read(frame[:-3], resample="daily")
    assert_allclose(partial.history.prices, complete.history.prices[:, :-1])
    assert "left out as unfinished" in partial.notes[0]
