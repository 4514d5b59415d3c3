"""A weighted sum of series, as a series of its own with its own backtest.

Its path from each origin is the weighted sum of its components' paths from that origin. Calibrating
on the errors of those joint paths accounts for the correlation between series and between steps.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from commodax.benchmark.data import Dataset
from commodax.benchmark.data.reading import names
from commodax.benchmark.forecasting.backtests import BacktestResults
from commodax.benchmark.forecasting.calendar_groups import split_by_calendar
from commodax.benchmark.forecasting.request import ForecastRequest, count_required_steps
from commodax.benchmark.forecasting.result import SeriesForecast
from commodax.benchmark.forecasting.series_forecast import build_series_forecasts
from commodax.models.forecast import Forecast
from commodax.models.history import Windows
from commodax.optimizers.errors import ConfigError, DataError

BASKET = "basket"
MIN_JOINT_PRICES = 12


def resolve_weights(dataset: Dataset, stated: Mapping[str, float]) -> dict[str, float]:
    """The non-zero weights by exact series name. Raises an InputError if they make no basket."""
    if stated and BASKET in dataset.series:
        raise DataError(f"--weight adds the series {BASKET!r}, but the data has one: rename it")
    weights: dict[str, float] = {}
    for name, weight in stated.items():
        try:
            index = names.find_index(name, [(each,) for each in dataset.series], "series")
        except DataError as error:
            advice = "A weight names a --target column or an id of --series"
            raise ConfigError(f"--weight {name}: {str(error).rstrip('.')} ({advice})") from None
        if dataset.series[index] in weights:
            raise ConfigError(f"--weight names {dataset.series[index]!r} twice")
        weights[dataset.series[index]] = weight
    weights = {name: weight for name, weight in weights.items() if weight}
    if weights:
        _check_joint_dates(dataset, list(weights))
    return weights


def index_rows(windows: Windows, shape: tuple[int, ...]) -> np.ndarray:
    """(S, T): the row of `windows` for each series and origin, or -1."""
    rows = np.full(shape, -1)
    rows[windows.series, windows.origin] = np.arange(len(windows))
    return rows


def forecast_weighted_sum(
    name: str,
    weights: Mapping[str, float],
    dataset: Dataset,
    backtests: BacktestResults,
    request: ForecastRequest,
    model: str,
) -> SeriesForecast:
    """The sum under `weights` of `model`'s paths, calibrated on that sum's errors alone."""
    groups = split_by_calendar(dataset, backtests, count_required_steps(dataset, request))
    dataset, backtests = next(
        (group for group in groups if set(weights) <= set(group[0].series)), (dataset, backtests)
    )
    history, indices = dataset.history, [dataset.series.index(each) for each in weights]
    factors = np.array(list(weights.values()))
    prices = factors @ history.prices[indices]
    closes = np.where(np.isnan(history.closes), history.prices, history.closes)[indices]
    has_close = ~np.isnan(history.closes[indices]).all(axis=0)
    # A spread can cross 0 even if it never has. Calibration is additive for a negative series.
    offset = -2 * np.nanmax(np.abs(prices)) - 1 if (factors < 0).any() else 0.0
    summed = replace(
        history,
        prices=prices[None] + offset,
        closes=np.where(has_close, factors @ closes, np.nan)[None] + offset,
        covariates=np.empty((1, len(history), 0)),
        static=np.empty((1, 0)),
        covariate_names=(),
        covariate_categories=(),
        curve=None,
    )
    rows = index_rows(backtests.windows, history.prices.shape)[indices]
    is_joint = (rows >= 0).all(axis=0)
    by_name = {}
    for key, backtest in backtests.by_name.items():
        paths = np.tensordot(factors, backtest.paths[rows[:, is_joint]], 1) + offset
        by_name[key] = replace(backtest, prediction=Forecast(paths))
    (forecast,) = build_series_forecasts(
        replace(dataset, series=(name,), history=summed, same_period=summed.covariates),
        request,
        BacktestResults(summed, summed.windows(is_joint), by_name),
        {name: model},
    )
    return _add_constant(forecast, -offset)


def _add_constant(forecast: SeriesForecast, constant: float) -> SeriesForecast:
    fields = ("origin_prices", "forecast", "low", "high", "benchmark_forecast", "actual")
    past = forecast.past
    return replace(
        forecast,
        prices=forecast.prices + constant,
        forecast=forecast.forecast + constant,
        percentiles={level: values + constant for level, values in forecast.percentiles.items()},
        past=replace(past, **{field: getattr(past, field) + constant for field in fields}),
    )


def _check_joint_dates(dataset: Dataset, components: list[str]) -> None:
    dates = dataset.history.dates
    has_price = ~np.isnan(dataset.history.prices[[*map(dataset.series.index, components)]])
    joint_dates = dates[has_price.all(axis=0)]
    if len(joint_dates) < MIN_JOINT_PRICES:
        raise DataError(
            f"the basket's series have prices on {len(joint_dates)} common dates, but need "
            f"{MIN_JOINT_PRICES}"
        )
    if not has_price[:, -1].all():
        lagging = names.format_names(np.array(components, object)[~has_price[:, -1]], 6)
        raise DataError(
            f"the basket needs a price for each series on the last date, {dates[-1]}, but "
            f"{lagging} has none: add it, or give --until {joint_dates[-1]}"
        )
