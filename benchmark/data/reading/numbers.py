"""Parsing of a numeric column: decimal marks, thousands separators, units and missing values."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from commodax.benchmark.data.reading.grid import (
    contains_any_byte,
    factorize_text,
    replace_blanks_with_null,
)

_MISSING_PATTERN = re.compile(
    r"[-\u2013\u2014.:?*_/x\s]*|#.*|n[./]? ?[ad]\.?|na[nt]|<na>|null|none|nil|missing|k\. ?a\."
    r"|no data|not available|closed|holiday|w|\((d|s|x|na)\)|\\n",
    re.IGNORECASE,
)
_CURRENCY_PATTERN = r"[A-Z]{0,3}[$£¥¢\u20a0-\u20bf]|[A-Z]{3} |USD|EUR|Rs\.?|Rp\.?|kr\.?|KSh|RM"
_CELL_PATTERN = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>(?:{_CURRENCY_PATTERN})?) ?(?P<late_sign>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?(?:\.(?!\S))?(?:[eE][-+]?\d+)?)"
    r"(?P<scale>[kKMB]$|[万亿])?(?P<minus>-$)? ?(?P<after>(?:[^\d\s.,:+-][^\d]{0,15}[23]?)?)"
)
_EXPONENT_BY_SUFFIX = {"k": 3, "K": 3, "M": 6, "B": 9, "万": 4, "亿": 8}
_FOOTNOTE_PATTERN = re.compile(r" ?(\*+|[¹²³†]+$|\([pre]\)|(?<=\d) ?[pre]$)", re.IGNORECASE)
_FLOAT_PATTERN = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_GROUPED_PATTERN_BY_MARK = {
    mark: rf"[-+]?(\d+|[1-9]\d{{0,2}}([{other}' ]\d\d)*([{other}' ]\d{{3}})+)([{mark}]\d+)?"
    for mark, other in (".,", ",.")
}
# Futures ticks: eighths (445'2), 32nds (110'02), or 32nds and their eighths (110'025).
_TICK_PATTERN = re.compile(r"\d+'(\d\d?|([0-2]\d|3[01])[0-35-8])")
_SAMPLE_SIZE = 64


class NumberParts(NamedTuple):
    """The components of a numeric cell, independent of the decimal mark."""

    digits: str
    negative: bool
    exponent: int  # 3 for 1.2K
    unit: str


@lru_cache(maxsize=1 << 14)
def parse_number_parts(text: str) -> NumberParts | None:
    """Split a cell into its components, or return None if it is not a number."""
    text = unicodedata.normalize("NFKC", _FOOTNOTE_PATTERN.sub("", text))
    text = re.sub("[\u2212\u2013]", "-", text).replace("\u2019", "'").strip("' ")
    bracketed = text.startswith("(") and text.endswith(")")
    if not (cell := _CELL_PATTERN.fullmatch(text[1:-1] if bracketed else text)):
        return None
    is_decimal = any(_parse_digits(cell["digits"], mark) is not None for mark in ".,")
    if not is_decimal and not _TICK_PATTERN.fullmatch(cell["digits"]):
        return None
    negative = bracketed or "-" in (cell["sign"], cell["late_sign"], cell["minus"])
    unit = cell["before"].strip() + cell["after"].strip()
    return NumberParts(cell["digits"], negative, _EXPONENT_BY_SUFFIX.get(cell["scale"], 0), unit)


def is_missing(text: str) -> bool:
    return _MISSING_PATTERN.fullmatch(unicodedata.normalize("NFKC", text)) is not None


def sample_cells(column: pa.Array) -> list[str]:
    """Return an evenly spaced sample of a text column's non-missing cells."""
    rows = np.linspace(0, len(column) - 1, min(len(column), _SAMPLE_SIZE)).astype(int)
    cells = [cell for cell in column.take(rows).to_pylist() if cell and not is_missing(cell)]
    if cells or len(column) <= _SAMPLE_SIZE:
        return cells
    return column.filter(pc.match_substring_regex(column, r"\d"))[:_SAMPLE_SIZE].to_pylist()


def infer_decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the majority decimal mark of the unambiguous cells: 1,5 counts, 1,500 does not."""
    votes: Counter[str] = Counter()
    for parts in filter(None, map(parse_number_parts, cells)):
        valid_marks = [mark for mark in ".," if _parse_digits(parts.digits, mark) is not None]
        if len(valid_marks) == 1:
            votes[valid_marks[0]] += 1
    return max(votes, key=votes.__getitem__, default=None)


def infer_decimal_mark_from_magnitude(cells: list[str]) -> str | None:
    """Infer the mark from three-digit integers: in a column with 987, 1,002 is 1002."""
    digits = [parts.digits for parts in map(parse_number_parts, cells) if parts]
    integers = [int(text) for text in digits if text.isdecimal()]
    marked = [text for text in digits if re.fullmatch(r"\d[.,]\d{3}", text)]
    if len(integers) > 1 and marked and 100 <= min(integers) <= max(integers) < 1000:
        return "," if "." in marked[0] else "."
    return None


def find_tick_quote(cells: list[str]) -> str | None:
    """Return the first cell with an apostrophe, if all such cells can be futures ticks."""
    digits = {cell: parts.digits for cell in cells if (parts := parse_number_parts(cell))}
    quotes = [cell for cell, text in digits.items() if "'" in text]
    if quotes and all(_TICK_PATTERN.fullmatch(digits[cell]) for cell in quotes):
        return quotes[0]
    return None


def filter_mark_dependent(column: pa.Array) -> pa.Array:
    """Return the cells whose value depends on the decimal mark."""
    if not contains_any_byte(column, b".,"):
        return column[:0]
    marked = column.filter(pc.match_substring_regex(column, r"\d[.,]\d"))
    return exclude_matches(marked, r"\d[eE][-+]?\d")


def exclude_matches(column: pa.Array, pattern: str) -> pa.Array:
    return column.filter(pc.invert(pc.match_substring_regex(column, pattern)))


def read_numbers(column: pa.Array, mark: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the values (NaN where missing or invalid) and the indices of invalid rows."""
    cells = sample_cells(column)
    units = Counter(parts.unit if (parts := parse_number_parts(cell)) else "" for cell in cells)
    unit = max(units, key=units.__getitem__, default="")
    values, is_parsed = _parse_vectorized(pc.fill_null(column, ""), mark, unit, cells)
    remaining = np.flatnonzero(~is_parsed)
    texts, codes = factorize_text(column.take(remaining))
    symbol = unit or next((u for u in units if re.fullmatch(f"{_CURRENCY_PATTERN}|%", u)), "")
    values[remaining] = np.array([_parse_cell(text, mark, symbol) for text in texts])[codes]
    invalid_rows = np.flatnonzero(np.isinf(values))
    values[invalid_rows] = np.nan
    return values, invalid_rows


def _parse_vectorized(
    column: pa.Array, mark: str, unit: str, cells: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Parse cells in the majority format with Arrow. Return values and a mask of parsed rows."""
    if unit:
        column = pc.utf8_trim_whitespace(pc.replace_substring(column, unit, "", max_replacements=1))
    if mark == "." and all(
        re.fullmatch(_FLOAT_PATTERN, cell.replace(unit, "").strip()) for cell in cells
    ):
        with suppress(pa.ArrowInvalid):
            return _cast_to_floats(replace_blanks_with_null(column)), np.ones(len(column), bool)
        is_parsed = pc.match_substring_regex(column, f"^{_FLOAT_PATTERN}$")
    else:
        for space in "\u00a0\u202f":
            if any(space in cell for cell in cells):
                column = pc.replace_substring(column, space, " ")
        is_parsed = pc.match_substring_regex(column, f"^{_GROUPED_PATTERN_BY_MARK[mark]}$")
        for separator in ".,' ".replace(mark, ""):
            column = pc.replace_substring(column, separator, "")
        column = pc.replace_substring(column, ",", ".")
    if is_parsed.false_count:
        column = pc.if_else(is_parsed, column, None)
    return _cast_to_floats(column), is_parsed.to_numpy(zero_copy_only=False)


def _cast_to_floats(column: pa.Array) -> np.ndarray:
    return column.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)


def _parse_cell(text: str, mark: str, unit: str) -> float:
    """Return the value: NaN if missing, and infinity if it is not a number in `unit`."""
    if is_missing(text) or (unit and is_missing(text.replace(unit, ""))):
        return np.nan
    parts = parse_number_parts(text)
    if (
        not parts
        or parts.unit not in ("", unit)
        or (value := _parse_digits(parts.digits, mark)) is None
    ):
        return np.inf
    return value * 10.0**parts.exponent * (-1 if parts.negative else 1)


def _parse_digits(digits: str, mark: str) -> float | None:
    if "e" in digits.lower():  # never grouped, so either mark is a decimal mark
        digits, mark = digits.replace(",", "."), "."
    if re.fullmatch(_GROUPED_PATTERN_BY_MARK[mark], digits):
        return float(re.sub(rf"[^\d{mark}]", "", digits).replace(",", "."))
    if digits.count(".,".replace(mark, "")) == 0 and re.fullmatch(
        _FLOAT_PATTERN, digits.replace(",", ".")
    ):
        return float(digits.replace(",", "."))
    return None
