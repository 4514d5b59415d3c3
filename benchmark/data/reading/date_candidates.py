"""Candidate dates for the text of one cell. dates.py selects one field order per column."""

__lazy_modules__ = ["babel"]

import datetime
import re
import unicodedata
from calendar import monthrange
from functools import cache, lru_cache
from typing import NamedTuple

from babel import Locale

FIELD_ORDERS = ("dmy", "mdy", "ymd")
TIME_OF_DAY_PATTERN = (
    r"(?i)[ T,_]*(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]\.?m)?.*$"
)
UNIX_TIME_PATTERN = r"(1\d{9}|[3-9]\d{8})(\d{3})?"  # seconds or milliseconds, 1979-2033
_LANGUAGES = "en de fr es pt it nl sv da nb fi pl cs hu ro tr ru uk el id ms ar hi th"
_IGNORED_WORDS = frozenset("m d de del of st nd rd th er r г года 年 月 日 月份 년 월 일".split())  # noqa: RUF001, SIM905
_QUARTER_PATTERN = r"(?:q|qtr|quarter|t|第)\.? ?0?([1-4])(?:季度)?|([1-4]) ?(?:q|t|季度)"
_EXCEL_EPOCH = datetime.date(1899, 12, 30)

DateFields = tuple[int, int, int]  # year (under 100 if the century is not given), month, day
_INVALID_DATE: DateFields = (0, 0, 0)


class DateCandidates(NamedTuple):
    """The dates that a cell denotes under each of FIELD_ORDERS."""

    by_order: tuple[DateFields, DateFields, DateFields]
    precision: str = "day"
    is_bare_number: bool = False  # such as 2020, which may also be a price
    has_month_name: bool = False


@lru_cache(maxsize=1 << 14)
def parse_date_candidates(text: str, pattern: str | None = None) -> DateCandidates | None:
    """Return None unless `text` has a date's syntax. A candidate may be invalid (30 February)."""
    if len(text) > 60:
        return None
    if ":" in text:
        text = re.sub(TIME_OF_DAY_PATTERN, "", text)
    if pattern:
        return _parse_with_pattern(text, pattern)
    text = unicodedata.normalize("NFKC", text).casefold().strip("' ")
    text = re.sub(r"-feira|.曜日|.요일|(星期|周)[一二三四五六日天]", "", text)  # weekdays
    text = re.sub(r" ?\*+$|(?<=\d) ?\(?[pre]\)?$", "", text)  # provisional, revised, estimated
    if re.fullmatch(r"[-+]?\d+([.,]\d+)?(e[-+]?\d+)?", text):
        return _parse_bare_number(text)
    if re.search(r"[^\w\s.,/'()-]|^\d+([.,]\d{3})+([.,]\d+)?$", text):
        return None
    return (
        _parse_quarter(text)
        or _parse_named_period(text)
        or _parse_iso_week(text)
        or _parse_fields(text)
    )


def parse_column_candidates(texts: list[str], pattern: str | None) -> list[DateCandidates | None]:
    """Parse a column's distinct `texts`, resolving the forms that depend on the other cells."""
    candidates = [parse_date_candidates(text, pattern) for text in texts]
    dated = [text for text, candidate in zip(texts, candidates, strict=True) if candidate]
    if pattern or len(dated) < 2:
        return candidates
    if all(map(_parse_split_year, dated)):  # Otherwise 2008/09 is a month.
        return [parse_date_candidates(str(_parse_split_year(text) or "")) for text in texts]
    if all(re.fullmatch(r"\d{4}\.\d\d(e0)?", text) for text in dated):
        # A spreadsheet stores 2016.10 as a number, and saves it as 2016.1.
        return [parse_date_candidates(re.sub(r"\.1(e0)?$", ".10", text)) for text in texts]
    return candidates


def get_precision(text: str | None, pattern: str | None = None) -> str | None:
    """Return the precision of the date in `text`, or None if it is not a date."""
    candidates = parse_date_candidates(text, pattern) if text else None
    return candidates.precision if candidates else None


def _make_unambiguous(
    year: int, month: int, day: int, precision: str = "day", is_bare_number: bool = False
) -> DateCandidates:
    return DateCandidates(((year, month, day),) * 3, precision, is_bare_number)


def _parse_with_pattern(text: str, pattern: str) -> DateCandidates | None:
    date_pattern = re.split(r"[ T,_]*%[HI]:", pattern)[0]
    try:
        date = datetime.datetime.strptime(text, date_pattern)
    except (ValueError, re.error):
        # A workbook's date cells are converted to ISO text, whatever their display format.
        return parse_date_candidates(text) if re.fullmatch(r"\d{4}-\d\d-\d\d", text) else None
    return _make_unambiguous(
        date.year % 100 if "%y" in pattern else date.year, date.month, date.day
    )


def _parse_bare_number(text: str) -> DateCandidates | None:
    """Parse 2020, 202003, 2020.03, 20200331, 31032020, a spreadsheet serial or a Unix time."""
    if re.fullmatch(r"(1[5-9]|2[01])\d\d", text):
        return _make_unambiguous(int(text), 1, 1, "year", is_bare_number=True)
    if match := re.fullmatch(r"((?:1[89]|20)\d\d)\.?(0[1-9]|1[0-2])(e0)?", text):
        return _make_unambiguous(int(match[1]), int(match[2]), 1, "month", is_bare_number=True)
    if match := re.fullmatch(r"(0[1-9]|1[0-2])\.((?:19|20)\d\d)", text):
        return _make_unambiguous(int(match[2]), int(match[1]), 1, "month", is_bare_number=True)
    if match := re.fullmatch(r"([1-7]\d{4})([.,]\d+)?(e0)?", text):
        date = _EXCEL_EPOCH + datetime.timedelta(int(match[1]))
        return _make_unambiguous(date.year, date.month, date.day, is_bare_number=True)
    if re.fullmatch(r"\d{8}", text):
        first, second, year = int(text[:2]), int(text[2:4]), int(text[4:])
        by_order = (
            (year, second, first),
            (year, first, second),
            (int(text[:4]), int(text[4:6]), int(text[6:])),
        )
        dmy, mdy, ymd = (day if 1500 <= day[0] < 2200 else _INVALID_DATE for day in by_order)
        return DateCandidates((dmy, mdy, ymd), is_bare_number=True)
    if re.fullmatch(UNIX_TIME_PATTERN, text):
        seconds = int(text) // (1000 if len(text) > 10 else 1)
        date = datetime.datetime.fromtimestamp(seconds, datetime.UTC)
        return _make_unambiguous(date.year, date.month, date.day, is_bare_number=True)
    return None


def _parse_quarter(text: str) -> DateCandidates | None:
    year, separator = r"(\d{4}|\d\d)", r"[-/ '年]*"
    if match := re.fullmatch(f"{year}{separator}(?:{_QUARTER_PATTERN})", text):
        return _make_unambiguous(int(match[1]), 3 * int(match[2] or match[3]) - 2, 1, "quarter")
    if match := re.fullmatch(f"(?:{_QUARTER_PATTERN}){separator}{year}", text):
        return _make_unambiguous(int(match[3]), 3 * int(match[1] or match[2]) - 2, 1, "quarter")
    return None


def _parse_named_period(text: str) -> DateCandidates | None:
    """Parse 2020-S1, 2019/2020, the BLS's yearly 2020-M13, or a Chinese ten-day period."""
    year = r"(?P<year>(1[5-9]|2[01])\d\d)"
    for pattern in (f"{year}[-/ ]?[hs](?P<half>[12])", f"[hs](?P<half>[12])[-/ ]?{year}"):
        if match := re.fullmatch(pattern, text):
            return _make_unambiguous(int(match["year"]), 6 * int(match["half"]) - 5, 1, "half-year")
    if end_year := _parse_split_year(text, digit_count=4):
        return _make_unambiguous(end_year, 1, 1, "year")
    if match := re.fullmatch(f"{year}[- ]?m13", text):
        return _make_unambiguous(int(match["year"]), 1, 1, "year")
    if match := re.fullmatch(f"{year}年(?P<month>0?[1-9]|1[0-2])月(?P<part>[上中下])旬", text):
        year_and_month = int(match["year"]), int(match["month"])
        last_day = {"上": 10, "中": 20, "下": monthrange(*year_and_month)[1]}[match["part"]]
        return _make_unambiguous(*year_and_month, last_day)
    return None


def _parse_split_year(text: str, digit_count: int = 2) -> int | None:
    """Return the year in which a crop or fiscal year such as 2019/20 ends, or None."""
    match = re.fullmatch(rf"(\d{{4}})[-/](\d{{{digit_count}}})", text)
    if match and (int(match[1]) + 1) % 10**digit_count == int(match[2]):
        return int(match[1]) + 1
    return None


def _parse_iso_week(text: str) -> DateCandidates | None:
    if not (match := re.fullmatch(r"(\d{4})[- ]?w(\d\d?)", text)):
        return None
    try:
        date = datetime.date.fromisocalendar(int(match[1]), int(match[2]), 1)
    except ValueError:
        return _make_unambiguous(*_INVALID_DATE)
    return _make_unambiguous(date.year, date.month, date.day)


def _parse_fields(text: str) -> DateCandidates | None:
    """Parse two or three fields, of which the month may be a name."""
    numbers = re.findall(r"\d+", text)
    if not 1 <= len(numbers) <= 3 or any(len(number) not in (1, 2, 4) for number in numbers):
        return None
    words = [word for word in re.findall(r"[^\d\s.,/'()_-]+", text) if word not in _IGNORED_WORDS]
    if words:
        months, weekdays = _load_calendar_names("en")
        if not all(word in months or word in weekdays for word in words):
            months, weekdays = _load_calendar_names(_LANGUAGES)
        # Take the last match: `mar` also abbreviates Tuesday in Romance languages.
        month = next((months[word] for word in reversed(words) if word in months), None)
        if any(word not in months and word not in weekdays for word in words):
            return None
        if month:
            return _parse_with_month_name(month, numbers)
    return _parse_numeric_fields(numbers)


def _parse_with_month_name(month: int, numbers: list[str]) -> DateCandidates | None:
    if len(numbers) == 1:
        return _make_unambiguous(int(numbers[0]), month, 1, "month")._replace(has_month_name=True)
    if len(numbers) == 3:
        return None
    first, second = map(int, numbers)
    if len(numbers[0]) == 4 or len(numbers[1]) == 4:
        return _make_unambiguous(max(first, second), month, min(first, second))
    return DateCandidates(
        ((second, month, first), (second, month, first), (first, month, second)),
        has_month_name=True,
    )


def _parse_numeric_fields(numbers: list[str]) -> DateCandidates | None:
    lengths, values = [len(number) for number in numbers], [int(number) for number in numbers]
    if len(values) == 2 and lengths.count(4) == 1 and 1500 <= max(values) < 2200:
        return _make_unambiguous(max(values), min(values), 1, "month")
    if len(values) != 3 or lengths[1] == 4:
        return None
    first, second, third = values
    if lengths[0] == 4:
        return _make_unambiguous(first, second, third)
    return DateCandidates(
        (
            (third, second, first),
            (third, first, second),
            _INVALID_DATE if lengths[2] == 4 else (first, second, third),
        )
    )


@cache
def _load_calendar_names(languages: str) -> tuple[dict[str, int], frozenset[str]]:
    """Return month numbers by name or unambiguous abbreviation, and the weekday names."""

    def normalize_word(name: str) -> str:
        return unicodedata.normalize("NFKC", name).casefold().rstrip(".").removesuffix("-feira")

    months: dict[str, int] = {"mrz": 3}
    months_by_prefix: dict[str, set[int]] = {}
    weekdays = {"tues", "thur", "thurs"}
    for locale in map(Locale, languages.split()):
        for context in ("format", "stand-alone"):
            for width in ("wide", "abbreviated"):
                weekdays.update(map(normalize_word, locale.days[context][width].values()))
                for month, name in locale.months[context][width].items():
                    months.setdefault(normalize_word(name), month)
    for name, month in months.items():
        unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", name))
        for prefix in (name[:3], name[:4], unaccented, unaccented[:3]):
            months_by_prefix.setdefault(prefix, set()).add(month)
    unambiguous = {
        prefix: min(matches) for prefix, matches in months_by_prefix.items() if len(matches) == 1
    }
    return unambiguous | months, frozenset(weekdays)
