"""Checks that every row of a table's body belongs under its header."""

import re

import numpy as np
import pyarrow.compute as pc

from commodax.benchmark.data.reading import names
from commodax.benchmark.data.reading.grid import Grid, Row, is_text
from commodax.benchmark.data.reading.layout import FOOTER_PATTERN, Layout
from commodax.benchmark.data.reading.numbers import is_missing, parse_number_parts
from commodax.optimizers.errors import DataError

_MAX_CHECKED_ROW_COUNT = 2000


def check_row_widths(grid: Grid, layout: Layout) -> None:
    """Reject lines wider than the header: an unquoted separator shifts the following fields."""
    width = layout.header_width
    if not grid.separator or not width:
        return
    for column in grid.columns[width:]:
        is_nonempty = pc.fill_null(pc.not_equal(column[layout.start : layout.stop], ""), False)
        if (row := is_nonempty.index(True).as_py()) >= 0:
            raise DataError(
                f"{grid.describe_row(layout.start + row)} has more fields than the header's "
                f"{width}: put quotes around cells that hold {grid.separator!r}, or name every "
                "column"
            )
    if grid.separator == " " and grid.columns[width - 1][layout.start : layout.stop].null_count:
        raise DataError("its lines have fewer fields than its header: separate them with commas")


def check_single_table(grid: Grid, layout: Layout) -> None:
    """Reject a second header with other names. A repeated header, as between pages, is allowed."""
    dates = grid.columns[layout.date_column][layout.start : layout.stop]
    if not is_text(dates):
        return
    # Most dates sort before ":", the character after "9". This test is much faster than a regex.
    is_undated = pc.fill_null(pc.or_(pc.greater(dates, ":"), pc.less(dates, "0")), True)
    indices = np.flatnonzero(is_undated)
    has_digit = pc.fill_null(pc.match_substring_regex(dates.take(indices), r"\d"), False)
    indices = layout.start + indices[~has_digit.to_numpy(zero_copy_only=False)]
    indices = indices[indices > layout.start][:_MAX_CHECKED_ROW_COUNT]
    for index in indices.tolist():
        previous, row = grid.get_rows(index - 1, index + 1)
        if _is_other_header(row, previous, layout):
            raise DataError(
                f"{grid.describe_row(index)} starts a second table, with the columns "
                f"{names.format_names(filter(None, row), 6)}: keep one table in each file or sheet"
            )


def _is_other_header(row: Row, previous: Row, layout: Layout) -> bool:
    has_new_name = any(
        not is_missing(cell)
        and names.normalize_name(cell) not in map(names.normalize_name, layout.names[column])
        for column, cell in enumerate(row)
        if cell and column != layout.date_column and not parse_number_parts(cell)
    )
    if not has_new_name:
        return False
    date_cell = row[layout.date_column] or ""
    if (
        names.strip_unit(date_cell) in names.CALENDAR
        or date_cell == layout.names[layout.date_column][0]
    ):
        return True
    follows_title = sum(map(bool, previous)) <= 1 and not re.search(
        r"\d{4}", previous[layout.date_column] or ""
    )
    is_comment = (sum(map(bool, row)) == 1 and len(row) > 2) or re.search(FOOTER_PATTERN, date_cell)
    return (
        follows_title
        and not is_comment
        and not any(parse_number_parts(cell) for cell in row if cell)
    )
