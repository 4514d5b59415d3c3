"""Files with several rows a day: delivery slots, clock changes, and columns that identify rows."""

import re

import numpy as np
import pandas as pd

from commodax.benchmark.data.reading.table import SourceTable

SLOT_NAMES = frozenset(
    (
        *("slot", "time slot", "block", "time block", "time", "half hour"),
        *("hour", "hours", "hr", "he", "hour ending", "hour beginning", "delivery hour"),
        *("interval", "delivery interval", "trading interval"),
        *("period", "settlement period", "settlementperiod", "trading period"),
        *("stunde", "heure", "hora", "ora", "час", "时段", "时刻", "時刻コード"),
    )
)
# One zone for each daylight saving rule.
DST_ZONES = (
    "Europe/Berlin",
    "America/New_York",
    "Australia/Sydney",
    "Pacific/Auckland",
    "America/Santiago",
    "America/Sao_Paulo",
    "America/Mexico_City",
)


def find_slot_columns(
    table: SourceTable, rows: np.ndarray, max_daily_rows: int, accept_any_name: bool
) -> list[int]:
    """The columns that number or time the rows of a day.

    A market's id can look like a slot number, so only SLOT_NAMES count unless `accept_any_name`.
    """
    others = [
        column for column in range(len(table.layout.names)) if column != table.layout.date_column
    ]
    named = [
        c for c in table.filter_by_name(SLOT_NAMES, others) if _has_slot_labels(table, c, rows)
    ]
    if named or not accept_any_name:
        return named
    return [column for column in others if _has_slot_values(table, column, rows, max_daily_rows)][
        :1
    ]


def rank_slots(table: SourceTable, rows: np.ndarray, columns: list[int]) -> np.ndarray:
    """(N,): each row's rank within its day, by the numbers in the slot `columns`."""
    ranks = np.zeros(len(rows), np.int64)
    for column in columns:
        labels, codes = table.read_labels(column, rows)
        keys = [([int(digits) for digits in re.findall(r"\d+", label)], label) for label in labels]
        order = sorted(range(len(labels)), key=keys.__getitem__)
        ranks = ranks * len(labels) + np.argsort(order)[codes]
    return ranks


def find_key_columns(
    table: SourceTable, first_rows: np.ndarray, second_rows: np.ndarray
) -> list[int]:
    """The columns of labels or integer ids that distinguish pairs of rows with the same time."""
    key_columns = []
    rows = np.concatenate([first_rows, second_rows])
    # `SourceTable.get_cells` treats a row array of the table's length as all rows, in file order.
    distinct_rows, positions = np.unique(rows, return_inverse=True)
    for column in range(len(table.layout.names)):
        if column == table.layout.date_column:
            continue
        labels, codes = table.read_labels(column, distinct_rows)
        differs = np.not_equal(*np.split(codes[positions], 2))
        if column not in table.numeric_columns:
            is_key = differs.any()
        else:
            is_integer = all(label.isdigit() for label in labels)
            is_key = is_integer and differs.all() and 2 * len(labels) <= len(distinct_rows)
        if is_key:
            key_columns.append(column)
    return key_columns


def has_repeated_hour(days: np.ndarray) -> np.ndarray:
    """Whether daylight saving time ends on each of the distinct `days` in one of DST_ZONES."""
    result = np.zeros(len(days), bool)
    for hour in (1, 2, 23):
        times = pd.DatetimeIndex(days + np.timedelta64(60 * hour + 30, "m"))
        for zone in DST_ZONES:
            result |= times.tz_localize(zone, ambiguous="NaT", nonexistent="shift_forward").isna()
    return result


def _has_slot_labels(table: SourceTable, column: int, rows: np.ndarray) -> bool:
    """Whether the labels sort by their numbers, which 12-hour times and contract months do not."""
    labels, _ = table.read_labels(column, rows)
    is_sortable = (re.search(r"\d", x) and not re.search(r"(?i)[ap]m|^[mqy]", x) for x in labels)
    return 1 < len(labels) <= 1440 and all(is_sortable)


def _has_slot_values(
    table: SourceTable, column: int, rows: np.ndarray, max_daily_rows: int
) -> bool:
    """Whether the column holds times of day, or counts from 0 or 1 to at most `max_daily_rows`."""
    labels, _ = table.read_labels(column, rows[: 50 * max_daily_rows])
    if all(re.match(r"\d?\d:\d\d", label) for label in labels):
        return _has_slot_labels(table, column, rows)
    if not 1 < len(labels) <= max_daily_rows or not all(label.isdecimal() for label in labels):
        return False
    return max(map(int, labels)) <= len(labels)
