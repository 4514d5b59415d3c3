"""Dates stored in UTC, and mistyped years."""

import numpy as np
import pandas as pd
import pytest

WRITERS = {
    "iso": lambda frame: frame.to_csv(index=False),
    "iso_z": lambda frame: frame.to_csv(index=False, date_format="%Y-%m-%dT%H:%M:%S.000Z"),
    "text": lambda frame: frame.to_csv(index=False, date_format="%d %b %Y %H:%M GMT"),
    "unix": lambda frame: frame.assign(Date=frame["Date"].dt.as_unit("s").astype(int)).to_csv(
        index=False
    ),
    "unix_ms": lambda frame: frame.assign(Date=frame["Date"].dt.as_unit("ms").astype(int)).to_csv(
        index=False
    ),
    "frame": lambda frame: frame,
    "arrow_frame": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
}


def make_frame(dates):
    return pd.DataFrame({"Date": dates, "Price": np.arange(len(dates)) + 0.5})


def make_utc_frame(dates, zone, hour=0):
    return make_frame((dates + pd.Timedelta(hours=hour)).tz_localize(zone).tz_convert("UTC"))


def get_dates(dataset):
    return dataset.history.dates.tolist()


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize(
    ("zone", "frequency"),
    [
        ("Europe/London", "B"),
        ("Europe/London", "MS"),
        ("Europe/Berlin", "B"),
        ("Europe/Berlin", "ME"),
        ("Asia/Kolkata", "B"),
        ("Australia/Sydney", "W-MON"),
        ("America/New_York", "D"),
        ("UTC", "D"),
    ],
)
def test_local_midnights_in_utc_keep_their_dates(read, writer, zone, frequency):
    dates = pd.date_range("2023-02-01", periods=60, freq=frequency)
    assert get_dates(read(WRITERS[writer](make_utc_frame(dates, zone)))) == list(dates.date)


def test_london_midnights_are_recognized_without_an_offset(read):
    dates = pd.bdate_range("2023-02-01", periods=80)
    text = make_utc_frame(dates, "Europe/London").to_csv(date_format="%Y-%m-%d %H:%M")
    assert get_dates(read(text)) == list(dates.date)


@pytest.mark.parametrize(
    ("zone", "hour", "frequency"),
    [("America/New_York", 17, "B"), ("Europe/London", 16, "MS"), ("UTC", 12, "D")],
)
def test_closing_times_in_utc_are_not_shifted(read, zone, hour, frequency):
    dates = pd.date_range("2023-02-01", periods=60, freq=frequency)
    assert get_dates(read(make_utc_frame(dates, zone, hour).to_csv())) == list(dates.date)


@pytest.mark.parametrize("writer", ["iso", "text", "unix", "frame"])
@pytest.mark.parametrize(
    ("zone", "hour", "frequency"),
    [("Asia/Shanghai", 0, "MS"), ("Europe/Berlin", 0, "D"), ("America/New_York", 19, "B")],
)
def test_ambiguous_utc_times_require_a_time_zone(read, writer, zone, hour, frequency):
    dates = pd.date_range("2023-02-01", periods=60, freq=frequency)
    content = WRITERS[writer](make_utc_frame(dates, zone, hour))
    with pytest.raises(ValueError, match=r"midnights in another time zone.* --time-zone"):
        read(content)
    assert get_dates(read(content, time_zone=zone)) == list(dates.date)


@pytest.mark.parametrize("pattern", [None, "%d %b %Y %H:%M %z"])
def test_time_zone_converts_from_the_stated_offset(read, pattern):
    frame = make_frame(pd.date_range("2023-02-01 20:00", periods=3, tz="America/New_York"))
    text = frame.to_csv(date_format=pattern)
    assert str(get_dates(read(text))[0]) == "2023-02-01"
    assert str(get_dates(read(text, time_zone="UTC"))[0]) == "2023-02-02"
    with pytest.raises(ValueError, match=r"--time-zone takes .* not 'London'"):
        read(text, time_zone="London")
    with pytest.raises(ValueError, match="no time of day"):
        read(frame.to_csv(date_format="%Y-%m-%d"), time_zone="America/Chicago")


def test_intraday_unix_times_give_each_days_last_price(read):
    times = pd.date_range("2023-02-01", periods=48, freq="h", tz="UTC")
    assert read(WRITERS["unix"](make_frame(times))).history.prices.tolist() == [[23.5, 47.5]]


@pytest.mark.parametrize("year", ["0220", "2202", "2002", "2091"])
@pytest.mark.parametrize("pattern", ["%Y-%m-%d", "%d %b %Y"])
@pytest.mark.parametrize(("frequency", "step"), [("MS", 1), ("B", -1)])
def test_mistyped_year_is_rejected_at_its_line(read, year, pattern, frequency, step):
    dates = pd.date_range("2020-12-01", periods=40, freq=frequency)[::step]
    cells = list(dates.strftime(pattern))
    cells[14] = cells[14].replace(str(dates[14].year), year)
    with pytest.raises(ValueError, match=r"\(line 16, column 'Date'\) .* correct its year"):
        read(make_frame(cells).to_csv(index=False))


@pytest.mark.parametrize(
    ("index", "typo", "expected"),
    [
        (0, "2021-12-01", "2020-12-01"),
        (23, "2020-01-01", "2021-01-01"),
        (39, "2012-01-25", "2021-01-25"),
    ],
)
def test_out_of_order_year_error_suggests_the_date(read, index, typo, expected):
    cells = list(pd.bdate_range("2020-12-01", periods=40).strftime("%Y-%m-%d"))
    assert cells[index] == expected
    cells[index] = typo
    with pytest.raises(ValueError, match=f"line {index + 2}.* where {expected} would fit"):
        read(make_frame(cells).to_csv(index=False))


def test_long_gaps_shuffled_rows_and_unbalanced_panels_are_not_typos(read):
    years = [*range(1700, 1730), *range(1900, 1930)]
    assert len(read(make_frame(years).to_csv(index=False)).frame()) == 60
    months = pd.date_range("2000-01-01", periods=120, freq="MS")
    assert len(read(make_frame(months.delete(slice(1, 100)))).frame()) == 21
    for seed in range(40):
        rng = np.random.default_rng(seed)
        assert len(read(make_frame(months).sample(frac=1, random_state=seed)).frame()) == 120
        spans = zip(rng.integers(100, size=8), rng.integers(2, 20, size=8), strict=True)
        parts = [make_frame(months[a : a + n]).assign(Id=f"s{i}") for i, (a, n) in enumerate(spans)]
        assert len(read(pd.concat(parts), series="Id").series) == 8
