"""What is requested, and which steps of a forecast path make up each requested figure.

A *figure* is one row of the result: a step of the data, or with `per` a period's average.
"""

import math
from dataclasses import dataclass

import numpy as np

from commodax.benchmark.data import Dataset, calendar, get_future_dates
from commodax.benchmark.data.calendar import Frequency
from commodax.benchmark.data.period_dates import extend_dates
from commodax.benchmark.data.reading.date_candidates import parse_date_candidates
from commodax.optimizers.errors import ConfigError, DataError

PERIODS: dict[str, Frequency] = {"month": "monthly", "quarter": "quarterly", "year": "yearly"}
MAX_STEPS = 1000
MIN_PRICES = 12


@dataclass(frozen=True)
class ForecastRequest:
    """The figures and statistics to compute. Raises ConfigError for an invalid value."""

    horizon: int  # in steps of the data, or in periods with `per`
    per: str | None = None
    levels: tuple[float, ...] = ()  # percentiles, besides 10 and 90
    above: tuple[float, ...] = ()
    below: tuple[float, ...] = ()
    fiscal_start: int = 1  # the month in which years and their quarters start

    def __post_init__(self) -> None:
        if not isinstance(self.horizon, int | np.integer) or not 1 <= self.horizon <= MAX_STEPS:
            raise ConfigError(
                f"--horizon takes an integer from 1 to {MAX_STEPS:,}, not {self.horizon!r}"
            )
        if self.per not in (None, *PERIODS):
            raise ConfigError(f"--per takes month, quarter or year, not {self.per!r}")
        if not all(1 <= level <= 99 for level in self.levels):
            raise ConfigError("--levels takes percentiles from 1 to 99, such as 5,95")
        if not all(map(math.isfinite, self.above + self.below)):
            raise ConfigError("--above and --below take a price")
        if self.fiscal_start != 1 and self.per not in ("quarter", "year"):
            raise ConfigError("--fiscal-start needs --per year or --per quarter")

    @property
    def reported_levels(self) -> list[float]:
        """The percentiles that tables show, P10 and P90 first."""
        return list(dict.fromkeys([10, 90, *sorted(self.levels)]))

    def get_frequency(self, dataset: Dataset) -> Frequency:
        """The frequency of the figures."""
        return PERIODS[self.per] if self.per else dataset.frequency

    def get_period_indices(self, dates: np.ndarray, dataset: Dataset) -> np.ndarray:
        """The index of the figure's period that contains each date."""
        if self.fiscal_start != 1:
            dates = _add_months(dates, 1 - self.fiscal_start)
        return calendar.get_period_indices(dates, self.get_frequency(dataset))

    def get_period_starts(self, indices: np.ndarray, dataset: Dataset) -> np.ndarray:
        """The first day of each period of `get_period_indices`."""
        starts = calendar.get_period_starts(indices, self.get_frequency(dataset))
        return starts if self.fiscal_start == 1 else _add_months(starts, self.fiscal_start - 1)


@dataclass(frozen=True)
class Schedule:
    """The K figures forecast from one origin. Each is an average over some steps of the path."""

    dates: np.ndarray  # (K,), a step's date or a period's first day
    weights: np.ndarray  # (K, steps), each row summing to 1
    step_dates: np.ndarray  # (steps,)
    observed: slice  # the dates of the first period that are already in the history

    @property
    def delays(self) -> np.ndarray:
        """(K,): the steps until each figure is known."""
        return self.weights.shape[1] - np.argmax(self.weights[:, ::-1] > 0, axis=1)


def resolve_horizon(horizon: int | None, per: str | None) -> int:
    """`horizon`, or by default 2 periods with `per` and 6 steps without."""
    return (2 if per else 6) if horizon is None else horizon


def parse_fiscal_start(month: int | str | None) -> int:
    """1 to 12, from a month's number or name. None is January."""
    candidates = parse_date_candidates(f"{1 if month is None else month}/2000")
    if (
        not candidates
        or candidates.precision != "month"
        or not 1 <= candidates.by_order[0][1] <= 12
    ):
        raise ConfigError(f"--fiscal-start takes a month, such as 4 or April, not {month!r}")
    return candidates.by_order[0][1]


def count_required_steps(dataset: Dataset, request: ForecastRequest) -> int:
    """The steps that cover `request` from any origin. Raises if the data is too short for them."""
    price_count = int(np.isfinite(dataset.history.prices).sum(axis=1).max())
    if price_count < MIN_PRICES:
        raise DataError(
            f"{dataset.name} has {price_count} prices, too few to evaluate a forecast or its "
            f"interval: it takes at least {MIN_PRICES}"
        )
    step_count = request.horizon * _count_max_period_steps(dataset, request)
    if step_count > min(price_count, MAX_STEPS):
        is_short = price_count < MAX_STEPS
        limit = f"its {price_count} prices can support" if is_short else f"{MAX_STEPS:,}"
        raise ConfigError(
            f"that is {step_count:,} steps of {dataset.frequency} data, more than {limit}: "
            "shorten --horizon"
        )
    return step_count


def build_schedule(
    dataset: Dataset, request: ForecastRequest, origin: int, step_count: int
) -> Schedule:
    """For a series whose last price has the date index `origin`."""
    dates = np.append(dataset.history.dates, get_future_dates(dataset, step_count))
    dates = dates[: origin + 1 + step_count]
    step_dates = dates[origin + 1 :]
    if not request.per:
        weights = np.eye(request.horizon, step_count)
        return Schedule(step_dates[: request.horizon], weights, step_dates, slice(0, 0))
    periods = request.get_period_indices(dates, dataset)
    requested = np.unique(periods[origin + 1 :])[: request.horizon]
    is_in_period = periods[origin + 1 :] == requested[:, None]
    return Schedule(
        dates=request.get_period_starts(requested, dataset),
        weights=is_in_period / is_in_period.sum(axis=1, keepdims=True),
        step_dates=step_dates,
        observed=slice(int(np.searchsorted(periods, requested[0])), origin + 1),
    )


def _add_months(dates: np.ndarray, month_count: int) -> np.ndarray:
    """The first day of the month that is `month_count` months after each date's."""
    months = calendar.get_period_indices(dates, "monthly") + month_count
    return calendar.get_period_starts(months, "monthly")


def _count_max_period_steps(dataset: Dataset, request: ForecastRequest) -> int:
    frequency = request.get_frequency(dataset)
    if (request.fiscal_start - 1) % calendar.MONTH_COUNTS.get(dataset.frequency, 1):
        raise ConfigError(
            f"--fiscal-start {request.fiscal_start} would split the periods of {dataset.frequency} "
            "prices: it needs finer data"
        )
    if frequency == dataset.frequency:
        return 1
    if calendar.DAYS[frequency] <= calendar.DAYS[dataset.frequency]:
        raise ConfigError(f"--per {request.per} needs finer data than {dataset.frequency} prices")
    dates = extend_dates(dataset.history.dates, dataset.frequency, 2000)
    return int(np.unique(request.get_period_indices(dates, dataset), return_counts=True)[1].max())
