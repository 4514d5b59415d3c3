"""A file's raw cells, before header detection and type conversion."""

import datetime
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from commodax.benchmark.data.limits import check_limit

Row = list[str | None]  # None for a field that a short line lacks
_BLOCK_BYTES = 1 << 16


@dataclass(frozen=True)
class Grid:
    """Columns of text or, from a DataFrame, of floats and timestamps."""

    columns: list[pa.Array]
    kind: str  # a description of the file format
    separator: str = ""
    has_quotes: bool = False  # if so, a cell may contain the separator
    sheet: str = ""
    labels: list[Row] = field(default_factory=list)  # a DataFrame's column names, above row 0
    detected_encoding: str = ""  # set if the text was decoded without --encoding
    row_unit: str = "row"  # what a row of the grid is in the file: a row, a line or a column
    source_numbers: np.ndarray | None = None  # after reshaping, each row's number in the file

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @property
    def encoding_hint(self) -> str:
        """A suffix for errors about names. Detection cannot tell legacy encodings apart."""
        if self.detected_encoding.startswith(("ascii", "utf")) or not self.detected_encoding:
            return ""
        return (
            f" (the file was decoded as {self.detected_encoding}; if its text is garbled, give "
            "--encoding, such as cp949, cp932, cp1251 or big5)"
        )

    def get_source_number(self, index: int) -> int:
        """Return the one-based position of row `index` in the file, counted in `row_unit`."""
        return index + 1 if self.source_numbers is None else int(self.source_numbers[index])

    def describe_row(self, index: int) -> str:
        """Format the position of row `index` in the file, as in `line 12`."""
        return f"{self.row_unit} {self.get_source_number(index)}"

    def get_rows(self, start: int, stop: int) -> list[Row]:
        """Return rows start..stop-1 as text."""
        columns = (to_text(column[start:stop]).to_pylist() for column in self.columns)
        return [list(row) for row in zip(*columns, strict=True)]


def build_grid_from_rows(rows: Sequence[Sequence[Any]], kind: str) -> Grid:
    """Build a grid of text from rows of cell values."""
    return Grid([_build_text_column(cells) for cells in zip_longest(*rows)], kind)


def build_grid_from_frame(frame: pd.DataFrame, kind: str) -> Grid:
    """Build a grid from a DataFrame, including its index unless that is an unnamed integer."""
    check_limit("rows", len(frame))
    check_limit("columns", frame.shape[1])
    depth = frame.columns.nlevels
    names = [name if depth > 1 else (name,) for name in frame.columns]
    columns = [column for _, column in frame.items()]
    if frame.index.name or not pd.api.types.is_integer_dtype(frame.index):
        index = frame.index.to_frame(index=False)
        names = [(name, *[""] * (depth - 1)) for name in frame.index.names] + names
        columns = [column for _, column in index.items()] + columns
    labels: list[Row] = [[format_cell(name[level]) for name in names] for level in range(depth)]
    return Grid([_convert_series(column) for column in columns], kind, labels=labels)


def is_text(column: pa.Array) -> bool:
    return pa.types.is_large_string(column.type)


def contains_any_byte(column: pa.Array, characters: bytes) -> bool:
    """Scan a text column's buffer for any of `characters`. Faster than a substring kernel."""
    _, offsets, text = column.buffers()
    if not len(column) or text is None:
        return False
    start, stop = np.frombuffer(offsets, np.int64)[[column.offset, column.offset + len(column)]]
    blocks = (
        text[n : min(n + _BLOCK_BYTES, stop)].to_pybytes() for n in range(start, stop, _BLOCK_BYTES)
    )
    return any(character in block for block in blocks for character in characters)


def replace_blanks_with_null(column: pa.Array) -> pa.Array:
    is_nonempty = pc.binary_length(column).cast(pa.bool_())
    return pc.if_else(is_nonempty, column, None) if is_nonempty.false_count else column


def to_text(column: pa.Array) -> pa.Array:
    """Convert a column of any type to text."""
    if is_text(column):
        return column
    encoded = column.dictionary_encode(null_encoding="encode")
    return _build_text_column(encoded.dictionary.to_pylist()).take(encoded.indices)


def factorize_text(column: pa.Array) -> tuple[list[str], np.ndarray]:
    """Return a column's unique texts in order of appearance, and each row's index into them."""
    encoded = pc.fill_null(to_text(column), "").dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def format_cell(value: Any) -> str:
    """Format a cell value as text that parses unambiguously."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float | np.floating) and np.isfinite(value):
        # An exponent marks the point as decimal, even in a column that uses decimal commas.
        text = repr(float(value))
        return text.removesuffix(".0") if text.endswith(".0") or "e" in text else f"{text}e0"
    if value is None or pd.isna(value) is True:
        return ""
    if isinstance(value, datetime.date):
        return value.isoformat().removesuffix("T00:00:00")
    return str(value)


def _build_text_column(cells: Iterable[Any]) -> pa.Array:
    return pa.array([format_cell(cell) for cell in cells], pa.large_string())


def _convert_series(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    if pd.api.types.is_datetime64_any_dtype(column):
        return pa.array(pd.DatetimeIndex(column).as_unit("us"))
    if pd.api.types.is_numeric_dtype(column):
        return pa.array(column.to_numpy(float, na_value=np.nan))
    if pd.api.types.infer_dtype(column) == "decimal":
        return pa.array(column.astype(float).to_numpy())
    if pd.api.types.infer_dtype(column) in ("string", "categorical", "date"):
        codes, values = pd.factorize(column, use_na_sentinel=False)
        return _build_text_column(values.tolist()).take(codes)
    return _build_text_column(column)
