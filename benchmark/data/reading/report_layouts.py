"""Normalization of tables laid out for print: labels written once per group, and summary rows."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa

from commodax.benchmark.data.reading.date_candidates import get_precision
from commodax.benchmark.data.reading.grid import Grid, factorize_text, is_text, to_text

_PERIODS_PER_YEAR = {"year": 1, "half-year": 2, "quarter": 4, "month": 12}
_SAMPLE_SIZE = 30


def fill_down(column: pa.Array, is_included: np.ndarray | bool = True) -> pa.Array:
    """Give each blank cell where `is_included` the nearest non-blank value above it."""
    indices = np.arange(len(column))
    is_blank = _find_blanks(column)
    sources = np.maximum.accumulate(np.where(is_blank, 0, indices))
    return column.take(np.where(is_blank & is_included, sources, indices))


def fill_down_years(grid: Grid, year_column: int, month_column: int) -> Grid:
    """Repeat a year that is written only once on the following rows of a month or quarter."""
    texts, codes = factorize_text(grid.columns[month_column])
    is_period = np.array([get_precision(f"2000-{text}") in ("month", "quarter") for text in texts])
    columns = list(grid.columns)
    columns[year_column] = fill_down(columns[year_column], is_period[codes])
    return replace(grid, columns=columns)


def _find_blanks(column: pa.Array) -> np.ndarray:
    texts, codes = factorize_text(column)
    return codes == (texts.index("") if "" in texts else -1)


def is_group_label(labels: pa.Array, dates: pa.Array) -> bool:
    """Return whether each label applies to the rows below it too, as merged cells do.

    Then dates repeat among the unlabelled rows, but never under one label.
    """
    if not is_text(labels) or len(labels) < 4 or not labels[0].as_py() or labels[1].as_py():
        return False
    is_dated = ~_find_blanks(dates)
    is_blank, date_codes = _find_blanks(labels)[is_dated], factorize_text(dates)[1][is_dated]
    keys = np.cumsum(~is_blank) * len(dates) + date_codes
    return (
        len(np.unique(keys)) == len(keys) and len(np.unique(date_codes[is_blank])) < is_blank.sum()
    )


def drop_summary_rows(grid: Grid, start: int, dates: pa.Array) -> Grid:
    """Drop the yearly or quarterly rows that accompany a finer series, as in ONS and BLS files.

    `dates` are the cells of the rows from `start`. Return `grid` itself unless nearly every year
    or quarter has such a row: a few are more likely truncated dates, which are errors.
    """
    sample = [*to_text(dates[:_SAMPLE_SIZE]).to_pylist(), *to_text(dates[-1:]).to_pylist()]
    if len({get_precision(text) for text in sample} & _PERIODS_PER_YEAR.keys()) < 2:
        return grid
    texts, codes = factorize_text(dates)
    precisions = [get_precision(text) for text in texts]
    counts = Counter(precision for precision in precisions if precision)
    kept, kept_count = counts.most_common(1)[0]
    if kept not in _PERIODS_PER_YEAR:
        return grid
    year_count = kept_count / _PERIODS_PER_YEAR[kept]
    dropped = [
        precision
        for precision, frequency in _PERIODS_PER_YEAR.items()
        if frequency < _PERIODS_PER_YEAR[kept]
        and counts[precision] >= max(2, year_count * frequency - 2)
    ]
    if not dropped:
        return grid
    is_dropped = np.array([precision in dropped for precision in precisions])[codes]
    rows = np.delete(np.arange(len(grid)), start + np.flatnonzero(is_dropped))
    return replace(
        grid,
        columns=[column.take(rows) for column in grid.columns],
        kind=f"{grid.kind}, without the rows for each {' and '.join(dropped)}",
        source_numbers=rows + 1 if grid.source_numbers is None else grid.source_numbers[rows],
    )
