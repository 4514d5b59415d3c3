"""As-of joins: a covariate's latest published value at each of the target's steps."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from commodax.benchmark.data import calendar
from commodax.benchmark.data.calendar import Frequency
from commodax.benchmark.data.period_dates import find_coverage_ends
from commodax.benchmark.data.steps import Steps
from commodax.optimizers.errors import ConfigError


@dataclass(frozen=True)
class Lag:
    """The delay between a period's end and the publication of its value."""

    days: int = 0
    months: int = 0

    @classmethod
    def parse(cls, text: Any) -> "Lag":
        """Parse 0, 15, 15d, 2w, 1m or `1 month`. A bare number is days."""
        units = "d|days?|w|weeks?|m|mo|months?"
        if not (match := re.fullmatch(rf"(\d{{1,4}}) ?({units})?", str(text).strip().lower())):
            raise ConfigError(f"--lag takes a delay such as 0, 15d, 2w or 1m, not {text!r}")
        count, unit = int(match[1]), (match[2] or "d")[0]
        return cls(months=count) if unit == "m" else cls(days=count * (7 if unit == "w" else 1))

    def __str__(self) -> str:
        count, unit = (self.months, "month") if self.months else (self.days, "day")
        return f"{count} {unit}{'s' * (count != 1)}"

    def get_publication_days(self, ends: np.ndarray) -> np.ndarray:
        """Publication days. A month after a month's end is the next month's end."""
        if self.months:
            moved = pd.DatetimeIndex(ends + calendar.DAY) + pd.DateOffset(months=self.months)
            ends = moved.to_numpy("datetime64[D]") - calendar.DAY
        return ends + self.days * calendar.DAY


@dataclass(frozen=True, eq=False)
class Covariate:
    """One candidate predictor at each step: (S, T), or (1, T) if the series share it."""

    name: str
    known: np.ndarray
    same_period: np.ndarray
    description: str  # its frequency, source and lag


def join_as_of(
    name: str, days: np.ndarray, values: np.ndarray, lag: Lag, steps: Steps, source: str
) -> Covariate:
    """Join `values` (S or 1, D), dated `days`, as of each step."""
    frequency = calendar.infer_observed_frequency(days, values)
    description = f"{frequency}, from {source}, lag {lag}"
    is_aligned = frequency == steps.frequency == "daily" and np.array_equal(days, steps.dates)
    if is_aligned and lag == Lag() and not np.isnan(values).any():
        return Covariate(name, values, values, description)
    first, last, origins = _get_period_bounds(days, frequency, steps)
    # Forward-fill for at most `max_age_days`, about three publication periods.
    max_age_days = max(14, 3 * calendar.DAYS[frequency] - 7)
    latest = np.maximum.accumulate(np.where(np.isnan(values), -1, np.arange(len(days))), axis=1)

    def sample_as_of(publication_days: np.ndarray) -> np.ndarray:
        last_published = np.searchsorted(publication_days, origins, side="right") - 1
        index = np.where(last_published < 0, -1, latest[:, last_published])
        is_fresh = (index >= 0) & (
            (origins - publication_days[index]).view(np.int64) <= max_age_days
        )
        return np.where(is_fresh, np.take_along_axis(values, index, axis=1), np.nan)

    return Covariate(
        name, sample_as_of(lag.get_publication_days(last)), sample_as_of(first), description
    )


def _get_period_bounds(
    days: np.ndarray, frequency: Frequency, steps: Steps
) -> tuple[np.ndarray, ...]:
    """The first and last day of each value's period, and the day to read it on for each step."""
    if frequency == "daily":
        return days, days, steps.origins
    if frequency in calendar.INDEX_ONLY:
        if frequency == steps.frequency and np.isin(days, steps.dates).any():
            shared = days[(days >= steps.dates[0]) & (days <= steps.dates[-1])]
            if np.isin(shared, steps.dates).mean() > 0.9:
                return days, days, steps.origins
        return days, find_coverage_ends(days, frequency), steps.origins
    if frequency != "weekly":
        ends = calendar.get_date_extents(steps.dates, steps.frequency)[1]
        shares_dates = np.isin(days, steps.dates).sum() > 0.9 * min(len(days), len(steps.dates))
        origins = ends if shares_dates else np.where(steps.is_early, steps.origins, ends)
        return *calendar.get_date_extents(days, frequency), origins
    weekday = calendar.infer_weekday(days)
    if steps.frequency == "weekly" and weekday == calendar.infer_weekday(steps.dates):
        week = calendar.get_period_indices(days, "weekly")
        origins = calendar.get_period_ends(
            calendar.get_period_indices(steps.dates, "weekly"), "weekly"
        )
        return (
            calendar.get_period_starts(week, "weekly"),
            calendar.get_period_ends(week, "weekly"),
            origins,
        )
    # Vendors date a week by its start or its end: assume the later of the two meanings.
    last = days + (6, 3, 2, 1, 0, 0, 6)[weekday] * calendar.DAY
    return last - 6 * calendar.DAY, last, steps.origins
