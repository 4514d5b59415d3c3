"""Reshaping of wide tables, whose header contains dates or months."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from commodax.benchmark.data.limits import check_limit
from commodax.benchmark.data.reading import names
from commodax.benchmark.data.reading.date_candidates import get_precision, parse_date_candidates
from commodax.benchmark.data.reading.grid import Grid, Row, build_grid_from_rows
from commodax.benchmark.data.reading.numbers import is_missing, parse_number_parts

_SCAN_ROW_COUNT = _SCAN_COLUMN_COUNT = 20
# Eurostat's TSV joins all label columns into one, headed `freq,unit,geo\TIME_PERIOD`.
_EUROSTAT_HEADER_PATTERN = re.compile(r"(\w+(?:,\w+)*)\\time(?:_period)?", re.IGNORECASE)
_EUROSTAT_FLAGS_PATTERN = re.compile(r" +[@a-zA-Z]+$")

Filters = Mapping[str, Sequence[str]]  # the values to keep, by column name
NumberedRows = list[tuple[int, Row]]  # rows, each with its line number in the file


def normalize_orientation(
    grid: Grid, pattern: str | None, filters: Filters, series: str | None
) -> Grid:
    """Return `grid` with one row per date.

    A table with a column per date is transposed, unless `filters` or `series` refer to its label
    columns: then it is melted to `Date`, `Value` and those columns.
    """
    top = grid.labels + grid.get_rows(0, _SCAN_ROW_COUNT)
    for index, row in enumerate(top[:-1]):
        below = top[index + 1 :]
        if _is_date_header(row, top[:index], pattern) and not _has_date_column(row, below, pattern):
            header, body = _split_at_header(grid, index)
            if filters or series:
                return _melt(grid, header, body, pattern, filters)
            transposed = _transpose(grid, header, body, pattern)
            first_row, *year_rows = transposed.get_rows(0, _SCAN_ROW_COUNT)
            if _is_month_header(first_row) and _has_year_column(year_rows):
                return _stack_months(transposed, _split_at_header(transposed, 0)[1])
            return transposed
        if _is_month_header(row) and _has_year_column(below):
            return _stack_months(grid, _split_at_header(grid, index)[1])
        if (
            sum(parse_number_parts(cell) is not None for cell in row[:_SCAN_COLUMN_COUNT] if cell)
            > 1
        ):
            break
    return grid


def _is_date_header(row: Row, above: list[Row], pattern: str | None) -> bool:
    cells = [cell for cell in row[: _find_dates_stop(row)] if cell]
    if len(cells) < 4 or not get_precision(cells[-1], pattern) or get_precision(row[0], pattern):
        return False
    dates = {
        n: date
        for n, cell in enumerate(row)
        if (date := parse_date_candidates(cell or "", pattern))
    }
    if len(set(dates.values())) < max(4, len(cells) / 2):
        return False
    # Prices such as 1810 and 69800 resemble years and serials, but have names above them.
    columns = [n for n, date in dates.items() if date.is_bare_number]
    name_counts = (len({line[n] for n in columns if line[n]}) for line in above)
    return not any(count > max(2, len(dates) / 2) for count in name_counts)


def _find_dates_stop(header: Row) -> int:
    """Return the index after the last cell with a digit. Columns such as `Source` may follow."""
    return max((n + 1 for n, cell in enumerate(header) if re.search(r"\d", cell or "")), default=0)


def _has_date_column(header: Row, below: list[Row], pattern: str | None) -> bool:
    """Return whether rows are dated too, as in a futures curve with a column per contract."""
    if get_precision(below[0][0], pattern):
        return True
    for column, name in enumerate(header[:_SCAN_COLUMN_COUNT]):
        if (
            column == 0
            or names.strip_unit(name or "") in names.DATE
            or get_precision(name, pattern)
        ):
            dates = {parse_date_candidates(row[column] or "", pattern) for row in below}
            if sum(not date.is_bare_number for date in dates if date) > 1:
                return True
    return False


def _is_month_header(row: Row) -> bool:
    """Return whether January to December, or M1 to M12, follow the first cell."""
    if len(row) < 13 or not all(
        cell and re.match(r"[^\W\d]|\d+[月월]", cell) for cell in row[1:13]
    ):
        return False
    candidates = (parse_date_candidates(f"{cell} 2000") for cell in row[1:13])
    return all(s and s.by_order[0] == (2000, month, 1) for month, s in enumerate(candidates, 1))


def _has_year_column(rows: list[Row]) -> bool:
    """Return whether most dates in the first column are years. If not, months are contracts."""
    precisions = Counter(get_precision(row[0]) for row in rows)
    del precisions[None]
    return 2 * precisions["year"] > precisions.total()


def _split_at_header(grid: Grid, index: int) -> tuple[Row, NumberedRows]:
    """Return the row at `index` and the rows below it, without Eurostat's status flags."""
    header, *body = (grid.labels + grid.get_rows(0, len(grid)))[index:]
    if _EUROSTAT_HEADER_PATTERN.fullmatch(header[0] or ""):
        body = [[cell and _EUROSTAT_FLAGS_PATTERN.sub("", cell) for cell in row] for row in body]
    first = index - len(grid.labels) + 1
    return header, [(grid.get_source_number(n), row) for n, row in enumerate(body, first)]


def _find_other_precisions(header: Row, body: NumberedRows, pattern: str | None) -> set[int]:
    """Return the date columns to drop, such as the years among months.

    The precision that has the most values in `body` is kept.
    """
    precisions = {n: p for n, cell in enumerate(header) if (p := get_precision(cell, pattern))}
    if len(set(precisions.values())) == 1:
        return set()
    value_counts: Counter[str] = Counter()
    for column, precision in precisions.items():
        value_counts[precision] += sum(not is_missing(row[column] or "") for _, row in body)
    kept = max(value_counts, key=value_counts.__getitem__)
    return {column for column, precision in precisions.items() if precision != kept}


def _transpose(grid: Grid, header: Row, body: NumberedRows, pattern: str | None) -> Grid:
    """Make each row a column, named by its labels."""
    dropped = _find_other_precisions(header, body, pattern)
    columns = [n for n in range(len(header)) if n not in dropped]
    rows = [row for _, row in body]
    if dropped:  # A series may have one row for each precision, all with the same labels.
        dated = [n for n in columns if get_precision(header[n], pattern)]
        rows = [row for row in rows if not all(is_missing(row[n] or "") for n in dated)]
    check_limit("columns", len(rows), "select rows with --where COLUMN=VALUE")
    rows.insert(0, ["Date", *header[1:]])
    transposed = [[row[column] for row in rows] for column in columns]
    return _rebuild_grid(
        grid, transposed, "dates across the page", [n + 1 for n in columns], "column"
    )


def _melt(
    grid: Grid, header: Row, body: NumberedRows, pattern: str | None, filters: Filters
) -> Grid:
    """Make a row of each value: `Date`, `Value` and the labels of its row."""
    if eurostat := _EUROSTAT_HEADER_PATTERN.fullmatch(header[0] or ""):
        keys = eurostat[1].split(",")
        header = [*keys, *header[1:]]
        body = [(n, [*_split_key(row[0] or "", len(keys)), *row[1:]]) for n, row in body]
    start = next(n for n, cell in enumerate(header) if get_precision(cell, pattern))
    stop = _find_dates_stop(header)
    body = _apply_filters(header, body, filters)
    dropped = _find_other_precisions(header, body, pattern)
    columns = [n for n in range(start, stop) if n not in dropped]
    check_limit("rows", len(body) * len(columns), "select rows with --where COLUMN=VALUE")
    label_columns = [n for n in range(len(header)) if n < start or (n >= stop and header[n])]
    melted: list[Row] = [["Date", "Value", *(header[n] for n in label_columns)]]
    line_numbers = [0]
    for line_number, row in body:
        if any(row[start:stop]):  # not a footnote
            labels = [row[n] for n in label_columns]
            melted += ([header[n], row[n], *labels] for n in columns)
            line_numbers += [line_number] * len(columns)
    return _rebuild_grid(grid, melted, "dates across the page", line_numbers, grid.row_unit)


def _split_key(key: str, count: int) -> list[str]:
    return [*key.split(",", count - 1), *[""] * count][:count]


def _apply_filters(header: Row, body: NumberedRows, filters: Filters) -> NumberedRows:
    """Keep the matching rows. Stop at a filter that matches none: `select_panel` reports it."""
    for name, values in filters.items():
        columns = names.find_matches(name, [(cell or "",) for cell in header])
        keys = set(map(names.normalize_name, values))
        labels = [names.normalize_name(row[columns[0]] or "") for _, row in body] if columns else []
        if not keys.issubset(labels):
            break
        body = [row for row, label in zip(body, labels, strict=True) if label in keys]
    return body


def _stack_months(grid: Grid, body: NumberedRows) -> Grid:
    """Reshape a grid with one row per year and one column per month."""
    check_limit("rows", 12 * len(body))
    cells = [(number, row, month) for number, row in body for month in range(1, 13) if row[month]]
    rows = [(f"{row[0]}M{month:02}", row[month]) for _, row, month in cells]
    line_numbers = [0, *(number for number, _, _ in cells)]
    return _rebuild_grid(
        grid, [("Date", "Value"), *rows], "years by months", line_numbers, grid.row_unit
    )


def _rebuild_grid(
    grid: Grid,
    rows: Sequence[Sequence[str | None]],
    description: str,
    source_numbers: list[int],
    source_unit: str,
) -> Grid:
    rebuilt = build_grid_from_rows(rows, f"{grid.kind}, with {description}")
    return replace(
        grid,
        columns=rebuilt.columns,
        kind=rebuilt.kind,
        labels=[],
        row_unit=source_unit,
        source_numbers=np.array(source_numbers),
    )
