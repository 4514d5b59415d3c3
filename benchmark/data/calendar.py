"""Frequencies, the period that contains a date, and frequency inference.

Dates are datetime64[D]. A period is an integer index from 1970. Weeks run Monday to Sunday.
"""

from typing import Literal, NamedTuple

import numpy as np

# These names are stored in result stores and saved models.
Frequency = Literal[
    "daily",
    "weekly",
    "ten-day",
    "ten-day (mid-period)",
    "fortnightly",
    "twice-monthly",
    "twice-monthly (mid-period)",
    "monthly",
    "13-week",
    "quarterly",
    "half-yearly",
    "yearly",
]


class _FrequencySpec(NamedTuple):
    unit: str
    max_days: int
    season: int


_SPECS: dict[Frequency, _FrequencySpec] = {
    "daily": _FrequencySpec("day", 1, 1),
    "weekly": _FrequencySpec("week", 7, 52),
    "ten-day": _FrequencySpec("ten-day period", 11, 36),
    "ten-day (mid-period)": _FrequencySpec("ten-day period", 11, 36),
    "fortnightly": _FrequencySpec("fortnight", 14, 26),
    "twice-monthly": _FrequencySpec("half-month", 16, 24),
    "twice-monthly (mid-period)": _FrequencySpec("half-month", 16, 24),
    "monthly": _FrequencySpec("month", 31, 12),
    # Models derive the seasonal phase from the calendar quarter, which these dates drift across.
    "13-week": _FrequencySpec("quarter", 92, 1),
    "quarterly": _FrequencySpec("quarter", 92, 4),
    "half-yearly": _FrequencySpec("half-year", 184, 2),
    "yearly": _FrequencySpec("year", 366, 1),
}
UNITS = {frequency: spec.unit for frequency, spec in _SPECS.items()}
DAYS = {frequency: spec.max_days for frequency, spec in _SPECS.items()}
SEASONS = {frequency: spec.season for frequency, spec in _SPECS.items()}
DAY = np.timedelta64(1, "D")

# Calendar periods, by their length in months.
MONTH_COUNTS: dict[Frequency, int] = {"monthly": 1, "quarterly": 3, "half-yearly": 6, "yearly": 12}
# The days of the month on which sub-monthly periods start. The boundaries lie between the usual
# quote days (1/11/21, 10/20/31, 1/15, 15/31; mid-period: 5/15/25, 7/22), so a quote that a weekend
# shifts stays in its period.
START_DAYS: dict[Frequency, tuple[int, ...]] = {
    "ten-day": (6, 16, 26),
    "ten-day (mid-period)": (1, 11, 21),
    "twice-monthly": (8, 23),
    "twice-monthly (mid-period)": (1, 16),
}
# Frequencies whose periods only index the steps: the bounds say nothing about what a price covers.
INDEX_ONLY: tuple[Frequency, ...] = ("fortnightly", *START_DAYS, "13-week")
# The period that a date covers, by the precision that it is written with.
FREQUENCY_BY_PRECISION: dict[str, Frequency] = {
    "half-year": "half-yearly",
    "year": "yearly",
    "quarter": "quarterly",
    "month": "monthly",
}
_QUARTER_TRADING_DAYS = 65
_DAY_COUNTS = {"weekly": 7, "fortnightly": 14}
_HALF_QUARTER = 45 * DAY  # 13-week periods are centred on the calendar quarters' boundaries


def get_today() -> np.datetime64:
    """The local date."""
    return np.datetime64("today")


def get_period_indices(dates: np.ndarray, frequency: Frequency) -> np.ndarray:
    """The index of the period that contains each date."""
    if frequency in MONTH_COUNTS:
        return dates.astype("datetime64[M]").astype(np.int64) // MONTH_COUNTS[frequency]
    dates = dates.astype("datetime64[D]")
    if frequency in START_DAYS:
        start_days = START_DAYS[frequency]
        slot = np.searchsorted(start_days, get_days_of_month(dates), side="right") - 1
        return get_period_indices(dates, "monthly") * len(start_days) + slot
    if frequency == "13-week":
        return get_period_indices(dates + _HALF_QUARTER, "quarterly")
    days = dates.astype(np.int64)
    return days if frequency == "daily" else (days + 3) // _DAY_COUNTS[frequency]


def get_period_starts(period: np.ndarray, frequency: Frequency) -> np.ndarray:
    """The first day of each period."""
    if frequency in MONTH_COUNTS:
        return (period * MONTH_COUNTS[frequency]).astype("datetime64[M]").astype("datetime64[D]")
    if frequency in START_DAYS:
        month, slot = np.divmod(period, len(START_DAYS[frequency]))
        return (
            get_period_starts(month, "monthly") + (np.take(START_DAYS[frequency], slot) - 1) * DAY
        )
    if frequency == "13-week":
        return get_period_starts(period, "quarterly") - _HALF_QUARTER
    days = period if frequency == "daily" else period * _DAY_COUNTS[frequency] - 3
    return days.astype("datetime64[D]")


def get_period_ends(period: np.ndarray, frequency: Frequency) -> np.ndarray:
    """The last day of each period."""
    return get_period_starts(period + 1, frequency) - DAY


def get_date_extents(dates: np.ndarray, frequency: Frequency) -> tuple[np.ndarray, np.ndarray]:
    """The first and last day that each date certainly covers.

    A week's date may open or close it, so it covers only itself.
    """
    if frequency not in MONTH_COUNTS:
        return dates, dates
    period = get_period_indices(dates, frequency)
    return get_period_starts(period, frequency), get_period_ends(period, frequency)


def is_future_period(dates: np.ndarray, frequency: Frequency) -> np.ndarray:
    """Whether each date's period starts in the future, in every time zone."""
    return get_period_starts(get_period_indices(dates, frequency), frequency) > get_today() + DAY


def factorize_days(timestamps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct days of `timestamps`, ascending, and each timestamp's index into them."""
    days = timestamps.astype("datetime64[D]").view(np.int64)
    offsets = days - days.min()
    is_present = np.zeros(offsets.max() + 1, bool)
    is_present[offsets] = True
    distinct = np.flatnonzero(is_present) + days.min()
    return distinct.astype("datetime64[D]"), (np.cumsum(is_present) - 1)[offsets]


def get_weekdays(dates: np.ndarray) -> np.ndarray:
    """0 for Monday to 6 for Sunday."""
    return (dates.astype(np.int64) + 3) % 7


def infer_trading_week(dates: np.ndarray) -> list[bool]:
    """The days of the week, from Monday, on which a daily series has recent prices."""
    counts = np.bincount(get_weekdays(dates[-_QUARTER_TRADING_DAYS:]), minlength=7)
    is_traded = counts > counts.max() / 4
    if len(dates) < 10:
        is_traded[:5] = True
    return is_traded.tolist()


def get_days_of_month(dates: np.ndarray) -> np.ndarray:
    """1 to 31 for each date."""
    return (dates - dates.astype("datetime64[M]")).astype(np.int64) + 1


def infer_frequency(dates: np.ndarray) -> Frequency:
    """The lowest frequency whose periods mostly contain one of these sorted, distinct dates."""
    if len(dates) < 2:
        return "daily"
    spacings = np.diff(dates).view(np.int64)
    median_spacing = np.median(spacings)
    if frequency := _match_regular_frequency(dates, spacings, median_spacing):
        return frequency
    candidates: tuple[Frequency, ...] = ("yearly", "quarterly", "monthly", "weekly")
    for frequency in candidates:
        if median_spacing >= 0.7 * DAYS[frequency]:
            collides = np.diff(get_period_indices(dates, frequency)) == 0
            if collides.mean() <= 0.1 or (collides.sum() == 1 and len(dates) > 4):
                return frequency
    return "daily"


def _match_regular_frequency(
    dates: np.ndarray, spacings: np.ndarray, median_spacing: float
) -> Frequency | None:
    """An uncommon frequency, if at least 80% of the `spacings` are exactly one of its steps."""
    candidates: list[Frequency] = []
    if 9 <= median_spacing <= 12:
        candidates = ["ten-day", "ten-day (mid-period)"]
    elif 13 <= median_spacing <= 18:
        candidates = ["twice-monthly", "twice-monthly (mid-period)"]
        if np.mean(spacings % 14 == 0) >= 0.7:
            candidates.insert(0, "fortnightly")
    elif median_spacing == 91 and has_fixed_weekday(dates):
        candidates = ["quarterly", "13-week"]
    elif 175 <= median_spacing <= 190:
        candidates = ["half-yearly"]
    if not candidates or len(dates) < 4:
        return None
    period_steps = {
        frequency: np.diff(get_period_indices(dates, frequency)) for frequency in candidates
    }
    best = max(candidates, key=lambda frequency: np.sum(period_steps[frequency] == 1))
    steps = period_steps[best]
    return best if np.mean(steps == 1) >= 0.8 and np.mean(steps == 0) <= 0.05 else None


def infer_observed_frequency(days: np.ndarray, values: np.ndarray) -> Frequency:
    """The frequency of the fullest series in `values` (S, D)."""
    observed = ~np.isnan(values)
    return infer_frequency(days[observed[observed.sum(axis=1).argmax()]])


def infer_weekday(dates: np.ndarray) -> int:
    """The day of the week that a weekly series is stamped with."""
    return find_mode(get_weekdays(dates))


def has_fixed_weekday(dates: np.ndarray) -> bool:
    """Whether at least 90% of `dates` fall on one day of the week."""
    return bool(np.mean(get_weekdays(dates) == infer_weekday(dates)) >= 0.9)


def has_fixed_day_of_month(dates: np.ndarray) -> bool:
    """Whether at least 90% of `dates` fall on one day of the month."""
    days = get_days_of_month(dates)
    return bool(np.mean(days == find_mode(days)) >= 0.9)


def find_mode(offsets: np.ndarray) -> int:
    """The most frequent of the integer or timedelta `offsets`; the smallest in a tie."""
    values, counts = np.unique(offsets.astype(np.int64), return_counts=True)
    return int(values[counts.argmax()])
