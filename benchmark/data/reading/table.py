"""A table's body, whose columns are parsed on demand as dates, numbers or labels."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from commodax.benchmark.data.config import parse_filters
from commodax.benchmark.data.limits import check_limit
from commodax.benchmark.data.reading import names, numbers
from commodax.benchmark.data.reading.dates import parse_date_format, read_dates
from commodax.benchmark.data.reading.formats import read_grids
from commodax.benchmark.data.reading.grid import (
    Grid,
    build_grid_from_frame,
    contains_any_byte,
    factorize_text,
    is_text,
    to_text,
)
from commodax.benchmark.data.reading.layout import Layout, NoTableError, find_layout
from commodax.benchmark.data.reading.orientation import normalize_orientation
from commodax.benchmark.data.reading.report_layouts import (
    drop_summary_rows,
    fill_down,
    fill_down_years,
    is_group_label,
)
from commodax.benchmark.data.reading.row_checks import check_row_widths, check_single_table
from commodax.benchmark.data.reading.sheets import select_table
from commodax.optimizers.errors import DataError


@dataclass(frozen=True)
class SourceTable:
    """Columns are addressed by grid index, and rows by index within the body."""

    grid: Grid
    layout: Layout
    date_format: str | None = None
    decimal: str | None = None
    is_date_column_stated: bool = False
    time_zone: str | None = None

    def __len__(self) -> int:
        return max(self.layout.stop - self.layout.start, 0)

    def get_name(self, column: int) -> str:
        return self.layout.names[column][0]

    def find_column(self, name: str) -> int:
        try:
            return names.find_index(str(name), self.layout.names)
        except ValueError as error:
            raise DataError(f"{error}{self.grid.encoding_hint}") from None

    def filter_by_name(self, keywords: frozenset[str], columns: Iterable[int]) -> list[int]:
        """Return the `columns` whose name, without its unit, is in `keywords`."""
        return [column for column in columns if names.strip_unit(self.get_name(column)) in keywords]

    def get_cells(self, column: int, rows: np.ndarray | None = None) -> pa.Array:
        cells = self.grid.columns[column][self.layout.start :][: len(self)]
        return cells if rows is None or len(rows) == len(self) else cells.take(rows)

    def describe_cell(self, column: int, row: int) -> str:
        """Format a cell's text, line and column for a message."""
        text = to_text(self.get_cells(column)[row : row + 1])[0].as_py() or ""
        return f"{text[:60]!r} ({self.describe_row(row)}, column {self.get_name(column)!r})"

    def describe_row(self, row: int) -> str:
        return self.grid.describe_row(self.layout.start + row)

    @cached_property
    def numeric_columns(self) -> list[int]:
        """The named, mostly numeric columns, excluding dates and date components."""
        dates = {self.layout.date_column, *self.layout.other_date_columns, *self.date_parts}
        columns = [
            n for n, is_named in enumerate(self.layout.is_named) if is_named and n not in dates
        ]
        return [column for column in columns if self._is_numeric(column)]

    def read_dates(self) -> tuple[np.ndarray, str]:
        """Return each row's timestamp (NaT if absent) and a description of the format."""
        describe_cell = partial(self.describe_cell, self.layout.date_column)
        return read_dates(self.date_cells, self.date_format, self.time_zone, describe_cell)

    @cached_property
    def date_cells(self) -> pa.Array:
        """The date column, joined with any columns of months, days and times."""
        column, all_columns = self.layout.date_column, range(len(self.layout.names))
        cells = self.get_cells(column)
        for part in self.date_parts:
            separator = "-Q" if self.filter_by_name(names.QUARTER, [part]) else "-"
            cells = pc.replace_substring(self._join_column(cells, part, separator), "QQ", "Q")
        for part in self.filter_by_name(names.TIME, all_columns):
            if (
                part != column
                and is_text(self.get_cells(part))
                and contains_any_byte(self.get_cells(part), b":")
            ):
                cells = self._join_column(cells, part, " ")
        return cells

    def check_own_dates(self, column: int, advice: str = "") -> None:
        """Raise DataError if the column may belong to another column of dates."""
        if column in self.layout.other_date_by_column:
            own, other = (
                self.get_name(n)
                for n in (self.layout.date_column, self.layout.other_date_by_column[column])
            )
            raise DataError(
                f"{self.get_name(column)!r} stands beside the dates in {other!r}, which differ "
                f"from those in {own!r}{advice}"
            )

    def read_numbers(self, column: int, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the values in `rows`, and the rows that are neither numeric nor missing."""
        cells = self.get_cells(column, rows)
        if pa.types.is_floating(cells.type):
            values = cells.to_numpy()
            return np.where(np.isinf(values), np.nan, values), rows[np.isinf(values)]
        values, invalid_rows = numbers.read_numbers(to_text(cells), self.infer_decimal_mark(column))
        return values, rows[invalid_rows]

    def read_labels(
        self, column: int, rows: np.ndarray | None = None
    ) -> tuple[list[str], np.ndarray]:
        """Return the sorted, case-insensitively unique labels, and each row's index into them."""
        cells = self.get_cells(column)
        if is_group_label(cells, self.date_cells):
            cells = fill_down(cells)
        is_subset = rows is not None and len(rows) != len(self)
        texts, codes = factorize_text(cells.take(rows) if is_subset else cells)
        texts = [" ".join(unicodedata.normalize("NFC", text).split()) for text in texts]
        texts = [re.sub(r"(?<=\.\d)(\d*)e0$", r"\1", text) for text in texts]  # see `format_cell`
        keys = [text.casefold() for text in texts]
        _, first, merged = np.unique(np.array(keys, object), return_index=True, return_inverse=True)
        return [texts[index] for index in first], merged[codes]

    def infer_decimal_mark(self, column: int) -> str:
        """Infer the decimal mark from the cells of `column`, or else from other columns."""
        if self.decimal:
            return self.decimal
        cells = to_text(self.get_cells(column))
        sample = numbers.sample_cells(cells)
        if quote := numbers.find_tick_quote(sample):
            raise DataError(
                f"{self.describe_cell(column, cells.index(quote).as_py())} could be a futures "
                "quote in ticks (eighths or 32nds) or have a thousands separator: convert ticks "
                "to decimals or, if the apostrophe separates thousands, give --decimal ."
            )
        if mark := numbers.infer_decimal_mark(sample):
            return mark
        if self.grid.separator == "," and not self.grid.has_quotes:
            return numbers.infer_decimal_mark_from_magnitude(sample) or "."
        mark_dependent = numbers.filter_mark_dependent(cells)
        if not len(mark_dependent):
            return "."
        unambiguous = numbers.exclude_matches(mark_dependent, r"^\D*[1-9]\d?\d?[.,]\d{3}\D*$")
        mark = (
            numbers.infer_decimal_mark(numbers.sample_cells(unambiguous))
            or self._common_decimal_mark
        )
        example = mark_dependent[0].as_py()
        mark = mark or numbers.infer_decimal_mark_from_magnitude(sample)
        if not mark and ("," in example or self.grid.separator == ";"):
            cell = self.describe_cell(column, cells.index(example).as_py())
            raise DataError(
                f"{cell} could have a decimal mark or a thousands separator, and no other number "
                "tells: give the decimal mark with --decimal . or --decimal ,"
            )
        return mark or "."

    def _join_column(self, cells: pa.Array, part: int, separator: str) -> pa.Array:
        texts = (pc.fill_null(to_text(column), "") for column in (cells, self.get_cells(part)))
        return pc.binary_join_element_wise(*texts, pa.scalar(separator, pa.large_string()))

    @cached_property
    def _common_decimal_mark(self) -> str | None:
        texts = (self.get_cells(column) for column in self.numeric_columns[:50])
        return numbers.infer_decimal_mark(
            c for t in texts if is_text(t) for c in numbers.sample_cells(t)
        )

    @cached_property
    def date_parts(self) -> list[int]:
        """The month (or quarter) and day columns, if the date column contains only years."""
        all_columns = range(len(self.layout.names))
        if not self.filter_by_name(names.YEAR, [self.layout.date_column]):
            return []
        if month := self.filter_by_name(names.MONTH | names.PERIOD, all_columns)[:1]:
            return month + self.filter_by_name(names.DAY, all_columns)[:1]
        return self.filter_by_name(names.QUARTER, all_columns)[:1]

    def _is_numeric(self, column: int) -> bool:
        cells = self.get_cells(column)
        if pa.types.is_floating(cells.type):
            return not np.isnan(cells.to_numpy()).all()
        texts = numbers.sample_cells(to_text(cells))
        units = Counter(parts.unit for parts in map(numbers.parse_number_parts, texts) if parts)
        # Pack sizes (90 KG, 1 L, KG) are labels: numbers have no unit, or all have the same.
        return 2 * units[""] > len(texts) or 10 * max(units.values(), default=0) > 8 * len(texts)


def read_table(
    file: Path | pd.DataFrame, config: Mapping[str, Any], required_columns: Sequence[str] = ()
) -> SourceTable:
    """Read a file's table; in a workbook, from the one visible sheet with `required_columns`."""
    if isinstance(file, pd.DataFrame):
        table = _build_table(build_grid_from_frame(file, "a DataFrame"), config)
    else:
        grids = read_grids(file, config.get("sheet"), config.get("encoding"))
        table = select_table(
            grids, partial(_build_table, config=config), list(map(str, required_columns))
        )
    check_single_table(table.grid, table.layout)
    check_row_widths(table.grid, table.layout)
    return table


def _build_table(grid: Grid, config: Mapping[str, Any]) -> SourceTable:
    _, pattern = parse_date_format(config.get("date_format"))
    check_limit("rows", len(grid))
    grid = normalize_orientation(
        grid, pattern, parse_filters(config.get("where")), config.get("series")
    )

    def locate_table(grid: Grid) -> SourceTable:
        layout = find_layout(grid, config.get("date"), pattern)
        date_format, decimal, time_zone = map(config.get, ("date_format", "decimal", "time_zone"))
        return SourceTable(grid, layout, date_format, decimal, "date" in config, time_zone)

    table = locate_table(grid)
    if not len(table):
        raise NoTableError("it has dates, but no row with a date and a number")
    if table.date_parts:
        table = locate_table(fill_down_years(grid, table.layout.date_column, table.date_parts[0]))
    grid = drop_summary_rows(table.grid, table.layout.start, table.date_cells)
    return table if grid is table.grid else locate_table(grid)
