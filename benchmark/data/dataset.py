"""A dataset as read: labelled arrays on one calendar."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from commodax.benchmark.data.calendar import Frequency
from commodax.benchmark.data.period_dates import extend_dates
from commodax.benchmark.data.reading.names import format_names
from commodax.benchmark.data.trading_days import TradingCalendar, group_by_calendar
from commodax.models.history import History


@dataclass(frozen=True, eq=False)
class Dataset:
    """A target's history, with the labels and the unlagged covariates that models never see."""

    name: str
    target: str
    frequency: Frequency
    series: tuple[str, ...]  # one name a series; a lone series is named after the target
    history: History
    same_period: np.ndarray  # the covariates of each date's own period, as if without any lag
    static_names: tuple[str, ...] = ()
    synthetic: bool = False
    notes: tuple[str, ...] = ()  # warnings and remarks on how it was read
    provenance: tuple[tuple[str, str], ...] = ()  # how it was read, as (topic, description)
    likely_leaks: tuple[str, ...] = ()  # covariates that predict the next move implausibly well
    exchange: str | None = None  # the holiday calendar that `--calendar` names; None to infer it
    # Observed prices, as (series, date, price), that `history` hides from the models.
    excluded_prices: tuple[tuple[str, np.datetime64, float], ...] = ()
    future_row_notes: tuple[str, ...] = ()  # those of `notes` on unused rows after the last price
    # By series: what `currency`, `exchange_rate` and `deflate` multiply the latest prices by.
    conversion_factors: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        """Every job of a sweep shares these arrays, so no model may write to them."""
        for array in (*vars(self.history).values(), self.same_period):
            if isinstance(array, np.ndarray):
                array.flags.writeable = False

    @cached_property
    def digest(self) -> str:
        """A hash of every field that can change a result. A curve counts only if there is one."""
        history = self.history
        labels = (
            self.series,
            history.season,
            history.covariate_names,
            history.covariate_categories,
        )
        digest = hashlib.sha256(repr(labels).encode())
        days = history.dates.astype("datetime64[D]").astype(np.int64)
        arrays = (days, history.prices, history.closes, history.covariates, history.static)
        curves = () if history.curve is None else (history.curve,)
        for array in (*arrays, self.same_period, *curves):
            digest.update(repr(array.shape).encode())
            # NaN has many bit patterns, which differ between machines, and zero has two.
            canonical = np.where(np.isnan(array), np.inf, array) + 0.0
            digest.update(np.ascontiguousarray(canonical, "<f8").data)
        return digest.hexdigest()[:20]

    @cached_property
    def trading_calendars(self) -> dict[TradingCalendar, np.ndarray]:
        """The indices of the series on each trading calendar. Empty unless the data is daily."""
        if self.frequency != "daily":
            return {}
        return group_by_calendar(self.history.dates, self.history.prices, self.exchange)

    def describe_calendars(self) -> list[str]:
        """One phrase for each trading calendar, with its series if there are several calendars."""
        if len(self.trading_calendars) == 1:
            return [calendar.describe() for calendar in self.trading_calendars]
        return [
            f"{format_names([self.series[index] for index in indices], 3)}: {calendar.describe()}"
            for calendar, indices in self.trading_calendars.items()
        ]

    def frame(self) -> pd.DataFrame:
        """The target as `date, series, value`, ascending, with no row for a missing value."""
        step, series = np.nonzero(~np.isnan(self.history.prices.T))
        return pd.DataFrame(
            {
                "date": self.history.dates[step],
                "series": pd.Index(self.series).take(series),
                "value": self.history.prices[series, step],
            }
        )


def get_future_dates(dataset: Dataset, count: int) -> np.ndarray:
    """The `count` dates after a dataset's last; for daily data, days on which any series trades."""
    dates = dataset.history.dates
    if dataset.frequency != "daily":
        return extend_dates(dates, dataset.frequency, count)
    candidates = [
        calendar.list_next_dates(dates[-1], count) for calendar in dataset.trading_calendars
    ]
    return np.unique(np.concatenate(candidates))[:count]
