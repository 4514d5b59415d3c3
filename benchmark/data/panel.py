"""A table's rows, filtered and pivoted to series x days."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from commodax.benchmark.data import calendar
from commodax.benchmark.data.calendar import Frequency
from commodax.benchmark.data.config import parse_filters
from commodax.benchmark.data.intraday import (
    find_key_columns,
    find_slot_columns,
    has_repeated_hour,
    rank_slots,
)
from commodax.benchmark.data.limits import check_limit
from commodax.benchmark.data.reading import names
from commodax.benchmark.data.reading.date_candidates import parse_date_candidates
from commodax.benchmark.data.reading.table import SourceTable
from commodax.benchmark.data.steps import parse_resample
from commodax.optimizers.errors import ConfigError, DataError

_MICROSECONDS_PER_DAY = 86_400_000_000
_RECENT_DAY_COUNT = 20


@dataclass(frozen=True, eq=False)
class Panel:
    """The rows that were kept. Without a column of series ids they are one series, named ''."""

    table: SourceTable
    rows: np.ndarray  # (N,), indices in the table
    timestamps: np.ndarray  # (N,) datetime64[us]
    series: tuple[str, ...]
    series_codes: np.ndarray  # (N,), each row's series
    undated_rows: np.ndarray  # rows that passed the filters but have no date
    date_description: str
    cutoff: np.datetime64 | None  # `until`, if the file has later rows
    resample: Frequency | None = None  # the requested frequency

    @property
    def days(self) -> np.ndarray:
        """(D,): the days that have a row, ascending."""
        return self._day_index[0]

    def read_values(self, column: int, average: bool = False) -> np.ndarray:
        """(S, D): a column's numbers. Every cell must be a number or a mark of a missing one."""
        if not self.table.is_date_column_stated:
            self.table.check_own_dates(column, ": name its own with --date")
        has_value = ~np.isnan(self.table.read_numbers(column, self.undated_rows)[0])
        if has_value.any():
            cell = self.table.describe_cell(
                self.table.layout.date_column, self.undated_rows[has_value][0]
            )
            raise DataError(
                f"{cell} is not a date like the others, but its row has a value: correct or remove "
                "the row, or give --date-format"
            )
        values, invalid_rows = self.read_values_leniently(column, average)
        if len(invalid_rows):
            others = f", nor are {len(invalid_rows) - 1:,} more" if len(invalid_rows) > 1 else ""
            raise DataError(
                f"{self.table.describe_cell(column, invalid_rows[0])} is not a number like the "
                f"others{others}: correct it, or leave the cell empty"
            )
        return values

    def read_values_leniently(
        self, column: int, average: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """(S, D) with NaN for text too, and the rows that hold text."""
        values, invalid_rows = self.table.read_numbers(column, self.rows)
        cells = self._cell_indices
        if self._sorted_rows is not None:
            order = self._drop_duplicates(column, values)
            cells, values = _aggregate_by_day(cells[order], values[order], average)
        dense = np.full((len(self.series), len(self.days)), np.nan)
        dense.ravel()[cells] = values
        return dense, invalid_rows

    @cached_property
    def is_intraday(self) -> bool:
        """Whether the rows of a day are separate prices, not duplicates."""
        if self._sorted_rows is None:
            return False
        if self.resample == "daily":
            return True
        is_same_day = np.diff(self._cell_indices[self._sorted_rows]) == 0
        day_count = len(self._sorted_rows) - is_same_day.sum()
        if not self.resample:
            is_same_day &= np.diff(self._times[self._sorted_rows]) != 0
        return bool(is_same_day.sum() > day_count / 2)

    @cached_property
    def slot_columns(self) -> list[int]:
        """The columns that order a day's rows. Only a request to resample makes them count."""
        if not self.resample or len(np.unique(self.timestamps)) > len(self.days):
            return []
        max_daily_rows = int(np.unique(self._cell_indices, return_counts=True)[1].max())
        return find_slot_columns(self.table, self.rows, max_daily_rows, self.resample == "daily")

    def find_partial_last_day(self, column: int) -> np.datetime64 | None:
        """The last day with a value, if it has fewer values and ends earlier than recent days."""
        has_value = ~np.isnan(self.table.read_numbers(column, self.rows)[0])
        day_index = self._day_index[1][has_value]
        times_of_day = self._times[has_value] % _MICROSECONDS_PER_DAY
        by_day = pd.Series(times_of_day).groupby(day_index).agg(["size", "max"])
        if len(by_day) < 3:
            return None
        last, least = by_day.iloc[-1], by_day.iloc[-_RECENT_DAY_COUNT - 1 : -1].min()
        has_times = least["max"] > 0
        is_partial = last["size"] < least["size"] and (last["max"] < least["max"] or not has_times)
        return self.days[by_day.index[-1]] if is_partial else None

    @cached_property
    def _day_index(self) -> tuple[np.ndarray, np.ndarray]:
        return calendar.factorize_days(self.timestamps)

    @cached_property
    def _cell_indices(self) -> np.ndarray:
        """(N,): each row's flat index in series x days."""
        check_limit("cells", len(self.series) * len(self.days))
        return self.series_codes.astype(np.int64) * len(self.days) + self._day_index[1]

    @cached_property
    def _times(self) -> np.ndarray:
        """(N,): microseconds since 1970. A slot's rank counts as that many microseconds."""
        times = self.timestamps.astype("datetime64[us]", copy=False).view(np.int64)
        return times + rank_slots(self.table, self.rows, self.slot_columns)

    @cached_property
    def _sorted_rows(self) -> np.ndarray | None:
        """The rows by series and time, or None if no two share a series and a day."""
        cells = self._cell_indices
        is_occupied = np.zeros(len(self.series) * len(self.days), bool)
        is_occupied[cells] = True
        if is_occupied.sum() == len(cells):
            return None
        order = np.arange(len(cells))
        if self.timestamps[0] > self.timestamps[-1]:
            order = order[::-1]  # in a newest-first file, the upper of two tied rows is the later
        order = order[np.argsort(self._times[order], kind="stable")]
        return order[np.argsort(self.series_codes[order], kind="stable")]

    def _drop_duplicates(self, column: int, values: np.ndarray) -> np.ndarray:
        """The rows that have a value, by series and time. Raises DataError if two conflict."""
        assert self._sorted_rows is not None
        order = self._sorted_rows[~np.isnan(values[self._sorted_rows])]
        is_tied = np.diff(self._cell_indices[order]) == 0
        if self.is_intraday:
            is_tied &= np.diff(self._times[order]) == 0
            is_tied &= ~self._is_repeated_hour(order, is_tied)
        conflicts = np.flatnonzero(is_tied & (np.diff(values[order]) != 0))
        if not len(conflicts):
            return np.delete(order, np.flatnonzero(is_tied))
        first, second = order[conflicts], order[conflicts + 1]
        sample = self.rows[first[:1000]], self.rows[second[:1000]]
        key_columns = [key for key in find_key_columns(self.table, *sample) if key != column]
        if self.resample and self.is_intraday and not key_columns and not self.slot_columns:
            return order  # separate trades that share a timestamp
        days, _ = calendar.factorize_days(self.timestamps[first])
        where = f" of {self.series[self.series_codes[first[0]]]!r}" if self.series[0] else ""
        lines = " and ".join(map(self.table.describe_row, sorted(rows[0] for rows in sample)))
        dates = ", ".join(map(str, days[:5])) + f" and {len(days) - 5:,} more" * (len(days) > 5)
        raise DataError(
            f"{self.table.get_name(column)!r}{where} has conflicting values on {dates} "
            f"(see {lines}): " + self._suggest_fix(key_columns, np.union1d(*sample))
        )

    def _is_repeated_hour(self, order: np.ndarray, is_tied: np.ndarray) -> np.ndarray:
        """Which ties between consecutive rows of `order` the end of daylight saving explains."""
        if not is_tied.any():
            return is_tied
        day_index = self._day_index[1][order[1:]]
        tie_counts = np.bincount(day_index, is_tied, len(self.days))
        row_counts = np.bincount(day_index, minlength=len(self.days))
        # One hour in 25 repeats, and the first or last day of a file can be half a day.
        is_candidate = (tie_counts > 0) & (12 * tie_counts <= row_counts)
        is_candidate[is_candidate] = has_repeated_hour(self.days[is_candidate])
        return is_candidate[day_index]

    def _suggest_fix(self, key_columns: list[int], rows: np.ndarray) -> str:
        """The flags that resolve the conflicting `rows`, which differ in `key_columns`."""
        table = self.table
        resample_advice = (
            " If they are one day's prices, merge them with --resample daily or daily:last"
        ) * (self.resample != "daily")
        if not key_columns:
            return (
                "keep one row for each date or, if this is a panel, name its ids with --series."
                + resample_advice
            )
        keys = [
            f"{table.get_name(column)!r} "
            f"({names.format_names(table.read_labels(column, rows)[0], 3)})"
            for column in key_columns[:12]
        ]
        return (
            f"the rows differ in {', '.join(keys)}. Name a panel's ids with --series COLUMN, and "
            f"keep one kind of row with --where COLUMN=VALUE.{resample_advice}"
        )


def select_panel(table: SourceTable, config: Mapping[str, Any]) -> Panel:
    """The rows that pass a config's `where`, `since` and `until`, by its `series`."""
    timestamps, date_description = table.read_dates()
    rows = _filter_rows(table, parse_filters(config.get("where")))
    is_undated = np.isnat(timestamps[rows])
    rows, undated_rows = rows[~is_undated], rows[is_undated]
    if not len(rows):
        raise DataError(f"no row has a date in {table.get_name(table.layout.date_column)!r}")
    is_in_range, cutoff = _filter_date_range(
        timestamps[rows], config.get("since"), config.get("until")
    )
    rows = rows[is_in_range]
    series, codes = [""], np.zeros(len(rows), np.int8)
    if config.get("series") is not None:
        column = table.find_column(config["series"])
        series, codes = table.read_labels(column, rows)
        if not series[0]:
            raise DataError(f"{table.describe_cell(column, rows[codes == 0][0])} names no series")
    resample, _ = parse_resample(config.get("resample"))
    return Panel(
        table,
        rows,
        timestamps[rows],
        tuple(series),
        codes,
        undated_rows,
        date_description,
        cutoff,
        resample,
    )


def _filter_rows(table: SourceTable, where: dict[str, list[str]]) -> np.ndarray:
    rows = np.arange(len(table))
    for name, values in where.items():
        labels, codes = table.read_labels(table.find_column(name), rows)
        keys = [names.normalize_name(label) for label in labels]
        expected_keys = [names.normalize_name(value) for value in values]
        for value, key in zip(values, expected_keys, strict=True):
            if key not in keys:
                hint = names.format_suggestions(value, labels) + table.grid.encoding_hint
                raise DataError(f"no row left has {name}={value}. {hint}")
        rows = rows[np.isin(keys, expected_keys)[codes]]
    return rows


def _filter_date_range(
    timestamps: np.ndarray, since: Any, until: Any
) -> tuple[np.ndarray | slice, np.datetime64 | None]:
    """Which rows lie between two dates. A month does if any of it does, whatever its stamp."""
    if since is None and until is None:
        return slice(None), None
    days, day_index = calendar.factorize_days(timestamps)
    first, last = calendar.get_date_extents(days, calendar.infer_frequency(days))
    start = last[0] if since is None else parse_bound("since", since)[0]
    end = first[-1] if until is None else parse_bound("until", until)[1]
    is_in_range = (last >= start) & (first <= end)
    if not is_in_range.any():
        raise DataError(f"--since and --until leave none of its dates, {days[0]} to {days[-1]}")
    return is_in_range[day_index], None if is_in_range[-1] else end


def parse_bound(flag: str, value: Any) -> tuple[np.datetime64, np.datetime64]:
    """The first and last day of a year, quarter, month or day."""
    candidates = parse_date_candidates(str(value))
    year, month, day = candidates.by_order[2] if candidates else (0, 0, 0)
    try:
        date = np.array([f"{year}-{month:02}-{day:02}"], "datetime64[D]")
    except ValueError:
        year = 0
    if not candidates or year < 100:
        raise ConfigError(
            f"--{flag} takes a date such as 2014, 2014-01 or 2014-01-31, not {value!r}"
        )
    first, last = calendar.get_date_extents(
        date, calendar.FREQUENCY_BY_PRECISION.get(candidates.precision, "daily")
    )
    return first[0], last[0]


def _aggregate_by_day(
    cells: np.ndarray, values: np.ndarray, average: bool
) -> tuple[np.ndarray, ...]:
    """The last or the mean value of each run of equal cells."""
    first = np.flatnonzero(np.diff(cells, prepend=-1))
    counts = np.diff(first, append=len(cells))
    if average and len(first):
        return cells[first], np.add.reduceat(values, first) / counts
    return cells[first], values[first + counts - 1]
