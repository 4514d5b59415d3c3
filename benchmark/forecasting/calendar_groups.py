"""Forecasts for a daily panel whose series trade on different days.

Models step through the union of the series' dates. Each group of series that shares a trading
calendar is then scored and forecast on its own dates, so a weekend is no step of a five-day series.
"""

from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter

import numpy as np

from commodax.benchmark.data import Dataset, get_future_dates
from commodax.benchmark.forecasting.backtests import BacktestResults
from commodax.benchmark.forecasting.request import MAX_STEPS
from commodax.models.history import Windows

COVERED_QUANTILE = 0.95  # of origins whose whole horizon is modelled; later steps repeat the last


def count_panel_steps(dataset: Dataset, step_count: int) -> int:
    """The steps of the panel's dates that span `step_count` steps of each series' own dates."""
    if len(dataset.trading_calendars) < 2:
        return step_count
    required = step_count
    for series in dataset.trading_calendars.values():
        group = _select_series(dataset, series)
        offsets = _compute_step_offsets(dataset, group, step_count)[:, -1]
        required = max(required, offsets[-1], np.quantile(offsets, COVERED_QUANTILE))
    return max(step_count, min(int(required), MAX_STEPS, len(dataset.history) // 4))


def split_by_calendar(
    dataset: Dataset, results: BacktestResults, step_count: int
) -> Iterator[tuple[Dataset, BacktestResults]]:
    """Each calendar's series on their own dates, with paths of `step_count` of those dates."""
    if len(dataset.trading_calendars) < 2:
        yield dataset, results
        return
    for series in dataset.trading_calendars.values():
        rows = np.flatnonzero(np.isin(results.windows.series, series))
        if not len(rows):
            continue
        group, selected = _select_series(dataset, series), results.windows[rows]
        origins = np.searchsorted(group.history.dates, selected.dates)
        windows = Windows(group.history, np.searchsorted(series, selected.series), origins)
        offsets = _compute_step_offsets(dataset, group, step_count)[origins]
        columns = offsets.clip(1, results.step_count) - 1
        select = itemgetter(np.s_[..., rows[:, None], columns])
        by_name = {
            name: replace(backtest, prediction=backtest.prediction.map_arrays(select))
            for name, backtest in results.by_name.items()
        }
        yield group, replace(results, history=group.history, windows=windows, by_name=by_name)


def _select_series(dataset: Dataset, series: np.ndarray) -> Dataset:
    """The `series` alone, on the dates on which any of them has a price."""
    history = dataset.history
    has_price = ~np.isnan(history.prices[series]).all(axis=0)

    def select(values: np.ndarray) -> np.ndarray:
        return (values[series] if len(values) > 1 else values)[:, has_price]

    selected = replace(
        history,
        dates=history.dates[has_price],
        prices=select(history.prices),
        closes=select(history.closes),
        covariates=select(history.covariates),
        curve=None if history.curve is None else select(history.curve),
        static=history.static[series],
    )
    names = tuple(dataset.series[index] for index in series)
    return replace(dataset, series=names, history=selected, same_period=select(dataset.same_period))


def _compute_step_offsets(dataset: Dataset, group: Dataset, step_count: int) -> np.ndarray:
    """(T, step_count): the panel's steps from each of the group's dates to its next dates."""
    group_dates = np.append(group.history.dates, get_future_dates(group, step_count))
    day_count = max(int((group_dates[-1] - dataset.history.dates[-1]).astype(np.int64)), 1)
    panel_dates = np.append(dataset.history.dates, get_future_dates(dataset, day_count))
    indices = np.searchsorted(panel_dates, group_dates)
    windows = np.lib.stride_tricks.sliding_window_view(indices, step_count + 1)
    return windows[:, 1:] - windows[:, :1]
