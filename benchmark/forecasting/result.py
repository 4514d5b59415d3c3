"""The result of `commodax forecast`, as numbers. `report.forecast` renders it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from commodax.benchmark.data import Dataset, calendar
from commodax.benchmark.data.inspection import list_findings, list_observations
from commodax.benchmark.forecasting.model_selection import Score
from commodax.benchmark.forecasting.request import ForecastRequest, Schedule
from commodax.benchmark.scoring.benchmarks import NO_CHANGE
from commodax.benchmark.scoring.metrics import is_covered

if TYPE_CHECKING:
    from commodax.benchmark.forecasting.budget.result import Budget

RECENT_CASE_COUNT = 36  # from which the probability of an unchanged price is estimated
TIE_TOLERANCE = 1e-12  # relative: an average of equal prices is rounded


@dataclass(frozen=True)
class PastForecasts:
    """The chosen model's figures from each of a series' n origins, the last one included.

    With `per`, each origin's figures average the same steps as the requested ones do.
    """

    dates: np.ndarray  # (T,), the calendar that `origins` index
    origins: np.ndarray  # (n,)
    origin_prices: np.ndarray  # (n,)
    forecast: np.ndarray  # (n, K), as are the fields below
    low: np.ndarray  # P10
    high: np.ndarray  # P90
    benchmark_forecast: np.ndarray
    actual: np.ndarray  # NaN where the outcome is unknown


class Driver(NamedTuple):
    """One term of a forecast."""

    name: str
    method: str  # `drivers.EXACT`, `MODEL` or `OCCLUSION`
    contribution: np.ndarray  # (K,), in the price's unit
    is_covariate: bool = False


class PretrainingOverlap(NamedTuple):
    """The first figure's cases that a pretrained model may have been trained on."""

    release_date: np.datetime64
    case_count: int
    later_ratio: float  # RMSE over the benchmark's on the other cases; NaN without any


@dataclass(frozen=True, eq=False)
class SeriesForecast:
    """The K figures forecast for one series."""

    series: str
    prices: pd.Series  # by date
    model: str
    schedule: Schedule
    forecast: np.ndarray  # (K,)
    percentiles: Mapping[float, np.ndarray]  # each (K,), in ascending order of level
    has_own_quantiles: bool  # whether any figure's percentiles are the model's own
    observed_count: int  # prices of the first period that are already known
    benchmark: str  # the most accurate naive model
    scores: Mapping[str, Score]  # against the benchmark
    past: PastForecasts
    previous_average_ratio: float  # the first figure's RMSE over that of the preceding average
    likely_leaks: tuple[str, ...]  # among the covariates that the model can read
    is_floored: bool  # whether the model's path was compressed to stay positive
    pretraining_overlap: PretrainingOverlap | None = None
    drivers: tuple[Driver, ...] = ()  # they sum to `forecast` minus `latest_price`

    @cached_property
    def latest_price(self) -> float:
        return float(self.prices.iloc[-1])

    @property
    def as_of(self) -> np.datetime64:
        """The date of the latest price."""
        return self.past.dates[self.past.origins[-1]]

    @property
    def first_origin(self) -> np.datetime64:
        return self.past.dates[self.past.origins[0]]

    @cached_property
    def case_counts(self) -> np.ndarray:
        """(K,): the backtest's forecasts whose outcome is known."""
        return np.isfinite(self.past.actual).sum(axis=0)

    @cached_property
    def covered_counts(self) -> np.ndarray:
        """(K,): the cases whose outcome lay between P10 and P90."""
        return is_covered(self.past.actual, self.past.low, self.past.high).sum(axis=0)

    @property
    def coverage(self) -> np.ndarray:
        """(K,): the share of cases that were covered."""
        return self.covered_counts / np.where(self.case_counts, self.case_counts, np.nan)

    @cached_property
    def probability_up(self) -> np.ndarray:
        """(K,): the probability that each figure is above the latest price.

        The percentiles give the direction of a move, and recent cases the probability of none.
        """
        margin = TIE_TOLERANCE * abs(self.latest_price) + np.finfo(float).tiny
        down = self.compute_probability_below(self.latest_price - margin)
        up = 1 - self.compute_probability_below(self.latest_price + margin)
        is_known = np.isfinite(self.past.actual)
        is_recent = is_known & (np.cumsum(is_known[::-1], axis=0)[::-1] <= RECENT_CASE_COUNT)
        is_tie = np.isclose(self.past.actual, self.past.origin_prices[:, None], TIE_TOLERANCE, 0)
        tie_share = (is_tie & is_recent).sum(axis=0) / np.maximum(is_recent.sum(axis=0), 1)
        if self.observed_count:  # The known prices move the average, even if no later one does.
            tie_share[0] = 0
        return np.clip(up / (up + down) * (1 - tie_share), 0.01, 0.99)

    def get_relative_rmse(self, model: str) -> np.ndarray:
        """(K,): `model`'s RMSE over no-change's."""
        return self.scores[model].ratios / self.scores[NO_CHANGE].ratios

    def compute_probability_below(self, price: float) -> np.ndarray:
        """(K,), limited to the outermost percentiles."""
        levels, values = np.array(list(self.percentiles)), np.array(list(self.percentiles.values()))
        return np.array([np.interp(price, figure, levels / 100) for figure in values.T])


class Findings(NamedTuple):
    """One series' rows of `inspection.list_findings`, the largest first."""

    gaps: list[Any]
    stale_runs: list[Any]
    jumps: list[Any]


@dataclass(frozen=True, eq=False)
class ForecastResult:
    """A forecast for each series that has a recent price."""

    dataset: Dataset
    request: ForecastRequest
    forecasts: list[SeriesForecast]
    title: str | None = None
    fitted_until: np.datetime64 | None = None  # the last date seen by a model that was loaded
    revisions: pd.DataFrame | None = None  # from `revisions.compare_with_previous`
    budget: "Budget | None" = None  # with a basket or scenarios
    # (K,) by series and price: the probability of reaching that price by the end of each figure.
    touch_probabilities: Mapping[str, Mapping[float, np.ndarray]] = field(default_factory=dict)
    issue_date: np.datetime64 = field(default_factory=lambda: calendar.get_today())

    @cached_property
    def findings(self) -> Mapping[str, Findings]:
        """By series."""
        by_series: dict[str, Findings] = defaultdict(lambda: Findings([], [], []))
        tables = list_findings(list_observations(self.dataset), self.dataset.frequency)
        for index, table in enumerate(tables):
            for row in table.itertuples():
                by_series[row.series][index].append(row)
        return by_series

    def get_data_age(self, as_of: np.datetime64) -> int:
        """The days from the last day that a price dated `as_of` covers to the issue date."""
        last_day = calendar.get_date_extents(np.array([as_of]), self.dataset.frequency)[1][0]
        return max(int((self.issue_date - last_day) / calendar.DAY), 0)

    def compute_probabilities(
        self, forecast: SeriesForecast
    ) -> dict[tuple[str, float], np.ndarray]:
        """(K,) for each side, "above", "below" or "touch", and each requested price."""
        below = forecast.compute_probability_below
        probabilities = {("above", price): 1 - below(price) for price in self.request.above}
        probabilities |= {("below", price): below(price) for price in self.request.below}
        touches = self.touch_probabilities.get(forecast.series, {})
        return probabilities | {("touch", price): values for price, values in touches.items()}
