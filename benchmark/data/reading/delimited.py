"""Parsing of delimited text. Row n of the grid is line n + 1 of the file."""

import csv
import io
import re
from itertools import zip_longest
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from commodax.benchmark.data.limits import LIMITS, check_limit
from commodax.benchmark.data.reading.date_candidates import parse_date_candidates
from commodax.benchmark.data.reading.grid import Grid, contains_any_byte
from commodax.optimizers.errors import DataError

# In order of preference: a comma or a space is often only part of a cell.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_SAMPLE_BYTES, _SAMPLE_LINES = 1 << 18, 200


def read_delimited_text(content: bytes, encoding: str) -> Grid:
    """Parse CSV or TSV `content`, which has been transcoded from `encoding` to UTF-8."""
    content = content.replace(b"\0", b"")  # the padding of fixed-width exports
    if len(content) > 4 * LIMITS["rows"]:  # a smaller file cannot exceed the row limit
        check_limit("rows", content.count(b"\n") or content.count(b"\r"))
    lines = content[:_SAMPLE_BYTES].decode(errors="ignore").splitlines()[:_SAMPLE_LINES]
    separator = _detect_separator(lines)
    if separator == " ":
        content = re.sub(rb"(?m)^ +| +(?=[ \r\n])", b"", content)
    elif any(f'{separator} "' in line for line in lines):
        content = content.replace(f'{separator} "'.encode(), f'{separator}"'.encode())
    try:
        widths = [len(row) for row in _split_lines([line.strip(" ") for line in lines], separator)]
        check_limit("columns", max(widths, default=0))
        columns = _parse_columns(content, separator, mode([n for n in widths if n > 1] or [1]))
    except (pa.ArrowInvalid, csv.Error) as error:
        raise DataError(f"it is not a table of text ({str(error)[:80]})") from None
    description = f"{encoding} text separated by {_SEPARATORS[separator]}"
    return Grid(columns, description, separator, has_quotes=b'"' in content, row_unit="line")


def _split_lines(lines: list[str], separator: str) -> list[list[str]]:
    """Split each line independently, so that an unbalanced quote affects only its own line."""
    return [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]


def _detect_separator(lines: list[str]) -> str:
    """Return the first separator that isolates dates on enough lines, else the most frequent."""
    dated_line_counts = {
        separator: _count_dated_lines(lines, separator) for separator in _SEPARATORS
    }
    if any(candidate in line for line in lines[-2:] for candidate in "\t;|,"):
        del dated_line_counts[" "]
    if max_count := max(dated_line_counts.values()):
        return next(
            separator for separator, count in dated_line_counts.items() if count > max_count / 2
        )
    return max(
        dated_line_counts,
        key=lambda candidate: (candidate != " ") * sum(candidate in line for line in lines),
    )


def _count_dated_lines(lines: list[str], separator: str) -> int:
    """Count lines with a date and another field. Bare numbers may be fragments of a price."""
    rows = _split_lines([line[:2000] for line in lines if separator in line], separator)
    candidates = (
        [parse_date_candidates(cell.strip()) for cell in row[:50]] for row in rows if len(row) > 1
    )
    return sum(any(s and not s.is_bare_number for s in row) for row in candidates)


def _parse_columns(content: bytes, separator: str, width: int) -> list[pa.Array]:
    """Parse lines of `width` fields with Arrow, and ragged lines with the csv module."""
    try:
        columns = _parse_with_arrow(content, separator, width, ragged=None)
    except pa.ArrowInvalid:
        ragged: dict[int, str] = {}
        columns = _parse_with_arrow(content + b"\n", separator, width, ragged)
        if ragged:
            columns = _insert_ragged_rows(
                columns, {n: _parse_ragged_row(n, t, separator) for n, t in ragged.items()}
            )
    _check_quotes(columns, separator)
    # The last three bytes begin a no-break space and the wider spaces.
    padding = b" \t\r\n\xc2\xe2\xe3"
    return [pc.utf8_trim_whitespace(c) if contains_any_byte(c, padding) else c for c in columns]


def _parse_with_arrow(
    content: bytes, separator: str, width: int, ragged: dict[int, str] | None
) -> list[pa.Array]:
    """Collect invalid rows in `ragged` if given. Arrow numbers rows only when single-threaded."""

    def record_ragged_row(row: arrow_csv.InvalidRow) -> str:
        assert ragged is not None
        ragged[row.number - 1] = row.text
        return "skip"

    names = [str(index) for index in range(width)]
    table = arrow_csv.read_csv(
        pa.BufferReader(content),
        arrow_csv.ReadOptions(column_names=names, use_threads=ragged is None, block_size=1 << 21),
        arrow_csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=b'"' in content,
            ignore_empty_lines=False,
            invalid_row_handler=None if ragged is None else record_ragged_row,
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
        ),
    )
    return [column.combine_chunks() for column in table.columns]


def _parse_ragged_row(row: int, text: str, separator: str) -> list[str]:
    if text.count('"') % 2 and len(text.splitlines()) > 1:
        raise DataError(f"line {row + 1} opens a quote that it does not close")
    return next(csv.reader(io.StringIO(text, newline=""), delimiter=separator), [])


def _insert_ragged_rows(columns: list[pa.Array], ragged: dict[int, list[str]]) -> list[pa.Array]:
    """Insert the `ragged` rows at their original row indices."""
    regular_count, width = len(columns[0]), max(map(len, ragged.values()))
    check_limit("columns", width)
    check_limit("cells", width * (regular_count + len(ragged)))
    insertion_indices = np.fromiter(ragged, np.int64) - np.arange(len(ragged))
    order = np.insert(
        np.arange(regular_count), insertion_indices, regular_count + np.arange(len(ragged))
    )
    text = pa.large_string()
    merged = []
    for column, extra in zip_longest(columns, zip_longest(*ragged.values())):
        first = pa.nulls(regular_count, text) if column is None else column
        rest = pa.array(extra or [None] * len(ragged), text)
        merged.append(pa.concat_arrays([first, rest]).take(order))
    return merged


def _check_quotes(columns: list[pa.Array], separator: str) -> None:
    """Reject an unclosed quote, which merges the following data lines into one cell."""
    for column in (column for column in columns if contains_any_byte(column, b"\n")):
        for row in np.flatnonzero(pc.fill_null(pc.match_substring(column, "\n"), False))[:100]:
            if _count_dated_lines(column[row].as_py().splitlines()[1:200], separator):
                raise DataError(f"line {row + 1} opens a quote that it does not close")
