"""Selection of one table among the sheets of a workbook or the tables of a web page."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from commodax.benchmark.data.reading import names
from commodax.benchmark.data.reading.grid import Grid
from commodax.benchmark.data.reading.layout import NoTableError
from commodax.optimizers.errors import DataError

if TYPE_CHECKING:
    from commodax.benchmark.data.reading.table import SourceTable

_HEADER_SCAN_ROW_COUNT = 30


def select_table(
    grids: Iterable[Grid], build_table: Callable[[Grid], SourceTable], queries: list[str]
) -> SourceTable:
    """Return the only table that has the columns `queries`; without any, the first table."""
    tables, failures = [], []
    for grid in grids:
        try:
            tables.append(build_table(grid))
        except ValueError as error:
            failures.append((grid, error))
    matching = [t for t in tables if all(names.find_matches(q, t.layout.names) for q in queries)]
    if not matching:
        return _select_closest_table(tables, failures, queries)
    first, *others = matching
    if alternatives := [
        t for t in others if queries or _get_numeric_names(t) & _get_numeric_names(first)
    ]:
        sheets = names.format_names([table.grid.sheet for table in (first, *alternatives)], 12)
        raise DataError(f"the sheets {sheets} have such prices: choose with --sheet, or join them")
    return first


def _select_closest_table(
    tables: list[SourceTable], failures: list[tuple[Grid, ValueError]], queries: list[str]
) -> SourceTable:
    """Return the table whose names best resemble `queries`, for the caller's suggestions.

    Raise a sheet's own error instead if that sheet has the columns, or if there is no table.
    """
    failures = sorted(failures, key=lambda failure: isinstance(failure[1], NoTableError))
    relevant = [(grid, error) for grid, error in failures if _has_headers(grid, queries)]
    if tables and not any(not isinstance(error, NoTableError) for _, error in relevant):
        return max(tables, key=partial(_count_similar_names, queries))
    if not failures:
        raise DataError("it has no visible sheet: name one with --sheet")
    grid, error = (relevant or failures)[0]
    if len(tables) + len(failures) > 1:
        raise DataError(f"in sheet {grid.sheet!r}, {error}")
    raise DataError(f"{error}{grid.encoding_hint}")


def _has_headers(grid: Grid, queries: list[str]) -> bool:
    cells = [(cell,) for row in grid.get_rows(0, _HEADER_SCAN_ROW_COUNT) for cell in row if cell]
    return all(names.find_matches(query, cells) for query in queries)


def _count_similar_names(queries: list[str], table: SourceTable) -> int:
    aliases = [alias for entry in table.layout.names for alias in entry]
    return sum(bool(names.find_similar(query, aliases)) for query in queries)


def _get_numeric_names(table: SourceTable) -> set[str]:
    return {names.normalize_name(table.get_name(column)) for column in table.numeric_columns}
