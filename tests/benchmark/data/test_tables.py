"""Headers, numbers, workbooks, and input that must be refused."""

import datetime
import zipfile

import openpyxl
import pandas as pd
import pytest

from commodax.benchmark.data.limits import LIMITS
from commodax.optimizers.errors import DataError


def make_csv(*cells, separator=";"):
    rows = (f"2021-01-{n + 11}{separator}{cell}" for n, cell in enumerate(cells))
    return "\n".join([f"Date{separator}Price", *rows])


def write_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.active.sheet_state = "hidden"
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "Old" else "visible"
        for row in rows:
            sheet.append(row)
    book.active = len(sheets)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234", "1.234,5"], [1234, 1234.5]),
        (["1,234", "0,987"], [1.234, 0.987]),
        (["987", "995", "1,002"], [987, 995, 1002]),
        (["987", "995", "1.002"], [987, 995, 1002]),
        (["1,23,456.5", "99"], [123456.5, 99]),
        (["0.01K", "2.5M", "1.5B"], [10, 2.5e6, 1.5e9]),
        (["-$37.63", "$-1.5", "(2.5)", "3.5-"], [-37.63, -1.5, -2.5, -3.5]),
        (["12.5*", "13.5 (p)", "14.5r", "+.5"], [12.5, 13.5, 14.5, 0.5]),
        (["R$ 1.234,50", "R$ 5,00"], [1234.5, 5]),
        (["EUR 12,5", "EUR 13"], [12.5, 13]),
    ],
)
def test_number_formats(prices, cells, values):
    assert list(prices(make_csv(*cells)).values()) == values


@pytest.mark.parametrize("cell", ["1,234", "1.234"])
def test_ambiguous_decimal_mark_requires_flag_or_other_column(prices, cell):
    with pytest.raises(ValueError, match=r"line 2.*--decimal"):
        prices(make_csv(cell, cell))
    assert prices(make_csv(cell), decimal=cell[1]) == {"2021-01-11": 1.234}
    other = ".,".replace(cell[1], "")
    assert prices(f"Date;Price;Change\n2021-01-11;{cell};0{other}5%") == {"2021-01-11": 1234}


def test_one_unambiguous_cell_determines_decimal_mark(prices):
    dates = pd.date_range("2000-01-01", periods=3000).strftime("%Y-%m-%d")
    rows = [f"{date};{'1234,567' if n == 1501 else '1,234'}" for n, date in enumerate(dates)]
    assert prices("\n".join(["Date;Price", *rows]))["2000-01-01"] == 1.234


@pytest.mark.parametrize("bad", ["about 12", "1,5", "12.5.1", "inf", "1e999", "12-14", "€12", "1O"])
def test_invalid_number_error_names_the_cell(read, bad):
    with pytest.raises(ValueError, match=r"line 4, column 'Price'. is not a number"):
        read(make_csv("$1.5", "$2.5", bad, "$3.5"))


def test_an_unquoted_separator_is_refused_not_split(read):
    with pytest.raises(ValueError, match="line 3 has more fields"):
        read(make_csv("999.5", "1,001.5", "998.5", separator=","))
    with pytest.raises(ValueError, match="line 2 has more fields"):
        read(make_csv("12,5", "13,5", separator=","))


def test_unclosed_quote_is_rejected(read):
    text = 'Date,Price,Note\n2021-01-11,1,a\n2021-01-12,2,"b\n2021-01-13,3,c\n2021-01-14,4,d\n'
    with pytest.raises(ValueError, match="line 3 opens a quote"):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "Price,Close,Open\nTicker,GC=F,GC=F\nDate,,\n2021-01-11,5,1\n2021-01-12,6,2\n",
        "Back,Data 1\nSourcekey,RWTC\nDate,Close\n2021-01-11,5\n2021-01-12,6\n",
        "sep=;\nDate;Close;Open\n;USD;EUR\n2021-01-11;5\n\n2021-01-12;6;2;\nTotal;11;2\n",
        "Date,Close\n2021-01-11,5\nDate,Close\n2021-01-12,6\n",
        'Date, Close\n"Jan 11, 2021", "5"\n"Jan 12, 2021", "6"\n',
        "Date        Close\n2021-01-11      5\n2021-01-12      6\n",
        "| Date | Close |\n|---|--:|\n| 2021-01-11 | 5 |\n| 2021-01-12 | 6 |\n",
        ",Date,Close\n0,2021-01-11,5\n1,2021-01-12,6\n",
        "Name,Unit,2021-01-07,2021-01-08,2021-01-11,2021-01-12\nClose,t,,,5,6\nOpen,t,1,2,3,4\n",
    ],
)
def test_table_is_located_among_titles_and_footers(read, prices, text):
    assert read(text).target == "Close"
    assert prices(text) == {"2021-01-11": 5, "2021-01-12": 6}


def test_a_file_without_a_header_keeps_its_first_row(prices):
    assert prices("2021-01-11,5\n2021-01-12,6\n") == {"2021-01-11": 5, "2021-01-12": 6}


def test_total_row_is_excluded_with_a_note(read):
    assert "'Total 11'" in read(make_csv(5, 6) + "\nTotal;11").notes[0]


def test_group_header_disambiguates_duplicate_names(read):
    text = "Date,Gold,,Tin,\n,Open,Close,Open,Close\n2021-01-11,1,2,3,4\n2021-01-12,5,6,7,8\n"
    assert read(text, target="close tin").history.prices.tolist() == [[4, 8]]
    with pytest.raises(ValueError, match="could be the column 'Close Gold', 'Close Tin'"):
        read(text, target="Close")


@pytest.mark.parametrize(
    ("name", "encoding"), [("收盘价", "gbk"), ("Clôture", "cp1252"), ("Цена", "utf-16")]
)
def test_names_in_other_scripts(read, name, encoding):
    assert read(make_csv(5, 6).replace("Price", name).encode(encoding)).target == name


def test_late_non_ascii_character_is_decoded(read):
    rows = [f"2021-01-11,Market {n},{n}.5" for n in range(10_000)] + ["2021-01-11,Évora,1"]
    assert read("\n".join(["Date,Market,Price", *rows]), series="Market").series[-1] == "Évora"


def test_an_unclear_target_lists_the_candidates(read):
    text = "Date,Tin ($/t),Zinc,Note\n2021-01-11,1,2,a\n2021-01-12,3,4,b\n"
    with pytest.raises(ValueError, match=r"--target among 'Tin \(\$/t\)', 'Zinc'$"):
        read(text)
    with pytest.raises(ValueError, match=r"no column 'Zink'. Did you mean 'Zinc'"):
        read(text, target="Zink")
    assert read(text, target="TIN").target == "Tin ($/t)"


def test_an_empty_price_column_is_not_replaced_by_another(read):
    with pytest.raises(ValueError, match="'Price' has no price"):
        read("Date,Price,Volume\n2021-01-11,,5\n2021-01-12,,6\n")


def test_a_workbooks_first_visible_table_with_the_target_is_read(prices, tmp_path):
    path = write_workbook(
        tmp_path / "book.xlsx",
        Old=[["Date", "Tin"], ["2020M01", 0]],
        About=[["Prices of metals"], ["Updated", datetime.date(2021, 3, 4)]],
        Zinc=[["Date", "Zinc"], ["2020M01", 9], ["2020M02", 8]],
        Tin=[["Title"], [], [None, "Tin"], [None, "($/t)"], ["2020M01", 1.234], ["2020M02", "1,5"]],
    )
    assert prices(path, target="Tin") == {"2020-01-01": 1.234, "2020-02-01": 1.5}
    assert prices(path) == {"2020-01-01": 9, "2020-02-01": 8}
    assert prices(path, sheet="old") == {"2020-01-01": 0}
    with pytest.raises(ValueError, match="no sheet 'Lead'"):
        prices(path, sheet="Lead")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"Date,Price\n", "no column of dates"),
        (b"<html><body>Sign in</body></html>", "web page or XML, with no HTML table"),
        (bytes(range(256)) * 9, "not text|no column of dates|not a table"),
        (b"PK\x03\x04 cut short", "cannot be opened as a workbook"),
        (b"\xd0\xcf\x11\xe0 cut short", "cannot be opened as a workbook"),
        (b"PAR1 cut short", "damaged Parquet"),
    ],
)
def test_non_tabular_content_is_rejected(read, content, message):
    with pytest.raises(ValueError, match=f"prices.csv: .*({message})"):
        read(content)


@pytest.mark.parametrize("unit", ["bytes", "rows", "columns", "cells"])
def test_text_past_a_limit_is_refused(read, monkeypatch, unit):
    monkeypatch.setitem(LIMITS, unit, 1)
    with pytest.raises(ValueError, match=f"{unit}, past the limit of 1"):
        read(make_csv(1, 2, 3))


def test_a_workbook_that_unpacks_too_large_is_refused_unopened(read, monkeypatch, tmp_path):
    monkeypatch.setitem(LIMITS, "bytes unpacked", 100_000)
    with zipfile.ZipFile(tmp_path / "large.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 100_001)
    with pytest.raises(ValueError, match="bytes unpacked, past the limit"):
        read(tmp_path / "large.xlsx")


def test_oversized_sheet_dimension_is_rejected_before_loading(read, tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "Date", 1
    book.save(tmp_path / "corner.xlsx")
    with pytest.raises(ValueError, match="17,179,869,184 cells"):
        read(tmp_path / "corner.xlsx")


@pytest.mark.parametrize("second", ["Date", "Its date", ""])
def test_tables_side_by_side_are_not_read_against_each_others_dates(read, prices, second):
    days, months = (pd.date_range("2021-01-01", periods=12, freq=f).date for f in ("D", "MS"))
    rows = [f"{days[n]},{n},{f'{months[n]},{50 + n}' if n < 5 else ','}" for n in range(12)]
    text = "\n".join([f"Date,A,{second},B", *rows])
    with pytest.raises(ValueError, match="--date"):
        read(text, target="B")
    assert read(text, target="A").history.covariate_names == ()
    own = {"Date": "Date (2)", "": "column 3"}.get(second, second)
    assert prices(text, target="B", date=own)["2021-05-01"] == 54


def test_magnitude_identifies_thousands_separator_in_comma_delimited_file(prices):
    assert list(prices(make_csv("987", "1.002", "999", separator=",")).values()) == [987, 1002, 999]


def test_sheets_with_equal_columns_require_sheet_flag(read, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "years.xlsx") as book:
        for year in ("2020", "2021"):
            frame = pd.DataFrame({"Date": pd.date_range(year, periods=5), "Price": range(5)})
            frame.to_excel(book, sheet_name=year, index=False)
    with pytest.raises(ValueError, match=r"'2020', '2021' .* --sheet"):
        read(path)
    assert str(read(path, sheet="2021").history.dates[0]) == "2021-01-01"


@pytest.mark.parametrize(
    "cells",
    [("110'025", "110'317", "109'160"), ("445'2", "446'6", "447'0"), ("110'02", "111", "110'31")],
)
def test_futures_ticks_are_rejected_as_ambiguous(read, cells):
    rows = "".join(f"2024-01-0{day},{cell}\n" for day, cell in enumerate(cells, 2))
    with pytest.raises(DataError, match=r"line 2.*futures quote in ticks.*--decimal"):
        read("Date,Price\n" + rows)


@pytest.mark.parametrize(("last", "flags"), [(850, {}), (125, {"decimal": "."})])
def test_apostrophe_separates_thousands_if_stated_or_no_tick(prices, last, flags):
    content = f"Date,Price\n2024-01-02,110'025\n2024-01-03,110'{last}\n"
    assert list(prices(content, **flags).values()) == [110_025, 110_000 + last]


def test_mistyped_last_price_is_not_taken_for_a_footnote(read):
    with pytest.raises(DataError, match=r"'8o\.5' \(line 4"):
        read("Date,Price\n2024-01,80\n2024-02,81\n2024-03,8o.5\n")
