"""Property tests: a series written in a random format is parsed exactly, or rejected."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from babel.dates import format_date

DAY_FORMATS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y"),
    *("%d/%m/%y", "%m/%d/%y", "%y-%m-%d", "%b %d, %Y", "%d %B %Y", "%d-%b-%y", "%d%b%Y"),
    *("%A, %B %d, %Y", "%Y-%m-%d 15:00", "%Y-%m-%dT16:30:00-05:00", "%Y年%m月%d日"),
    *("%m/%d/%Y 4:00:00 PM", "%d.%m.%Y, 17:30", "%d%m%Y", "%Y-%m-%dT00:00:00.000Z"),
]
MONTH_FORMATS = ["%YM%m", "%Y-%m", "%m/%Y", "%b-%y", "%B %Y", "%Y%m", "%Y年%m月", "%Y %b", "%m.%Y"]
LOCALES = ["de", "fr", "es", "pt", "it", "nl", "pl", "ru", "tr", "sv", "ko", "ja", "en_GB"]
NUMBERS = [
    lambda x: f"{x:.2f}",
    lambda x: f"{x:,.2f}",
    lambda x: f"{x:.2f}".replace(".", ","),
    lambda x: f"{x:,.2f}".translate(str.maketrans(".,", ",.")),
    lambda x: f"{x:,.2f}".translate(str.maketrans(".,", ", ")),
    lambda x: f"{x:,.2f} €".translate(str.maketrans(".,", ",\u202f")),
    lambda x: f"{x:,.2f}".replace(",", "'"),
    lambda x: f"${x:,.2f}" if x >= 0 else f"(${-x:,.2f})",
    lambda x: f"{x:.2f} USD/t".replace("-", "\u2212"),
    lambda x: f"{x:.2f}%",
    lambda x: f"{x:.8E}",
]
MISSING = ["", ".", "..", "-", "NA", "n/a", "#N/A", "null", "…", "NaN"]


def choose_option(rng, options):
    return options[rng.integers(len(options))]


def format_dates(rng, dates, monthly):
    kind = rng.integers(10)
    if kind == 0:
        return [str(n) for n in (dates - pd.Timestamp("1899-12-30")).days]
    if kind < 3:
        style, locale = choose_option(rng, ["medium", "long", "full"]), choose_option(rng, LOCALES)
        return [format_date(date, style, locale) for date in dates]
    return list(
        dates.strftime(choose_option(rng, MONTH_FORMATS if monthly and kind < 7 else DAY_FORMATS))
    )


def generate_file(rng, dates, values, monthly):
    number, missing = choose_option(rng, NUMBERS), choose_option(rng, MISSING)
    cells = [missing if np.isnan(value) else number(value) for value in values]
    rows = [[*row, "spot"] for row in zip(format_dates(rng, dates, monthly), cells, strict=True)]
    rows = rows[:: choose_option(rng, [1, -1])]
    header = [
        [
            choose_option(rng, ["Date", "DATE", "日期"]),
            choose_option(rng, ["Price", "price ", "Kurs"]),
            "Kind",
        ]
    ]
    header += choose_option(rng, [[], [["", "($/t)", ""]], [["#date", "#value", "#kind"]]])
    order = rng.permutation(3)
    table = [[row[n] for n in order] for row in header + rows]
    table.insert(int(rng.integers(3, len(table))), choose_option(rng, [[], ["", "", ""]]))
    above = choose_option(
        rng, [[], [["Copper prices"], []], [["Exported", "2024-05-06"], ["Unit", "t"], []]]
    )
    below = choose_option(rng, [[], [[], ["Source: our own survey, 2024"]], [["* provisional"]]])
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=choose_option(rng, ",;\t|"),
        lineterminator=choose_option(rng, ["\n", "\r\n"]),
        quoting=choose_option(rng, [csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ).writerows(above + table + below)
    return text.getvalue().encode(choose_option(rng, ["utf-8", "utf-8-sig", "utf-16"]))


def generate_series(rng, length):
    monthly = rng.random() < 0.5
    start = pd.Timestamp("1985-01-01") + pd.Timedelta(days=int(rng.integers(13000)))
    frequency = "MS" if monthly else choose_option(rng, ["B", "D", "W-FRI"])
    dates = pd.date_range(start, periods=length, freq=frequency)
    values = (choose_option(rng, [0, 50, 1000, 2e6]) + rng.normal(0, 30, length)).round(2)
    values[rng.integers(length, size=length // 20)] = np.nan
    return dates, values, monthly


def to_expected_prices(dates, values):
    return pd.Series(values, dates.strftime("%Y-%m-%d")).dropna().to_dict()


@pytest.mark.parametrize("batch", range(4))
def test_series_round_trips_in_random_formats(prices, batch):
    for seed in range(100 * batch, 100 * batch + 100):
        rng = np.random.default_rng(seed)
        dates, values, monthly = generate_series(rng, int(rng.integers(50, 90)))
        try:
            assert prices(generate_file(rng, dates, values, monthly)) == to_expected_prices(
                dates, values
            ), seed
        except ValueError as error:
            # Only 01/01/01-style months can be days of one month in another order as well.
            assert "(--date-format ymd)" in str(error), seed  # noqa: PT017
            assert monthly, seed


def test_short_series_round_trips_or_requires_date_format(prices):
    rejected_count = 0
    for seed in range(1000, 1300):
        rng = np.random.default_rng(seed)
        dates, values, monthly = generate_series(rng, int(rng.integers(3, 14)))
        try:
            assert prices(generate_file(rng, dates, values, monthly)) == to_expected_prices(
                dates, values
            ), seed
        except ValueError as error:
            assert "--date-format" in str(error), seed  # noqa: PT017
            rejected_count += 1
    assert 0 < rejected_count < 75


def test_the_digest_depends_on_the_values_alone(read, tmp_path):
    frame = pd.DataFrame(
        {"Date": pd.bdate_range("2021-03-01", periods=30), "Price": np.arange(30) * 100.25}
    ).assign(Freight=np.arange(30) / 8)
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    frame.to_parquet(tmp_path / "b.parquet")
    frame.to_csv(tmp_path / "c.csv.gz")
    german = frame[::-1].to_csv(sep=";", decimal=",", date_format="%d.%m.%Y", index=False)
    sources = [frame, frame.set_index("Date"), frame.astype(str), frame.astype(object), german]
    sources += [tmp_path / name for name in ("a.xlsx", "b.parquet", "c.csv.gz")]
    assert len({read(source).digest for source in sources}) == 1
    frame.loc[3, "Freight"] += 1e-9
    assert read(frame).digest != read(german).digest
