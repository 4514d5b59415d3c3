"""Detection of dates whose year is mistyped, such as 0220 or 2002 for 2020."""

from collections.abc import Callable

import numpy as np

from commodax.benchmark.data.reading.time_zones import MICROSECONDS_PER_DAY
from commodax.optimizers.errors import DataError

_MIN_JUMP_DAYS = 300
_MIN_ISOLATION_DAYS = 50 * 365
_MIN_SORTED_FRACTION = 0.8
_MAX_NEIGHBOUR_STEPS = 5  # a weekend and holidays, in daily data


def check_years(timestamps: np.ndarray, describe_cell: Callable[[int], str]) -> None:
    """Raise DataError naming the first row whose year contradicts the other rows."""
    rows = np.flatnonzero(~np.isnat(timestamps))
    days = (timestamps.view(np.int64)[rows] // MICROSECONDS_PER_DAY).view("datetime64[D]")
    if len(days) < 4:
        return
    if (index := _find_isolated_date(days)) is not None:
        raise DataError(
            f"{describe_cell(int(rows[index]))} is more than 50 years from the other dates: "
            "correct its year, or remove the row"
        )
    if mistyped := _find_mistyped_year(days):
        index, expected = mistyped
        raise DataError(
            f"{describe_cell(int(rows[index]))} is out of order, where {expected} would fit: "
            "correct its year or, if it is right, sort the rows by date"
        )


def _find_isolated_date(days: np.ndarray) -> int | None:
    """Return the first index of a minority that a gap longer than all the rest separates."""
    numbers = days.view(np.int64)
    if np.ptp(numbers) < _MIN_ISOLATION_DAYS:
        return None
    unique = np.unique(numbers)
    gaps = np.diff(unique)
    index = int(gaps.argmax())
    is_early = numbers <= unique[index]
    is_minority = is_early if is_early.mean() < 0.5 else ~is_early
    if gaps[index] < max(_MIN_ISOLATION_DAYS, int(np.ptp(numbers[~is_minority]))):
        return None
    return int(is_minority.argmax()) if is_minority.mean() <= 0.25 else None


def _find_mistyped_year(days: np.ndarray) -> tuple[int, np.datetime64] | None:
    """In sorted rows, find a date that is out of order but would fit with another year."""
    steps = np.diff(days.view(np.int64))
    jumps = np.flatnonzero(np.abs(steps) > _MIN_JUMP_DAYS)
    if not len(jumps):
        return None
    rising_fraction = np.count_nonzero(steps > 0) / np.count_nonzero(steps)
    if max(rising_fraction, 1 - rising_fraction) < _MIN_SORTED_FRACTION:
        return None
    direction = 1 if rising_fraction > 0.5 else -1
    numbers = direction * days.view(np.int64)  # ascending, whatever the file's order
    max_distance = _MAX_NEIGHBOUR_STEPS * int(np.median(np.abs(steps[steps != 0][-1000:])))
    for reversal in jumps[direction * steps[jumps] < 0].tolist():
        for index in (reversal, reversal + 1):
            is_first, is_last = index == 0, index == len(days) - 1
            lower = numbers[1] - max_distance if is_first else numbers[index - 1]
            upper = numbers[-2] + max_distance if is_last else numbers[index + 1]
            if not 0 < upper - lower <= max_distance:
                continue
            between = (direction * np.arange(lower + 1, upper)).astype("datetime64[D]")
            matches = between[_get_month_and_day(between) == _get_month_and_day(days[index])]
            if len(matches):
                return index, matches[-1 if is_first else 0]
    return None


def _get_month_and_day(days: np.ndarray) -> np.ndarray:
    """Return an integer that is equal for the same month and day of any year."""
    months = days.astype("datetime64[M]")
    return months.astype(np.int64) % 12 * 31 + (days - months).astype(np.int64)
