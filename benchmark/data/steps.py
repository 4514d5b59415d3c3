"""The target on its calendar of steps, resampled if `resample` is set."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from commodax.benchmark.data import calendar
from commodax.benchmark.data.calendar import Frequency
from commodax.benchmark.data.limits import check_limit
from commodax.benchmark.data.period_dates import assign_dates, extend_dates
from commodax.benchmark.data.trading_days import infer_calendar
from commodax.optimizers.errors import ConfigError, DataError

_SYNONYMS: dict[Frequency, tuple[str, ...]] = {
    "daily": ("daily", "day", "d"),
    "weekly": ("weekly", "week", "w"),
    "monthly": ("monthly", "month", "m", "me", "ms"),
    "quarterly": ("quarterly", "quarter", "q", "qe", "qs"),
    "yearly": ("yearly", "year", "y", "ye", "ys", "annual"),
}


@dataclass(frozen=True, eq=False)
class Steps:
    """T steps: the trading days, or every period from the first price to the last."""

    frequency: Frequency
    dates: np.ndarray  # (T,)
    origins: np.ndarray  # (T,), the day on which each step's price is set
    prices: np.ndarray  # (S, T)
    closes: np.ndarray  # (S, T)
    notes: tuple[str, ...] = ()

    @property
    def is_early(self) -> np.ndarray:
        """(T,): whether a price is set well before its period ends."""
        if self.frequency in calendar.INDEX_ONLY:
            return np.ones(len(self.dates), bool)
        return (calendar.get_date_extents(self.dates, self.frequency)[1] - self.origins).astype(
            int
        ) > 7


def parse_resample(text: str | None) -> tuple[Frequency | None, bool]:
    """The frequency of `monthly` or `weekly:last`, and whether to take each period's mean."""
    if text is None:
        return None, False
    period, _, aggregation = str(text).lower().partition(":")
    for frequency, synonyms in _SYNONYMS.items():
        if period in synonyms and aggregation in ("", "mean", "last"):
            return frequency, aggregation != "last"
    raise ConfigError(
        f"--resample takes {', '.join(_SYNONYMS)}, with :mean (the default) or :last, not {text!r}"
    )


def align_to_calendar(days: np.ndarray, prices: np.ndarray, closes: np.ndarray) -> Steps:
    """Prices (S, D) on the calendar inferred from `days`. Each keeps its date in the file."""
    frequency = calendar.infer_observed_frequency(days, prices)
    if frequency == "daily":
        return Steps(frequency, days, days, prices, closes)
    period, first = _list_periods(days, frequency, len(prices))
    _check_calendar(days, prices, frequency, first)
    step = calendar.get_period_indices(days[first], frequency) - period[0]
    dates = assign_dates(period, frequency, days)
    dates[step] = days[first]
    prices, closes = (
        _scatter_to_steps(_take_last_of_runs(a, first), step, len(period)) for a in (prices, closes)
    )
    # One day of the month throughout labels the whole period. Others are the days of the quotes.
    origins = (
        calendar.get_date_extents(dates, frequency)[1]
        if calendar.has_fixed_day_of_month(days)
        else dates
    )
    return Steps(frequency, dates, origins, prices, closes)


def resample_prices(
    days: np.ndarray,
    prices: np.ndarray,
    closes: np.ndarray,
    frequency: Frequency,
    is_mean: bool,
    cutoff: np.datetime64 | None,
    exchange: str | None,
) -> Steps:
    """Each finished period's mean or last price, dated at its end.

    The file has rows after `cutoff`. `exchange` is the holiday calendar, or None to infer it.
    """
    source = calendar.infer_observed_frequency(days, prices)
    if calendar.DAYS[source] > calendar.DAYS[frequency]:
        raise DataError(f"its prices are {source}, and {frequency} ones cannot be made from them")
    if (source, frequency) == ("13-week", "quarterly"):
        frequency = source  # a calendar quarter contains 0 to 2 of these dates
    if source == frequency and np.diff(calendar.get_period_indices(days, source)).all():
        return align_to_calendar(days, prices, closes)
    period, first = _list_periods(days, frequency, len(prices))
    step = calendar.get_period_indices(days[first], frequency) - period[0]
    dates = _get_period_end_dates(period, frequency, days)
    origins = dates.copy()
    origins[step] = calendar.get_date_extents(days[np.append(first[1:], len(days)) - 1], source)[1]
    values = _average_runs(prices, first) if is_mean else _take_last_of_runs(prices, first)
    last = _take_last_of_runs(np.where(np.isnan(closes), prices, closes), first)
    values, last = (_scatter_to_steps(array, step, len(period)) for array in (values, last))
    notes = []
    if stopped := list(_find_series_ending_mid_period(days, prices, source, frequency, exchange)):
        series, periods = np.transpose(stopped)
        values[series, periods - period[0]] = last[series, periods - period[0]] = np.nan
        notes.append(f"{len(series):,} of the series stop inside a period, which is left out.")
    if _is_last_period_finished(days, source, frequency, cutoff, exchange):
        return Steps(frequency, dates, origins, values, last, tuple(notes))
    if len(step) == 1:
        raise DataError(f"its dates do not reach the end of one {frequency} period")
    notes.append(
        f"The period ending {dates[-1]} is left out: its prices stop at {days[-1]}. To count them "
        "in a forecast, use --per in place of --resample."
        + " If its remaining days are holidays, give --calendar."
        * (source == "daily")
    )
    kept = slice(step[-2] + 1)
    return Steps(frequency, dates[kept], origins[kept], values[:, kept], last[:, kept], (*notes,))


def _list_periods(
    days: np.ndarray, frequency: Frequency, series_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Every period from the first day's to the last's, and the index of each period's first day."""
    own = calendar.get_period_indices(days, frequency)
    check_limit("cells", series_count * int(own[-1] - own[0] + 1))
    return np.arange(own[0], own[-1] + 1), np.flatnonzero(np.diff(own, prepend=own[0] - 1))


def _check_calendar(
    days: np.ndarray, prices: np.ndarray, frequency: Frequency, first: np.ndarray
) -> None:
    highest = np.fmax.reduceat(prices, first, axis=1)
    lowest = np.fmin.reduceat(prices, first, axis=1)
    period = calendar.get_period_indices(days, frequency)
    conflicting_starts = first[(highest > lowest).any(axis=0)]
    if len(conflicting_starts):
        is_conflicting = np.isin(period, period[conflicting_starts])
        dates = ", ".join(str(day) for day in days[is_conflicting][:10])
        coarser = next(f for f in _SYNONYMS if calendar.DAYS[f] >= calendar.DAYS[frequency])
        raise DataError(
            f"its prices are {frequency}, but these dates share a period and conflict: {dates}. "
            f"Remove one of each, or merge them with --resample {coarser}:last"
        )
    if len(first) >= 8 and np.mean(np.diff(period[first]) == 1) < 0.1:
        spacing = np.median(np.diff(days).view(np.int64))
        raise DataError(
            f"its dates are about {spacing:.0f} days apart, which is no calendar's step: choose a "
            "longer one with --resample monthly, quarterly or yearly"
        )


def _get_period_end_dates(period: np.ndarray, frequency: Frequency, days: np.ndarray) -> np.ndarray:
    """A week ends on Friday unless the series has prices at weekends."""
    ends = calendar.get_period_ends(period, frequency)
    if frequency == "weekly" and not any(calendar.infer_trading_week(days)[5:]):
        return ends - 2 * calendar.DAY
    return ends


def _is_last_period_finished(
    days: np.ndarray,
    source: Frequency,
    frequency: Frequency,
    cutoff: np.datetime64 | None,
    exchange: str | None,
) -> bool:
    """Whether the next price after `days`, and after `cutoff`, is due in a later period."""
    if source == frequency:
        return True
    period_end = calendar.get_period_ends(
        calendar.get_period_indices(days[-1:], frequency), frequency
    )[0]
    if extend_dates(days, source, 1)[0] > period_end or (
        cutoff is not None and cutoff >= period_end
    ):
        return True
    if source != "daily":
        return False
    return bool(infer_calendar(days, exchange).list_next_dates(days[-1], 1)[0] > period_end)


def _find_series_ending_mid_period(
    days: np.ndarray,
    prices: np.ndarray,
    source: Frequency,
    frequency: Frequency,
    exchange: str | None,
) -> Iterator[tuple[int, int]]:
    """Each series that stops before the others and inside a later period than its first."""
    for series in np.flatnonzero(np.isnan(prices[:, -1])):
        own = days[~np.isnan(prices[series])]
        first, last = calendar.get_period_indices(own[[0, -1]], frequency)
        if first < last and not _is_last_period_finished(own, source, frequency, None, exchange):
            yield int(series), int(last)


def _average_runs(values: np.ndarray, first: np.ndarray) -> np.ndarray:
    counts = np.add.reduceat(~np.isnan(values), first, axis=1, dtype=int)
    totals = np.add.reduceat(np.nan_to_num(values), first, axis=1)
    return totals / np.where(counts, counts, np.nan)


def _take_last_of_runs(values: np.ndarray, first: np.ndarray) -> np.ndarray:
    indices = np.where(np.isnan(values), -1, np.arange(values.shape[1]))
    latest = np.maximum.reduceat(indices, first, axis=1)
    return np.where(latest < 0, np.nan, np.take_along_axis(values, latest, axis=1))


def _scatter_to_steps(values: np.ndarray, step: np.ndarray, length: int) -> np.ndarray:
    scattered = np.full((len(values), length), np.nan)
    scattered[:, step] = values
    return scattered
