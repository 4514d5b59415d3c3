import numpy as np
import pandas as pd
import pytest

from commodax.benchmark.data import get_future_dates


def make_csv(dates):
    return "Date;Price\n" + "".join(f"{date};{n + 1}.5\n" for n, date in enumerate(dates))


@pytest.mark.parametrize(
    ("cells", "first", "last", "frequency"),
    [
        ("2020Q1|2020Q2|2020Q3", "2020-01-01", "2020-07-01", "quarterly"),
        ("Q3 2019|Q4 2019|Q1 2020", "2019-07-01", "2020-01-01", "quarterly"),
        ("4Q99|1Q00|2Q00", "1999-10-01", "2000-04-01", "quarterly"),
        ("2018|2019|2020", "2018-01-01", "2020-01-01", "yearly"),
        ("2020-W52|2020-W53|2021-W01", "2020-12-21", "2021-01-04", "weekly"),
        ("Nov-00|Dec-00|1-Jan|1-Feb", "2000-11-01", "2001-02-01", "monthly"),
        ("Nov-60|Dec-60|Jan-61", "1960-11-01", "1961-01-01", "monthly"),
        ("janv. 2020|févr. 2020|mars 2020", "2020-01-01", "2020-03-01", "monthly"),
        ("Mrz 20|Apr 20|Mai 20", "2020-03-01", "2020-05-01", "monthly"),
        ("March 1st, 2021|March 2nd, 2021|Sept. 3rd 2021", "2021-03-01", "2021-09-03", "daily"),
        ("1609459200|1609545600|1609632000", "2021-01-01", "2021-01-03", "daily"),
        ("44197.625|44198.625|44199.625", "2021-01-01", "2021-01-03", "daily"),
        ("2021-01-01|44198|2021/01/03", "2021-01-01", "2021-01-03", "daily"),
    ],
)
def test_date_formats(read, cells, first, last, frequency):
    dataset = read(make_csv(cells.split("|")))
    assert [str(date) for date in dataset.history.dates[[0, -1]]] == [first, last]
    assert dataset.frequency == frequency


@pytest.mark.parametrize("pattern", ["%d-%b-%y", "%y-%b-%d"])
def test_row_order_disambiguates_day_and_year(read, pattern):
    dates = pd.bdate_range("2021-03-01", periods=60)
    assert (read(make_csv(dates.strftime(pattern))).history.dates == dates).all()


def test_two_digit_years_may_span_most_of_a_century(read):
    dates = pd.date_range("1947-01-01", "2026-01-01", freq="MS")
    assert (read(make_csv(dates.strftime("%b-%y"))).history.dates == dates).all()


@pytest.mark.parametrize("pattern", ["%m/%d/%Y", "%d/%m/%Y"])
def test_monthly_dates_are_not_parsed_as_january_days(read, pattern):
    dates = pd.date_range("2021-11-01", periods=24, freq="MS")
    assert (read(make_csv(dates[::-1].strftime(pattern))).history.dates == dates).all()


def test_ambiguous_field_order_requires_date_format(prices):
    text = make_csv(f"{n:02}/01/2020" for n in range(1, 13))
    with pytest.raises(ValueError, match=r"line 3.*2020-01-02 \(--date-format dmy\) or 2020-02-01"):
        prices(text)
    assert max(prices(text, date_format="dmy")) == "2020-01-12"
    assert max(prices(text, date_format="MM/DD/YYYY")) == "2020-12-01"
    assert max(prices(text, date_format="%m/%d/%Y")) == "2020-12-01"


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("2021-02-27|2021-02-30|2021-03-01", "'2021-02-30' .line 3"),
        ("13/01/2021|14/01/2021|01/15/2021", "'01/15/2021' .line 4.*day first"),
        ("2021-01-04|soon|2021-01-06", "'soon' .line 3"),
        ("2021-01-04||2021-01-06", "line 3.*its row has a value"),
        ("2021-01-04|2021-01-05|2021-01-O6", "line 4"),
        ("2O21-01-04|2021-01-05|2021-01-06", "line 2"),
        ("Jan 2021|Feb 2021|Marhc 2021", "'Marhc 2021' .line 4"),
        ("2020-11|2020-12|2020|2021-01", "'2020' .line 4"),
        ("2-Jan|3-Jan|4-Jan|5-Jan", "no year"),
        ("2021-11-01|2021-12-01|13/01/2021|14/01/2021|2021-01-02", "swapped day and month"),
    ],
)
def test_invalid_date_error_names_the_cell(read, cells, message):
    with pytest.raises(ValueError, match=message):
        read(make_csv(cells.split("|")))


def test_prices_are_not_mistaken_for_dates(read):
    with pytest.raises(ValueError, match="no column of dates"):
        read("Gold,Silver\n1810,24\n1795,25\n1850,23\n1820,22\n")
    assert read("Gold,Day\n1810,2021-01-04\n1820,2021-01-05\n1830,2021-01-06").target == "Gold"


@pytest.mark.parametrize(
    ("text", "dates"),
    [
        ("Year,Month,Price\n2020,12,5\n2021,1,6\n", ["2020-12-01", "2021-01-01"]),
        ("Month,Year,Price\nDecember,2020,5\nJanuary,2021,6\n", ["2020-12-01", "2021-01-01"]),
        ("Year,Month,Day,Price\n2020,12,30,5\n2020,12,31,6\n", ["2020-12-30", "2020-12-31"]),
        ("Year,Quarter,Price\n2020,Q4,5\n2021,Q1,6\n", ["2020-10-01", "2021-01-01"]),
        ("Year,Date,Price\n2020,2020-12-30,5\n2020,2020-12-31,6\n", ["2020-12-30", "2020-12-31"]),
    ],
)
def test_a_date_may_be_split_over_columns(prices, text, dates):
    assert prices(text) == dict(zip(dates, [5, 6], strict=True))


def test_several_columns_of_dates(prices):
    rows = "2021-03-19,2021-01-04,5\n2021-06-18,2021-01-05,6\n"
    assert min(prices("Expiry,Trade date,Price\n" + rows)) == "2021-01-04"
    with pytest.raises(ValueError, match="'Expiry', 'Dealt': choose with --date"):
        prices("Expiry,Dealt,Price\n" + rows)
    assert min(prices("Expiry,Dealt,Price\n" + rows, date="dealt")) == "2021-01-04"


def test_a_time_zone_does_not_move_a_date(prices):
    index = pd.date_range("2021-01-04", periods=3, tz="Asia/Shanghai")
    frame = pd.DataFrame({"Price": [1.0, 2.0, 3.0]}, index)
    assert min(prices(frame)) == min(prices(frame.to_csv())) == "2021-01-04"


def test_conflicting_duplicates_are_named_and_equal_ones_are_not_an_error(prices):
    text = "Date,Price\n2021-01-04,1\n2021-01-05,2\n2021-01-06,3\n2021-01-05,{}\n"
    assert prices(text.format(2)) == prices(text.format("")) == prices(text.format("2.0"))
    with pytest.raises(
        ValueError, match=r"conflicting values on 2021-01-05 .see line 3 and line 5"
    ):
        prices(text.format(9))
    months = [*pd.date_range("2020-01-01", periods=12, freq="MS").date, "2020-12-17"]
    with pytest.raises(ValueError, match=r"monthly, but .* 2020-12-01, 2020-12-17"):
        prices(make_csv(months))
    assert prices(make_csv(months), resample="monthly:last")["2020-12-31"] == 13.5


def test_times_of_day_give_the_last_price_or_the_mean(read):
    text = make_csv(f"1/{day}/2021 {time}" for day in (13, 14) for time in ("1:00 PM", "11:00 AM"))
    assert read(text).history.prices.tolist() == [[1.5, 3.5]]
    assert "last is taken" in read(text).notes[0]
    mean = read(text, resample="daily:mean").history
    assert (mean.prices.tolist(), mean.closes.tolist()) == ([[2, 4]], [[1.5, 3.5]])


def test_holidays_are_not_steps(read):
    days = pd.bdate_range("2021-09-20", "2021-10-20")
    days = days[(days < "2021-10-01") | (days > "2021-10-07")]
    dataset = read(make_csv(days.date) + "2021-10-21;\n")
    assert (dataset.history.dates == days).all()
    assert not np.isnan(dataset.history.prices).any()
    assert get_future_dates(dataset, 3).astype(str).tolist()[1:] == ["2021-10-22", "2021-10-25"]


@pytest.mark.parametrize("stamp", ["MS", "ME", "BME", "BMS", "15th", "QE", "QS", "W-FRI", "YE"])
def test_missing_periods_are_steps_and_future_dates_follow_the_file_convention(read, stamp):
    dates = pd.date_range("2000-01-01", periods=50, freq=stamp.replace("15th", "MS"))
    dates += pd.Timedelta(days=14 * (stamp == "15th"))
    dataset = read(make_csv(dates[:40].delete(slice(9, 32)).date))
    assert (dataset.history.dates == dates[:40]).all()
    assert np.flatnonzero(np.isnan(dataset.history.prices)).tolist() == list(range(9, 32))
    assert (get_future_dates(dataset, 10) == dates[40:]).all()
    assert dataset.history.season == {"Q": 4, "W": 52, "Y": 1}.get(stamp[0], 12)


def test_three_week_spacing_is_refused_until_resampled(read):
    text = make_csv(pd.date_range("2021-01-01", periods=20, freq="21D").date)
    with pytest.raises(ValueError, match=r"21 days apart.*--resample"):
        read(text)
    assert read(text, resample="monthly").frequency == "monthly"


@pytest.mark.parametrize("stamp", ["MS", "ME"])
def test_since_and_until_take_whole_months_whatever_their_stamp(prices, stamp):
    text = make_csv(pd.date_range("2019-01-01", periods=36, freq=stamp).date)
    assert len(prices(text, since=2020, until="2020")) == 12
    assert len(prices(text, since="2020-02-15", until="2020-04-01")) == 3
    with pytest.raises(ValueError, match="--since takes a date"):
        prices(text, since="01/02/2020")
    with pytest.raises(ValueError, match="leave none of its dates, 2019-01"):
        prices(text, since="2030")
