"""Layouts of publishers' exports, on generated values."""

import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest

from commodax.benchmark.data.limits import LIMITS

DAYS = pd.bdate_range("2022-01-03", periods=30)
MONTHS = pd.date_range("2019-01-01", periods=30, freq="MS")
VALUES = (100 + np.random.default_rng(0).normal(0, 2, 30).cumsum()).round(2)
MONTH_NAMES = list(MONTHS[:12].strftime("%b"))
CSV = pd.DataFrame({"Date": DAYS, "Price": VALUES}).to_csv(index=False)


def to_expected_prices(dates, values=VALUES):
    return dict(zip(dates.strftime("%Y-%m-%d"), values, strict=True))


def join_rows(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def write_workbook(path, **frames):
    with pd.ExcelWriter(path) as writer:
        for name, frame in frames.items():
            frame.to_excel(writer, sheet_name=name, index=False)
    return path


def make_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "contracts",
    [[f"M{n}" for n in range(1, 13)], MONTH_NAMES, [f"{name}-25" for name in MONTH_NAMES]],
)
@pytest.mark.parametrize(("dates", "pattern"), [(DAYS, "%Y-%m-%d"), (MONTHS, "%Y-%m")])
@pytest.mark.parametrize("unit_rows", [[], [["", *["($/t)"] * 12]]])
def test_futures_curve_has_a_column_per_contract(prices, contracts, dates, pattern, unit_rows):
    body = [
        [date, *(value + np.arange(12))]
        for date, value in zip(dates.strftime(pattern), VALUES, strict=True)
    ]
    text = join_rows([["Date", *contracts], *unit_rows, *body])
    assert prices(text, target=contracts[0]) == to_expected_prices(dates)
    with pytest.raises(ValueError, match="--target"):
        prices(text)


@pytest.mark.parametrize("months", [[f"M{n}" for n in range(1, 13)], MONTH_NAMES])
def test_year_rows_with_month_columns_are_stacked(prices, months):
    rows = [["Year", *months], [2019, *VALUES[:12]], [2020, *VALUES[12:24]]]
    assert prices(join_rows(rows)) == to_expected_prices(MONTHS[:24], VALUES[:24])
    rows[2][3] = "tbc"
    with pytest.raises(ValueError, match=r"'tbc' \(line 3,"):
        prices(join_rows(rows))


def make_mixed_period_table():
    """An IMF table: a row for each series and frequency, with years among the months."""
    periods = ["2019", *MONTHS[:12].strftime("%YM%m"), "2020", *MONTHS[12:24].strftime("%YM%m")]
    annual = [7, *[""] * 12, 8, *[""] * 12]
    return [
        ["Name", "Code", "Frequency", *periods],
        ["Ore", "ORE", "A", *annual],
        ["Ore", "ORE", "M", "", *VALUES[:12], "", *VALUES[12:24]],
        ["Tin", "TIN", "M", 5.5, *range(12), 17.5, *range(12, 24)],
    ]


@pytest.mark.parametrize("flags", [{"where": "Code=ORE"}, {"target": "Ore"}, {"where": "name=ore"}])
def test_wide_table_with_mixed_periods_gives_the_months(prices, flags):
    actual = prices(join_rows(make_mixed_period_table()), **flags)
    assert actual == to_expected_prices(MONTHS[:24], VALUES[:24])


def test_wide_table_is_filtered_and_grouped_by_its_label_columns(read, prices):
    text = join_rows(make_mixed_period_table())
    assert prices(text, where="Frequency=A") == {"2019-01-01": 7, "2020-01-01": 8}
    panel = read(text, series="Code")
    assert panel.series == ("ORE", "TIN")
    assert panel.history.prices.tolist() == [list(VALUES[:24]), list(range(24))]
    with pytest.raises(ValueError, match=r"Code=OR\. Did you mean 'ORE'"):
        read(text, where="Code=OR")
    with pytest.raises(ValueError, match=r"conflicting .*line 3 and line 4.* 'Code'"):
        read(text, where="Frequency=M")


def test_error_in_transposed_table_names_the_source_column(read):
    rows = make_mixed_period_table()
    rows[3][5] = "tbc"
    with pytest.raises(ValueError, match=r"'tbc' \(column 6, "):
        read(join_rows(rows), target="Tin")


def test_eurostat_tsv_has_joined_keys_and_status_flags(prices, monkeypatch):
    flags = [" ", " p", " bep", " d", " u"]
    cells = [f"{value}{flags[n % 5]}" for n, value in enumerate(VALUES[:29])]
    header = ["freq,unit,geo\\TIME_PERIOD", *MONTHS.strftime("%Y-%m ")]
    others = [[f"M,EUR,X{n}", *["1.5 "] * 30] for n in range(40)]
    text = join_rows([header, ["M,EUR,PT", *cells, ": c"], *others], "\t")
    expected = to_expected_prices(MONTHS[:29], VALUES[:29])
    assert prices(text, target="M,EUR,PT") == expected
    monkeypatch.setitem(LIMITS, "columns", 35)
    assert prices(text, where=["geo=PT", "unit=EUR"]) == expected
    with pytest.raises(ValueError, match="41 columns, past the limit of 35: select rows with"):
        prices(text, target="M,EUR,PT")


@pytest.mark.parametrize("pattern", ["{year}-S{half}", "{year}H{half}", "H{half} {year}"])
def test_half_years_are_dates(prices, pattern):
    periods = [pattern.format(year=year, half=half) for year in (2020, 2021) for half in (1, 2)]
    text = join_rows([("TIME_PERIOD", "OBS_VALUE"), *zip(periods, [1, 2, 3, 4], strict=True)])
    assert prices(text) == {"2020-01-01": 1, "2020-07-01": 2, "2021-01-01": 3, "2021-07-01": 4}


def test_central_bank_table_is_addressed_by_title_or_series_id(prices):
    """The RBA separates titles from ids by blank rows, and the ABS has a row of start dates."""
    header = [
        ["I2 PRICES", "", "", "", ""],
        ["Title", "Rural", "Base metals", "Bulk", "All items"],
        ["", "", "", "", ""],
        ["Series Start", *MONTHS[:4].strftime("%b-%Y")],
        ["Series ID", "GRA", "GRB", "GRC", "GRD"],
    ]
    body = [[date, 1, value, 3, 4] for date, value in zip(MONTHS.date, VALUES, strict=True)]
    text = join_rows(header + body)
    assert prices(text, target="Base metals") == to_expected_prices(MONTHS)
    assert prices(text, target="GRB") == to_expected_prices(MONTHS)
    with pytest.raises(ValueError, match="Did you mean 'Base metals'"):
        prices(text, target="metals")


def test_barchart_close_is_the_default_target(prices):
    body = [[date, 1, 2, value, "+0.5%"] for date, value in zip(DAYS.date, VALUES, strict=True)]
    rows = [["Time", "Open", "High", "Latest", "%Change"], *body[::-1], ['"Downloaded 02-14-2022"']]
    assert prices(join_rows(rows)) == to_expected_prices(DAYS)


def test_side_by_side_tables_with_numeric_dates_are_not_aligned_by_row(read):
    columns = [DAYS.strftime("%Y%m%d"), VALUES, MONTHS.strftime("%Y%m%d"), VALUES + 50]
    text = join_rows([("Date", "Ore", "Date", "Scrap"), *zip(*columns, strict=True)])
    dataset = read(text, target="Scrap", date="Date (2)", covariates="all")
    assert (dataset.history.dates == MONTHS).all()
    assert dataset.history.covariate_names == ()


@pytest.mark.parametrize(
    "header", ["\nDate,Volume", "Date,Volume", "\nShipments\nWeek ending,Tonnes", "\n,Volume"]
)
def test_second_table_is_rejected_at_its_header(read, header):
    text = f"{CSV}{header}\n2022-02-14,5000\n2022-02-15,5001\n"
    with pytest.raises(ValueError, match=f"line {32 + header.count(chr(10))} starts a second"):
        read(text, target="Price")


def test_appended_export_with_reordered_columns_is_rejected(read):
    with pytest.raises(ValueError, match="line 3 starts a second table"):
        read("Date,Price,Volume\n2022-01-03,5,900\nDate,Volume,Price\n2022-01-04,901,6\n")


@pytest.mark.parametrize("inserted", ["\nDATE,price", ",strike", "\nNote,new contract", "2022"])
def test_repeated_header_or_comment_is_not_a_second_table(prices, inserted):
    assert prices(f"{CSV}{inserted}\n2022-02-14,99\n")["2022-02-14"] == 99


def test_sheet_with_two_tables_is_not_skipped_for_another_sheet(read, tmp_path):
    first = pd.DataFrame({"Date": [*DAYS[:3], "Date", DAYS[4]], "Price": [1, 2, 3, "Volume", 9]})
    second = pd.DataFrame({"Date": DAYS, "Stocks": VALUES})
    with pytest.raises(ValueError, match="row 5 starts a second table"):
        read(write_workbook(tmp_path / "book.xlsx", Prices=first, Stocks=second))


def test_duplicate_column_name_requires_its_number(prices):
    text = join_rows([("Date", "Price", "Price"), *zip(DAYS.date, VALUES, -VALUES, strict=True)])
    with pytest.raises(ValueError, match=r"2 columns have the name 'Price'.* 'Price \(1\)', "):
        prices(text, target="Price")
    assert prices(text, target="Price (1)") == to_expected_prices(DAYS)
    assert prices(text, target="Price (2)") == to_expected_prices(DAYS, -VALUES)


@pytest.mark.parametrize(
    ("name", "query"),
    [
        ("Northport, TX Crude (Dollars per Barrel)", "Northport, TX Crude"),
        ("Ore (62% Fe) fines [USD/t]", "ore (62% fe) fines"),
        ("AUD/USD rate, daily", "AUD/USD rate"),
    ],
)
def test_trailing_unit_is_optional_in_a_name_with_punctuation(read, name, query):
    frame = pd.DataFrame({"Date": DAYS, "Northport, TX Gas ($)": 1.0, name: VALUES})
    assert read(frame, target=query).target == name


def test_misspelled_target_is_compared_with_every_data_sheet(read, tmp_path):
    contents = pd.DataFrame({"Sheet": "Data", "Count": 4, "From": DAYS[:3], "To": DAYS[3:6]})
    sheets = {name: pd.DataFrame({"Date": DAYS, name: VALUES}) for name in ("Gas", "Crude")}
    path = write_workbook(tmp_path / "book.xlsx", Contents=contents, **sheets)
    with pytest.raises(ValueError, match=r"no column 'Crud'\. Did you mean 'Crude'\?"):
        read(path, target="Crud")
    with pytest.raises(ValueError, match="in sheet 'Contents', the dates could be in 'From', 'To'"):
        read(path, target="Count")


@pytest.mark.parametrize(
    ("header", "encoding"),
    [("날짜,가격", "cp949"), ("Дата,Цена", "cp1251"), ("受渡日,価格", "cp932")],
)
def test_error_names_the_detected_encoding(read, header, encoding):
    content, target = CSV.replace("Date,Price", header).encode(encoding), header.split(",")[1]
    with pytest.raises(ValueError, match=r"decoded as (gb18030|windows-1252).* --encoding"):
        read(content, target=target)
    assert read(content, target=target, encoding=encoding).target == target
    with pytest.raises(ValueError, match=r"There are: '\w+', '\w+'$"):
        read(content, target="Zinc", encoding=encoding)


def test_nul_padding_does_not_split_a_series(read):
    text = "Date,Market,Price\n2022-01-03,North\0,1\n2022-01-04,North,2\0\n"
    assert read(text, series="Market").history.prices.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    "content", [gzip.compress(CSV.encode()), make_zip({"FUT.csv": CSV})], ids=["gzip", "zip"]
)
def test_compressed_file_is_read_or_named_as_damaged(prices, content):
    assert prices(content, name="download") == to_expected_prices(DAYS)
    for damaged in (content[:100], content[:60] + bytes(20) + content[80:]):
        with pytest.raises(ValueError, match=r"prices\.gz: it .*(damaged gzip|zip archive)"):
            prices(damaged, name="prices.gz")


def test_zip_archive_must_have_one_file_within_the_limit(read, monkeypatch):
    with pytest.raises(ValueError, match=r"'a\.csv', 'b\.csv': extract one"):
        read(make_zip({"a.csv": CSV, "b.csv": CSV}))
    monkeypatch.setitem(LIMITS, "bytes unpacked", 100)
    with pytest.raises(ValueError, match="bytes unpacked, past the limit"):
        read(make_zip({"a.csv": CSV}))


@pytest.mark.parametrize(
    "template",
    [
        "{}",
        "Prices from 01-Jan-2022, all markets<div>\n{}</div>",
        "<!DOCTYPE html>\n<html><table><tr><td>Home</td></tr></table><table><tr><td>{}</table>",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_web_page_saved_as_xls(prices, template, encoding):
    rows = (
        f"<tr><td>\n<span>{date:%d %b %Y}</span>\n<td>&nbsp;{value}<sup>1</sup>"
        for date, value in zip(DAYS, VALUES, strict=True)
    )
    table = f"<table><tr><th>Date<th>Clôture<br>(€/t){''.join(rows)}</table>"
    content = template.format(table).encode(encoding)
    assert prices(content, name="report.xls", target="Clôture") == to_expected_prices(DAYS)


def test_html_spans_keep_columns_aligned(read):
    table = """<table>
    <tr><th rowspan=2>Market<th rowspan=2>Date<th colspan=2>Tin<th colspan=2>Zinc
    <tr><th>Bid<th>Ask<th>Bid<th>Ask
    <tr><td rowspan=2>North<td>2022-01-03<td>1<td>2<td>3<td>4
    <tr><td>2022-01-04<td>5<td>6<td>7<td>8
    </table>"""
    assert read(table, target="Bid Zinc", series="Market").history.prices.tolist() == [[3, 7]]
    with pytest.raises(ValueError, match="--sheet"):
        read(table + table, target="Bid Zinc")
    assert read(table + table, target="Ask Tin", sheet=2).history.prices.tolist() == [[2, 6]]
    with pytest.raises(ValueError, match="columns, past the limit"):
        read(table.replace("colspan=2", "colspan=999999999"))


def test_markup_inside_a_csv_cell_is_not_a_web_page(prices):
    assert prices("Date,Price,Note\n2022-01-03,5,<table><tr>\n") == {"2022-01-03": 5}
    assert prices("<DATE>,<CLOSE>\n20220103,5\n") == {"2022-01-03": 5}
    assert prices("<DATE> <CLOSE>\n2022-01-03 5\n") == {"2022-01-03": 5}


def test_label_written_once_applies_to_its_group(read, prices):
    """The Shanghai Futures Exchange names a contract only on its first row."""
    rows = [
        ["" if index else contract, date, value + premium]
        for contract, premium in [("rb2205", 0), ("rb2210", 50)]
        for index, (date, value) in enumerate(zip(DAYS.date, VALUES, strict=True))
    ]
    text = join_rows([["Contract", "Date", "Settle"], *rows])
    assert prices(text, where="Contract=rb2210") == to_expected_prices(DAYS, VALUES + 50)
    assert read(text, series="Contract").history.prices[0].tolist() == list(VALUES)


def test_sparse_note_column_is_not_filled_down(prices):
    frame = pd.DataFrame({"Date": DAYS, "Price": VALUES, "Note": ["roll", "", ""] * 10})
    assert prices(frame, where="Note=roll") == to_expected_prices(DAYS[::3], VALUES[::3])


def test_year_written_once_applies_to_its_months(prices):
    years = [date.year if date.month == 1 else "" for date in MONTHS]
    rows = [("Year", "Month", "Price"), *zip(years, MONTHS.strftime("%b"), VALUES, strict=True)]
    assert prices(join_rows([*rows, ("", "Average", 100)])) == to_expected_prices(MONTHS)


@pytest.mark.parametrize("months", [MONTH_NAMES, [f"{n}月" for n in range(1, 13)]])
def test_month_rows_with_year_columns_are_stacked(prices, months):
    values = np.arange(48).reshape(4, 12)
    text = join_rows([("Month", 2017, 2018, 2019, 2020), *zip(months, *values, strict=True)])
    dates = pd.date_range("2017-01-01", periods=48, freq="MS")
    assert prices(text) == to_expected_prices(dates, values.ravel())


def test_ons_file_stacks_years_quarters_and_months(prices):
    periods = [2019, 2020, *MONTHS[::3].to_period("Q").strftime("%Y Q%q")]
    rows = [("Title", "PPI"), ("CDID", "AB1C"), *((period, 7) for period in periods)]
    rows += zip(MONTHS.strftime("%Y %b").str.upper(), VALUES, strict=True)
    assert prices(join_rows(rows)) == to_expected_prices(MONTHS)
    rows[20] = (rows[20][0], "tbc")
    with pytest.raises(ValueError, match=r"'tbc' \(line 21,"):
        prices(join_rows(rows))


def test_bls_yearly_average_is_not_a_month(prices):
    rows = [("WPU1", year, f"M{n:02}", n) for year in (2019, 2020) for n in range(1, 14)]
    actual = prices(join_rows([("series_id", "year", "period", "value"), *rows], "\t"))
    assert actual == to_expected_prices(MONTHS[:24], MONTHS[:24].month)


def test_two_truncated_months_are_errors_and_not_summary_rows(read):
    cells = list(pd.date_range("2010-01-01", periods=120, freq="MS").strftime("%Y-%m"))
    cells[3], cells[20] = "2010", "2011"
    with pytest.raises(ValueError, match=r"'2010' \(line 5"):
        read(join_rows([("Month", "Price"), *((cell, 1.5) for cell in cells)]))


def test_usgs_withheld_value_is_missing_and_estimate_is_dated(prices):
    rows = [("Year", "Unit value ($/t)"), (2018, 5), (2019, "W"), ("2020*", 6), ("2021e", 7)]
    assert prices(join_rows(rows)) == {"2018-01-01": 5, "2020-01-01": 6, "2021-01-01": 7}


@pytest.mark.parametrize("years", [range(2007, 2011), range(1995, 2020)])
@pytest.mark.parametrize("digit_count", [2, 4])
def test_crop_year_is_dated_in_the_year_that_it_ends(prices, years, digit_count):
    rows = [(f"{year - 1}/{str(year)[-digit_count:]}", year % 7) for year in years]
    expected = {f"{year}-01-01": year % 7 for year in years}
    assert prices(join_rows([("Marketing year", "Price"), *rows])) == expected


def test_chinese_ten_day_periods_are_dated_at_their_end(prices):
    rows = [(f"2020年{month}月{part}旬", 1.5) for month in range(1, 7) for part in "上中下"]
    dates = list(prices(join_rows([("时间", "价格"), *rows])))
    assert dates[3:7] == ["2020-02-10", "2020-02-20", "2020-02-29", "2020-03-10"]


def test_months_saved_as_decimal_numbers_keep_october(prices, tmp_path):
    frame = pd.DataFrame({"Month": MONTHS.strftime("%Y.%m").astype(float), "Price": VALUES})
    workbook = write_workbook(tmp_path / "book.xlsx", Prices=frame)
    wide = frame.T.to_csv(header=False)
    for content in (frame, frame.to_csv(index=False), wide, workbook):
        assert prices(content) == to_expected_prices(MONTHS)


@pytest.mark.parametrize("level", [1810, 69800])  # also years, and spreadsheet serials
@pytest.mark.parametrize("pattern", ["%Y-%m-%d", "%Y%m%d"])
def test_row_of_integer_prices_is_not_a_header_of_dates(prices, level, pattern):
    closes = level + np.arange(30)
    dates = DAYS.strftime(pattern)
    rows = [
        ("cu", date, *(close + np.array([-3, 9, -9, 0])))
        for date, close in zip(dates, closes, strict=True)
    ]
    expected = to_expected_prices(DAYS, closes)
    assert (
        prices(join_rows([("Symbol", "Date", "Open", "High", "Low", "Close"), *rows])) == expected
    )
    if "-" in pattern:
        assert prices(join_rows(rows), target="column 6") == expected


@pytest.mark.parametrize("flags", [{"target": "Ore"}, {"where": "Source=survey"}])
def test_wide_table_may_end_with_other_columns(prices, flags):
    header = ["Name", *MONTHS.strftime("%Y-%m"), "Average", "Source"]
    rows = [header, ["Ore", *VALUES, 99, "survey"], ["Tin", *range(30), 14, "customs"]]
    assert prices(join_rows(rows), **flags) == to_expected_prices(MONTHS)
