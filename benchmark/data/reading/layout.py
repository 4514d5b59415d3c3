"""Detection of a table in a grid: its date column, first and last rows, and column names."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate, chain

from commodax.benchmark.data.reading import names
from commodax.benchmark.data.reading.date_candidates import parse_date_candidates
from commodax.benchmark.data.reading.grid import Grid, Row
from commodax.benchmark.data.reading.numbers import parse_number_parts
from commodax.optimizers.errors import DataError

_SCAN_ROW_COUNT = 200  # rows searched for a title above the table, and for footnotes below it
FOOTER_PATTERN = r"(?i)total|sum|average|avg|mean|ytd|source|note|updated|export|[:=] |合计|平均"


class NoTableError(DataError):
    """A grid has no date column, or no data row."""


@dataclass(frozen=True)
class Layout:
    """Rows start..stop-1 of the grid are the table's body."""

    start: int
    stop: int
    date_column: int
    other_date_columns: list[int]
    other_date_by_column: dict[int, int]  # columns of side-by-side tables, and their date columns
    names: list[tuple[str, ...]]  # for each column, its name and then all its header's cells
    is_named: list[bool]
    header_width: int  # fields on the longest line of the header; 0 without one


def find_layout(grid: Grid, date: str | None, pattern: str | None) -> Layout:
    """Locate the table by its date column, which is the one named `date` if that is given."""
    rows = grid.labels + grid.get_rows(0, _SCAN_ROW_COUNT)
    candidates = _find_date_columns(rows, date, pattern)
    first = max(_find_first_row(rows, candidates[0], pattern), len(grid.labels))
    header = _find_header(rows[:first], candidates[0])
    column_names = _build_column_names(header, candidates[0], len(grid.columns))
    if header:
        column_names = _add_aliases(column_names, rows[:first], header, candidates[0])
    column = (
        names.find_index(date, column_names)
        if date
        else _select_date_column(candidates, column_names, rows[first:])
    )
    return Layout(
        start=first - len(grid.labels),
        stop=_find_stop_row(grid, column, pattern),
        date_column=column,
        other_date_columns=[other for other in candidates if other != column],
        other_date_by_column=_map_side_by_side_tables(rows[first:], column_names, column, pattern),
        names=column_names,
        is_named=[not header or len(label) > 1 for label in column_names],
        header_width=max((sum(cell is not None for cell in row) for row in header), default=0),
    )


def _find_date_columns(rows: list[Row], date_name: str | None, pattern: str | None) -> list[int]:
    """Return date column indices, best first. Bare numbers count only under a date-like name."""
    counts: dict[int, int] = {}
    fallback_count = 0  # monotonic bare numbers in the first column, used as a last resort
    preferred = set()
    untitled = [row for row in rows if any(row[1:]) or len(row[0] or "") < 20]
    for index, column in enumerate(zip(*untitled or rows, strict=True)):
        cells = [cell for cell in column if cell]
        titles = [cell for cell in cells[:30] if not cell[0].isdigit()]
        is_requested = bool(
            date_name and names.find_matches(date_name, [(title,) for title in titles])
        )
        has_date_name = is_requested or any(
            names.strip_unit(title) in names.CALENDAR for title in titles
        )
        if index and not has_date_name and all(map(parse_number_parts, cells[-8:-3] or cells[-1:])):
            continue
        parsed = [s for cell in cells if (s := parse_date_candidates(cell, pattern))]
        counts[index] = sum(has_date_name or not s.is_bare_number for s in parsed)
        if index == 0 and _is_monotonic([s.by_order[2] for s in parsed]):
            fallback_count = len(parsed)
        if is_requested:
            preferred.add(index)
    max_count = max(counts.values(), default=0)
    if fallback_count > 2 * max_count:
        return [0]
    if not max_count:
        raise NoTableError(
            "no column of dates was found: it needs rows of a date and a price. If it has them, "
            "name the column with --date and its format with --date-format"
        )
    date_columns = [index for index, count in counts.items() if count > max_count / 2]
    return sorted(date_columns, key=lambda index: (index not in preferred, -counts[index]))


def _map_side_by_side_tables(
    body: list[Row], column_names: list[tuple[str, ...]], date: int, pattern: str | None
) -> dict[int, int]:
    """Map each numeric column that follows a date column other than `date` to that column."""
    columns = [[cell or "" for cell in column] for column in zip(*body, strict=True)]
    other_date_by_column, current_date_column, has_numbers = {}, date, False
    for index, column in enumerate(columns):
        cells = [cell for cell in column if cell][:9]
        has_date_name = names.strip_unit(column_names[index][0]) in names.DATE
        parsed = filter(None, (parse_date_candidates(cell, pattern) for cell in cells))
        date_count = sum(has_date_name or not s.is_bare_number for s in parsed)
        if column == columns[date]:
            current_date_column, has_numbers = date, False
        elif date_count > len(cells) / 2:
            if has_numbers or index == 0:
                current_date_column, has_numbers = index, False
        else:
            has_numbers |= any(map(parse_number_parts, cells))
            if current_date_column != date:
                other_date_by_column[index] = current_date_column
    # Label columns between two date columns do not start another table.
    return {
        n: current_date_column
        for n, current_date_column in other_date_by_column.items()
        if any(map(parse_number_parts, columns[n]))
    }


def _is_monotonic(days: list[tuple[int, int, int]]) -> bool:
    return len(set(days)) > 2 and days in (sorted(days), sorted(days, reverse=True))


def _is_record(row: Row, date: int, pattern: str | None) -> bool:
    """Return whether `row` has a number and a date, which may be malformed."""
    if not any(parse_number_parts(cell) for n, cell in enumerate(row) if cell and n != date):
        return False
    cell = row[date] or ""
    resembles_date = sum(map(str.isdigit, cell)) >= 4 and not re.search(FOOTER_PATTERN, cell)
    return resembles_date or parse_date_candidates(cell, pattern) is not None


def _find_first_row(rows: list[Row], date: int, pattern: str | None) -> int:
    records = (n for n, row in enumerate(rows) if _is_record(row, date, pattern))
    dated = (n for n, row in enumerate(rows) if parse_date_candidates(row[date] or "", pattern))
    first = next(chain(records, dated))
    # Preceding rows with a date but no number, or numbers but no date, belong to the body.
    for n in reversed(range(first)):
        cells = [cell for cell in rows[n] if cell]
        if cells and (
            all(map(parse_number_parts, cells))
            or parse_date_candidates(rows[n][date] or "", pattern)
        ):
            first = n
        elif cells:
            break
    return first


def _find_stop_row(grid: Grid, date: int, pattern: str | None) -> int:
    start = max(len(grid) - _SCAN_ROW_COUNT, 0)
    for n, row in reversed(list(enumerate(grid.get_rows(start, len(grid)), start))):
        if _is_record(row, date, pattern) or _has_mistyped_number(row, date, pattern):
            return n + 1
    return len(grid) if start else 0


def _has_mistyped_number(row: Row, date: int, pattern: str | None) -> bool:
    """Return whether a dated row has a cell such as `8o0`, and so is no footnote."""
    cells = (cell for n, cell in enumerate(row) if cell and n != date)
    has_digit_cell = any(re.fullmatch(r"\d\S{0,11}", cell) for cell in cells)
    return has_digit_cell and parse_date_candidates(row[date] or "", pattern) is not None


def _find_header(above: list[Row], date: int) -> list[Row]:
    """Return the rows directly above the body, up to a blank row or a title."""
    header: list[Row] = []
    for row in reversed(above):
        has_value_names = any(cell for n, cell in enumerate(row) if n != date)
        if has_value_names and (not header or any(row[1:])):
            header.insert(0, row)
        elif any(cell for line in header for n, cell in enumerate(line) if n != date):
            break
        elif any(row):
            header.insert(0, row)
    has_names = any(cell for line in header for n, cell in enumerate(line) if n != date)
    return header if has_names or (header and None in header[-1]) else []


def _build_column_names(header: list[Row], date: int, width: int) -> list[tuple[str, ...]]:
    """Take names from the best-ranked header line. The other lines disambiguate duplicates."""
    lines = [[" ".join((cell or "").split()) for cell in row] for row in header]
    lines.sort(key=lambda line: _rank_header_line(line, date), reverse=True)
    cells = [[line[n] for line in lines if line[n]] for n in range(width)]
    titles = [
        header_cells[0] if header_cells else f"column {n + 1}"
        for n, header_cells in enumerate(cells)
    ]
    for line in lines[1:]:
        groups = list(accumulate(line, _fill_forward))
        title_counts = Counter(titles)
        if len({g for g, title in zip(groups, titles, strict=True) if title_counts[title] > 1}) > 1:
            titles = [
                f"{title} {group}".strip() if title_counts[title] > 1 else title
                for title, group in zip(titles, groups, strict=True)
            ]
    # The first duplicate is numbered too, so that the bare name is ambiguous.
    title_counts = Counter(titles)
    unique_titles = [
        f"{title} (1)" if title_counts[title] > 1 else title
        for title in names.deduplicate_names(titles)
    ]
    return [
        (title, *header_cells)
        for title, header_cells in zip(names.deduplicate_names(unique_titles), cells, strict=True)
    ]


def _add_aliases(
    column_names: list[tuple[str, ...]], above: list[Row], header: list[Row], date: int
) -> list[tuple[str, ...]]:
    """Add the cells of complete rows that a blank row separates from the header, as the RBA's."""
    columns = [n for n, entry in enumerate(column_names) if len(entry) > 1 and n != date]
    rows = [row for row in above if row not in header and all(row[n] for n in columns)]
    if len(columns) < 2:  # The rows could be key-value pairs, such as `Unit,USD`.
        return column_names
    return [
        (*entry, *(row[n] or "" for row in rows if n in columns))
        for n, entry in enumerate(column_names)
    ]


def _fill_forward(left: str, cell: str) -> str:
    """A merged cell's text is stored only in its first column."""
    return cell or left


def _rank_header_line(line: list[str], date: int) -> tuple[int, bool, int]:
    """Return a sort key that ranks names above units, tags and horizontal rules."""
    words = [
        cell
        for n, cell in enumerate(line)
        if n != date and not re.fullmatch(r"\(.*\)|\[.*\]|#[a-z].*|[-:=]*", cell)
    ]
    return len(words), names.strip_unit(line[date]) in names.CALENDAR, len(set(words))


def _select_date_column(
    candidates: list[int], column_names: list[tuple[str, ...]], body: list[Row]
) -> int:
    """Select among several date columns by name. Raise if that is ambiguous."""
    unique_columns = {tuple(row[n] for row in body): n for n in reversed(candidates)}
    candidates = sorted(unique_columns.values())
    non_year_columns = [
        n for n in candidates if names.strip_unit(column_names[n][0]) not in names.YEAR
    ]
    candidates = non_year_columns or candidates
    for words in (names.DATE, names.CALENDAR):
        if named := [
            n for n in candidates if any(names.strip_unit(x) in words for x in column_names[n])
        ]:
            candidates = named
            break
    if len(candidates) > 1:
        options = names.format_names(column_names[n][0] for n in candidates)
        raise DataError(f"the dates could be in {options}: choose with --date")
    return candidates[0]
