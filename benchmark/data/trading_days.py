"""The trading calendar of a daily series: its trading week and its holidays.

Holidays come from the `holidays` package, which is imported only for a series that has gaps or a
stated calendar.
"""

__lazy_modules__ = ["holidays"]

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import Any

import holidays
import numpy as np
import pandas as pd

from commodax.benchmark.data import calendar
from commodax.benchmark.data.calendar import DAY
from commodax.optimizers.errors import ConfigError

NO_HOLIDAYS = "none"
INFERENCE_WINDOW = 1461 * DAY  # four years, in which every date is a weekday at least twice
MIN_CLOSED_SHARE = 0.8  # of an exchange's holidays that must be gaps in the series
MAX_FALSE_MATCH_RATE = 0.01  # expected matches if the gaps were random
# Commodity exchanges, by the calendar of the days on which they publish settlement prices.
ALIASES = {
    **dict.fromkeys(("CME", "CBOT", "COMEX", "NYMEX"), "XNYS"),
    **dict.fromkeys(("DCE", "SHFE", "CZCE", "ZCE", "INE", "GFEX"), "XSHG"),
    "LME": "XLON",
    "ICE": "IFEU",
}
# Calendars that fit equally well are preferred in this order.
LABELS = {
    "XNYS": "US exchange",
    "XSHG": "Chinese exchange",
    "XLON": "London",
    "XECB": "euro settlement",
    "IFEU": "ICE Futures Europe",
    "XFED": "US federal",
    "XSES": "Singapore Exchange",
    "XJPX": "Japan Exchange",
}
_LEAP_YEAR = np.arange("2000", "2001", dtype="datetime64[D]")
_WEEKDAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


@dataclass(frozen=True)
class TradingCalendar:
    """The days on which a daily series has a price."""

    weekmask: tuple[bool, ...]  # Monday first
    exchange: str | None = None  # a market or country code of the `holidays` package
    annual_closures: tuple[int, ...] = ()  # other fixed closed dates, as indices in a leap year
    is_stated: bool = False

    @property
    def has_closed_days(self) -> bool:
        return not all(self.weekmask) or bool(self.exchange or self.annual_closures)

    def list_next_dates(self, last_date: np.datetime64, count: int) -> np.ndarray:
        """The `count` trading days after `last_date`."""
        # Half of the open days is a lower bound on what any exchange's holidays leave.
        days_per_year = (366 - len(self.annual_closures)) * sum(self.weekmask) / 14
        span = 366 * math.ceil(count / days_per_year + 1)
        days = last_date + np.arange(1, span + 1) * DAY
        is_open = np.take(self.weekmask, calendar.get_weekdays(days))
        is_open &= ~np.isin(_get_leap_year_indices(days), self.annual_closures)
        if self.exchange:
            is_open &= ~np.isin(days, list_holidays(self.exchange, days[0], days[-1]))
        return days[is_open][:count]

    def describe(self) -> str:
        """A phrase such as "Monday to Friday, except London holidays (XLON), as stated"."""
        names = [name for name, traded in zip(_WEEKDAY_NAMES, self.weekmask, strict=True) if traded]
        week = ", ".join(names)
        if len(names) > 2 and all(self.weekmask[: len(names)]):
            week = f"{names[0]} to {names[-1]}"
        closures = _describe_closures(self.annual_closures)
        if self.exchange in LABELS:
            closures.insert(0, f"{LABELS[self.exchange]} holidays ({self.exchange})")
        elif self.exchange:
            closures.insert(0, f"{self.exchange} holidays")
        rule = f"{week}, except {' and '.join(closures)}" if closures else f"{week}, no holidays"
        return f"{rule}, as {'stated' if self.is_stated else 'inferred from the dates'}"


def parse_exchange(name: Any) -> str | None:
    """The code that `--calendar NAME` stands for; NO_HOLIDAYS for `none`; None to infer it."""
    if name is None or str(name).lower() == "auto":
        return None
    code = str(name).strip().upper()
    if code == NO_HOLIDAYS.upper():
        return NO_HOLIDAYS
    code = ALIASES.get(code, code)
    if code in holidays.registry.EntityLoader.get_financial_codes():
        return code
    if code in holidays.registry.EntityLoader.get_country_codes(include_aliases=False):
        return code
    raise ConfigError(
        f"--calendar takes an exchange, a two-letter country code or none, not {name!r}. "
        f"Exchanges: {', '.join([*ALIASES, *sorted(_list_exchanges())])}"
    )


def infer_calendar(dates: np.ndarray, exchange: str | None = None) -> TradingCalendar:
    """The calendar of a series with prices on `dates`. A stated `exchange` fixes its holidays."""
    weekmask = tuple(calendar.infer_trading_week(dates))
    if exchange:
        return TradingCalendar(weekmask, None if exchange == NO_HOLIDAYS else exchange, (), True)
    days = np.arange(max(dates[0], dates[-1] - INFERENCE_WINDOW), dates[-1] + DAY)
    days = days[np.take(weekmask, calendar.get_weekdays(days))]
    is_gap = dates[np.searchsorted(dates, days)] != days
    if not is_gap.any():
        return TradingCalendar(weekmask)
    # A vendor can fill holidays for a time, so the last half and quarter are tried on their own.
    starts = (0, len(days) // 2, 3 * len(days) // 4)
    matches = (_match_exchange(days[start:], is_gap[start:]) for start in starts)
    if exchange := next(filter(None, matches), None):
        is_explained = is_gap & np.isin(days, list_holidays(exchange, days[0], days[-1]))
        days, is_gap = days[~is_explained], is_gap[~is_explained]
    return TradingCalendar(weekmask, exchange, _find_annual_closures(days, is_gap))


def group_by_calendar(
    dates: np.ndarray, prices: np.ndarray, exchange: str | None
) -> dict[TradingCalendar, np.ndarray]:
    """The indices of the series in `prices` (S, T) that share each trading calendar.

    A series leaves the panel's calendar if it has another trading week or another exchange.
    """
    shared = infer_calendar(dates, exchange)
    observed = ~np.isnan(prices)
    groups: dict[tuple[tuple[bool, ...], str | None], list[int]] = defaultdict(list)
    for series, has_price in enumerate(observed):
        indices, own = np.flatnonzero(has_price), shared
        if len(indices) >= 10 and indices[-1] - indices[0] >= len(indices):
            own = infer_calendar(dates[indices], exchange)
        groups[own.weekmask, own.exchange or shared.exchange].append(series)
    if len(groups) == 1:
        return {shared: np.arange(len(prices))}
    members: dict[TradingCalendar, list[int]] = defaultdict(list)
    for group in groups.values():
        members[infer_calendar(dates[observed[group].any(axis=0)], exchange)] += group
    return {key: np.sort(group) for key, group in members.items()}


def list_holidays(code: str, first_date: np.datetime64, last_date: np.datetime64) -> np.ndarray:
    """The holidays of a market or country in the years from `first_date` to `last_date`."""
    return _load_holidays(code, _get_year(first_date), _get_year(last_date))


@cache
def _load_holidays(code: str, first_year: int, last_year: int) -> np.ndarray:
    return np.array(
        sorted(getattr(holidays, code)(years=range(first_year, last_year + 1))), "datetime64[D]"
    )


@cache
def _list_exchanges() -> tuple[str, ...]:
    codes = holidays.registry.EntityLoader.get_financial_codes(include_aliases=False)
    return tuple(dict.fromkeys([*LABELS, *codes]))


@cache
def _build_holiday_matrix(first_year: int, last_year: int) -> tuple[np.ndarray, np.ndarray]:
    """The D days of these years, and whether each is a holiday of each exchange, (E, D)."""
    days = np.arange(f"{first_year:04}", f"{last_year + 1:04}", dtype="datetime64[D]")
    calendars = (_load_holidays(code, first_year, last_year) for code in _list_exchanges())
    return days, np.stack([np.isin(days, dates) for dates in calendars])


def _match_exchange(days: np.ndarray, is_gap: np.ndarray) -> str | None:
    """The exchange whose holidays best explain the gaps among `days`, if chance cannot."""
    all_days, is_holiday = _build_holiday_matrix(_get_year(days[0]), _get_year(days[-1]))
    is_holiday = is_holiday[:, np.searchsorted(all_days, days)]
    is_match = is_holiday & is_gap
    holiday_counts, match_counts = is_holiday.sum(axis=1), is_match.sum(axis=1)
    # One outage can coincide with one holiday, however long both are.
    closure_counts = (is_match[:, 1:] & ~is_match[:, :-1]).sum(axis=1)
    scores = np.where(
        (closure_counts >= 2) & (match_counts >= MIN_CLOSED_SHARE * holiday_counts),
        match_counts - (holiday_counts - match_counts),
        0,
    )
    best = int(scores.argmax())
    match_count = int(match_counts[best])
    # A union bound on the probability that independent gaps match any exchange this well.
    match_probability = (
        math.comb(int(holiday_counts[best]), match_count) * is_gap.mean() ** match_count
    )
    is_significant = scores[best] > 0 and match_probability * len(scores) < MAX_FALSE_MATCH_RATE
    return _list_exchanges()[best] if is_significant else None


def _find_annual_closures(days: np.ndarray, is_gap: np.ndarray) -> tuple[int, ...]:
    """Runs of dates that were gaps in every year, as indices in a leap year."""
    index = _get_leap_year_indices(days)
    gap_counts = np.bincount(index[is_gap], minlength=366)
    was_traded = np.bincount(index[~is_gap], minlength=366) > 0
    gap_counts[was_traded] = 0
    # A date can be a weekend in most years, so a run is as credible as its best-attested date.
    run = np.cumsum(was_traded) % max(int(was_traded.sum()), 1)
    year_counts = np.zeros(366, int)
    np.maximum.at(year_counts, run, gap_counts)
    year_counts = year_counts[run] * (gap_counts > 0)
    is_sporadic = year_counts[index] < 2
    sporadic_rate = is_gap[is_sporadic].mean() if is_sporadic.any() else 1.0
    is_closed = (year_counts >= 2) & (366 * sporadic_rate**year_counts < MAX_FALSE_MATCH_RATE)
    # 29 February can be absent from the window.
    is_closed[59] |= is_closed[58] & is_closed[60] & ~was_traded[59]
    return tuple(np.flatnonzero(is_closed).tolist())


def _get_leap_year_indices(days: np.ndarray) -> np.ndarray:
    """0 for 1 January to 365 for 31 December, whatever the year."""
    month_offsets = np.array([0, 31, 60, 91, 121, 152, 182, 213, 244, 274, 305, 335])
    months = calendar.get_period_indices(days, "monthly") % 12
    return month_offsets[months] + calendar.get_days_of_month(days) - 1


def _describe_closures(closures: tuple[int, ...]) -> list[str]:
    """A phrase such as "1 Oct to 7 Oct every year", if there are `closures`."""
    if not closures:
        return []
    dates = pd.DatetimeIndex(_LEAP_YEAR[list(closures)])
    names = np.array([f"{date.day} {date.month_name()[:3]}" for date in dates])
    runs = np.split(names, np.flatnonzero(np.diff(closures) > 1) + 1)
    spans = [f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return [f"{', '.join(spans)} every year"]


def _get_year(date: np.datetime64) -> int:
    return int(date.astype("datetime64[Y]").astype(np.int64)) + 1970
