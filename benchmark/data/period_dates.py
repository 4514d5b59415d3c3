"""The date convention of a series, applied to its missing and future periods."""

from collections.abc import Iterator

import numpy as np

from commodax.benchmark.data import calendar
from commodax.benchmark.data.calendar import DAY, Frequency, find_mode

RECENT_DATE_COUNT = 260  # dates from which the current convention is inferred
THIRTEEN_WEEKS = 91 * DAY
MAX_ROLL = 4 * DAY  # how far a weekend and a holiday move a period-end date
MAX_CLOSURE = 7 * DAY  # a date further from its period's end is not a period-end quote


def assign_dates(period: np.ndarray, frequency: Frequency, known_dates: np.ndarray) -> np.ndarray:
    """A date for each `period`, by the convention that best reproduces `known_dates`."""
    if frequency == "13-week":
        known_periods = calendar.get_period_indices(known_dates, frequency)
        previous = (np.searchsorted(known_periods, period, side="right") - 1).clip(0)
        return known_dates[previous] + (period - known_periods[previous]) * THIRTEEN_WEEKS
    known_dates = known_dates[-RECENT_DATE_COUNT:]
    if frequency in calendar.MONTH_COUNTS:
        return _assign_monthly_dates(period, frequency, known_dates)
    if frequency in calendar.START_DAYS:
        return _assign_submonthly_dates(period, frequency, known_dates)
    offsets = known_dates - calendar.get_period_starts(
        calendar.get_period_indices(known_dates, frequency), frequency
    )
    return calendar.get_period_starts(period, frequency) + find_mode(offsets) * DAY


def extend_dates(dates: np.ndarray, frequency: Frequency, count: int) -> np.ndarray:
    """The `count` dates after `dates`. Daily dates follow the trading week, ignoring holidays."""
    steps = np.arange(1, count + 1)
    if frequency == "daily":
        weekmask = calendar.infer_trading_week(dates)
        return np.busday_offset(dates[-1], steps, roll="backward", weekmask=weekmask)
    if _has_13_week_steps(dates, frequency):
        return dates[-1] + steps * THIRTEEN_WEEKS
    return assign_dates(
        calendar.get_period_indices(dates[-1:], frequency) + steps, frequency, dates
    )


def find_unfinished_due_date(dates: np.ndarray, frequency: Frequency) -> np.datetime64 | None:
    """The day on which the last period's price becomes final, if `dates[-1]` is a partial value.

    Periods that have not begun give None: they hold forecasts, which callers report separately.
    """
    period = calendar.get_period_indices(dates, frequency)
    earlier_dates = dates[period < period[-1]][-RECENT_DATE_COUNT:]
    if frequency == "daily" or not len(earlier_dates):
        return None
    if calendar.is_future_period(dates[-1:], frequency)[0]:
        return None
    last_date, today = dates[-1], calendar.get_today()
    step_count = period[-1] - calendar.get_period_indices(earlier_dates[-1:], frequency)[0]
    usual_date = extend_dates(earlier_dates, frequency, step_count)[-1]
    if frequency in calendar.MONTH_COUNTS and not _has_13_week_steps(earlier_dates, frequency):
        period_end = calendar.get_period_ends(period[-1:], frequency)[0]
        if calendar.has_fixed_day_of_month(dates):
            return period_end if period_end > today else None
        distances = calendar.get_date_extents(earlier_dates, frequency)[1] - earlier_dates
        at_period_end = len(earlier_dates) >= 3 and np.mean(distances <= MAX_ROLL) >= 0.9
        if at_period_end and period_end - last_date > MAX_CLOSURE:
            return period_end
        if not at_period_end:
            usual_date = last_date
    # A market east of the user can already have tomorrow's price.
    if last_date > today + DAY:
        return last_date
    return usual_date if usual_date > max(last_date, today) else None


def find_coverage_ends(dates: np.ndarray, frequency: Frequency) -> np.ndarray:
    """The last day that each value of an INDEX_ONLY frequency may cover.

    Dates that can open a period (the 1st and 16th, or Mondays) cover the days up to the next date.
    """
    if frequency in calendar.START_DAYS:
        month_starts = np.sum(calendar.get_days_of_month(dates) == 1)
        month_ends = np.sum(calendar.get_days_of_month(dates + DAY) == 1)
        opens_period = bool(month_starts > month_ends)
    else:
        opens_period = calendar.infer_weekday(dates) in (0, 6)
    if not opens_period:
        return dates
    next_dates = assign_dates(calendar.get_period_indices(dates, frequency) + 1, frequency, dates)
    return np.maximum(next_dates - DAY, dates)


def _has_13_week_steps(dates: np.ndarray, frequency: Frequency) -> bool:
    """Whether the dates are 13 weeks apart, even if each has a calendar quarter to itself."""
    if frequency != "quarterly":
        return frequency == "13-week"
    # Last business days of quarters can be Fridays eight times in a row.
    return len(dates) >= 10 and calendar.has_fixed_weekday(dates[-20:])


def _assign_monthly_dates(
    period: np.ndarray, frequency: Frequency, known_dates: np.ndarray
) -> np.ndarray:
    """Dates of missing periods are part of the dataset digest, so keep these conventions fixed."""
    month_count = calendar.MONTH_COUNTS[frequency]
    known_months = calendar.get_period_indices(known_dates, "monthly")
    months = np.append(known_months, period * month_count + find_mode(known_months % month_count))
    first, last = (
        calendar.get_period_starts(months, "monthly"),
        calendar.get_period_ends(months, "monthly"),
    )
    offset = find_mode(calendar.get_days_of_month(known_dates) - 1)
    conventions = [
        last,
        np.minimum(first + offset * DAY, last),
        np.busday_offset(last, 0, roll="backward"),
        np.busday_offset(first, 0, roll="forward"),
    ]
    return _apply_best_convention(conventions, known_dates)


def _assign_submonthly_dates(
    period: np.ndarray, frequency: Frequency, known_dates: np.ndarray
) -> np.ndarray:
    """Each of a month's two or three slots has its own convention."""
    slot_count = len(calendar.START_DAYS[frequency])
    known_months, known_slots = np.divmod(
        calendar.get_period_indices(known_dates, frequency), slot_count
    )
    first, last = (
        calendar.get_period_starts(period, frequency),
        calendar.get_period_ends(period, frequency),
    )
    dates = first + (last - first) // 2
    for slot in np.unique(known_slots):
        is_known, is_requested = known_slots == slot, period % slot_count == slot
        months = np.append(known_months[is_known], period[is_requested] // slot_count)
        conventions = list(_generate_slot_conventions(months, known_dates[is_known]))
        dates[is_requested] = _apply_best_convention(conventions, known_dates[is_known])
    return dates.clip(first, last)


def _generate_slot_conventions(months: np.ndarray, known_dates: np.ndarray) -> Iterator[np.ndarray]:
    """Candidate dates in `months`, whose first entries are the months of `known_dates`."""
    first, last = (
        calendar.get_period_starts(months, "monthly"),
        calendar.get_period_ends(months, "monthly"),
    )
    from_first, from_last = (known_dates - edge[: len(known_dates)] for edge in (first, last))
    fixed = [
        last + find_mode(from_last) * DAY,
        np.minimum(first + find_mode(from_first) * DAY, last),
    ]
    yield from fixed
    for dates in fixed:
        yield np.busday_offset(dates, 0, roll="backward")
        yield np.busday_offset(dates, 0, roll="forward")
    # The n-th weekday of the month, such as an auction on the first and third Tuesday.
    weekmask = np.arange(7) == calendar.infer_weekday(known_dates)
    for anchor in (first, last + DAY):
        week = find_mode((known_dates - anchor[: len(known_dates)]).astype(np.int64) // 7)
        yield np.busday_offset(anchor, week, roll="forward", weekmask=weekmask)


def _apply_best_convention(conventions: list[np.ndarray], known_dates: np.ndarray) -> np.ndarray:
    """Each convention starts with its version of `known_dates`. Returns the rest of the best."""
    count = len(known_dates)
    return max(conventions, key=lambda dates: np.sum(dates[:count] == known_dates))[count:]
