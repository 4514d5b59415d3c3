"""From the models' paths to each series' figures, with their intervals and their scores."""

from collections.abc import Mapping
from functools import cache, partial

import numpy as np
import pandas as pd

from commodax.benchmark.data import Dataset
from commodax.benchmark.forecasting.backtests import BacktestResults
from commodax.benchmark.forecasting.calendar_groups import split_by_calendar
from commodax.benchmark.forecasting.intervals import IntervalEstimator
from commodax.benchmark.forecasting.model_selection import (
    compute_rmse_ratios,
    get_benchmark_name,
    score_models,
    select_model,
)
from commodax.benchmark.forecasting.request import (
    ForecastRequest,
    Schedule,
    build_schedule,
    count_required_steps,
)
from commodax.benchmark.forecasting.result import PastForecasts, PretrainingOverlap, SeriesForecast
from commodax.benchmark.scoring.benchmarks import NAIVE_MODELS, can_read_covariates
from commodax.models.calibration import compute_realized_average
from commodax.models.history import Windows
from commodax.models.volatility import estimate_volatility


def build_series_forecasts(
    dataset: Dataset,
    request: ForecastRequest,
    results: BacktestResults,
    fixed_models: Mapping[str, str],
) -> list[SeriesForecast]:
    """For each series with a row in `results`, whose paths are final: see `finalize_paths`.

    `fixed_models` gives a series' model by name. The other series' models are selected here.
    """
    step_count, by_series = count_required_steps(dataset, request), {}
    for group, group_results in split_by_calendar(dataset, results, step_count):
        builder, series = _Builder(group, request, group_results), group_results.windows.series
        order = np.argsort(series, kind="stable")
        for rank, rows in enumerate(np.split(order, np.flatnonzero(np.diff(series[order])) + 1)):
            name = group.series[series[rows[0]]]
            by_series[name] = builder.build_forecast(rank, rows, fixed_models.get(name))
    return [by_series[name] for name in dataset.series if name in by_series]


class _Builder:
    """Holds what the series of one calendar share."""

    def __init__(self, dataset: Dataset, request: ForecastRequest, results: BacktestResults):
        self._dataset, self._results = dataset, results
        self._intervals = IntervalEstimator(results, request.levels)
        self._volatility = estimate_volatility(results.history).size
        self._get_schedule = cache(
            partial(build_schedule, dataset, request, step_count=results.step_count)
        )
        models = {name: each.model for name, each in results.by_name.items() if each.model}
        self._leak_readers = [
            name
            for name, model in models.items()
            if dataset.likely_leaks
            and name not in NAIVE_MODELS
            and can_read_covariates(model.settings)
        ]
        self._release_dates = {
            name: np.datetime64(model.forecaster.release_date, "D")
            for name, model in models.items()
            if model.forecaster.release_date
        }

    def build_forecast(self, rank: int, rows: np.ndarray, model: str | None) -> SeriesForecast:
        """For the series with these backtest `rows`, and this `rank` among those with any."""
        history, windows = self._results.history, self._results.windows[rows]
        index, schedule = windows.series[-1], self._get_schedule(windows.origin[-1])
        actual = np.column_stack(
            [compute_realized_average(windows, history, weights) for weights in schedule.weights]
        )
        origin_prices = windows.prices(1)
        # Averaging changes, not prices, keeps a flat path exactly flat.
        figures = {
            name: origin_prices + (backtest.paths[rows] - origin_prices) @ schedule.weights.T
            for name, backtest in self._results.by_name.items()
        }
        errors = {name: actual - values for name, values in figures.items()}
        volatility, benchmark = self._volatility[index, windows.origin], get_benchmark_name(errors)
        model = model or select_model(errors, volatility, schedule.delays)

        percentiles = [self._intervals.estimate(model, weights) for weights in schedule.weights]
        low, high = np.stack([each.bounds[:, rows] for each in percentiles], axis=-1)
        past = PastForecasts(
            dates=history.dates,
            origins=windows.origin,
            origin_prices=origin_prices[:, 0],
            forecast=figures[model],
            low=low,
            high=high,
            benchmark_forecast=figures[benchmark],
            actual=actual,
        )
        prices = self._get_observed_prices(index)
        final = np.column_stack([each.final[:, rank] for each in percentiles])
        final = _include_observed(np.vstack([figures[model][-1], final]), prices, schedule)
        overlap = _find_overlap(past, self._release_dates.get(model))
        ineligible = [*self._leak_readers, *[model] * bool(overlap)]
        is_observed = ~np.isnan(prices)
        return SeriesForecast(
            series=self._dataset.series[index],
            prices=pd.Series(prices[is_observed], history.dates[is_observed]),
            model=model,
            schedule=schedule,
            forecast=final[0],
            percentiles=dict(zip(self._intervals.levels, final[1:], strict=True)),
            has_own_quantiles=any(each.is_own for each in percentiles),
            observed_count=int(is_observed[schedule.observed].sum()),
            benchmark=benchmark,
            scores=score_models(errors, volatility, schedule.delays, benchmark, ineligible),
            past=past,
            previous_average_ratio=_compare_with_previous_average(past, schedule, windows),
            likely_leaks=self._dataset.likely_leaks if model in self._leak_readers else (),
            is_floored=bool((figures[model][-1] < self._intervals.floor[rows[-1]]).any()),
            pretraining_overlap=overlap,
        )

    def _get_observed_prices(self, index: int) -> np.ndarray:
        """(T,), including those that cleaning hid from the models."""
        history = self._results.history
        prices = history.prices[index].copy()
        for series, date, price in self._dataset.excluded_prices:
            if series == self._dataset.series[index]:
                prices[history.dates == date] = price
        return prices


def _include_observed(figures: np.ndarray, prices: np.ndarray, schedule: Schedule) -> np.ndarray:
    """`figures` (..., K) over future steps, with the first period's known prices averaged in."""
    observed = prices[schedule.observed]
    observed_count = np.isfinite(observed).sum()
    total_count = observed_count + np.count_nonzero(schedule.weights[0])
    combined = figures.copy()
    combined[..., 0] += (np.nansum(observed) - observed_count * figures[..., 0]) / total_count
    return combined


def _compare_with_previous_average(
    past: PastForecasts, schedule: Schedule, windows: Windows
) -> float:
    """Over the backtest's origins, each taken to end a period."""
    previous_average = windows.prices(int(schedule.delays[0])).mean(axis=1, keepdims=True)
    actual = past.actual[:, :1]
    return float(compute_rmse_ratios(actual - past.forecast[:, :1], actual - previous_average)[0])


def _find_overlap(
    past: PastForecasts, release_date: np.datetime64 | None
) -> PretrainingOverlap | None:
    """A case overlaps if the first price after its origin is not dated after `release_date`."""
    if release_date is None:
        return None
    is_earlier = past.dates[np.minimum(past.origins + 1, len(past.dates) - 1)] <= release_date
    case_count = int((is_earlier & np.isfinite(past.actual[:, 0])).sum())
    errors = (past.actual - np.stack([past.forecast, past.benchmark_forecast]))[:, ~is_earlier]
    later_ratio = float(compute_rmse_ratios(*errors)[0])
    return PretrainingOverlap(release_date, case_count, later_ratio) if case_count else None
