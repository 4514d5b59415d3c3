"""The forecast report's tables as DataFrames, for its CSV files and its workbook."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from commodax.benchmark.forecasting.drivers import EXACT, LATEST_PRICE
from commodax.benchmark.forecasting.result import Driver, ForecastResult, SeriesForecast
from commodax.benchmark.report.forecast.budget import add_scenario_rows
from commodax.benchmark.report.forecast.formatting import format_number, format_period

Columns = dict[str, Any]  # arrays of one length, and scalars that are repeated to it


def build_forecast_frame(result: ForecastResult) -> pd.DataFrame:
    """forecast.csv: a row for each series and figure, and for each scenario."""
    build_frame = partial(_concatenate_series, get_columns=_get_forecast_columns)
    if result.budget and result.budget.scenarios:
        return add_scenario_rows(result.budget, result, build_frame)
    return build_frame(result)


def build_driver_frame(result: ForecastResult) -> pd.DataFrame:
    """drivers.csv: a row for each series, figure and driver. Each figure's sum to its forecast."""
    return _concatenate_series(result, _get_driver_columns)


def build_backtest_frame(result: ForecastResult) -> pd.DataFrame:
    """backtest.csv: a row for each past forecast of the chosen model whose outcome is known."""
    return _concatenate_series(result, _get_backtest_columns)


def build_score_frame(result: ForecastResult) -> pd.DataFrame:
    """A row for each series, candidate model and figure."""
    return _concatenate_series(result, _get_score_columns).drop(columns=["as_of", "data_age_days"])


def build_revision_frame(result: ForecastResult) -> pd.DataFrame:
    """revisions.csv: a row for each forecast of the earlier reports."""
    assert result.revisions is not None
    latest = max(forecast.as_of for forecast in result.forecasts)
    as_of = {forecast.series: forecast.as_of for forecast in result.forecasts}
    dates = [as_of.get(name, latest) for name in result.revisions["series"]]
    ages = {date: result.get_data_age(date) for date in {latest, *as_of.values()}}
    return result.revisions.assign(
        as_of=np.array(dates), data_age_days=[ages[date] for date in dates]
    )


def _concatenate_series(
    result: ForecastResult, get_columns: Callable[[ForecastResult, SeriesForecast], Columns]
) -> pd.DataFrame:
    """Every row names its series first, and its as-of date and the data's age last."""
    parts, row_counts = [], []
    for forecast in result.forecasts:
        columns = get_columns(result, forecast)
        age = {"as_of": forecast.as_of, "data_age_days": result.get_data_age(forecast.as_of)}
        parts.append({"series": forecast.series} | columns | age)
        row_counts.append(len(columns["step"]))

    def concatenate(values: list[Any]) -> Any:
        if np.isscalar(values[0]):
            return pd.Index(np.array(values)).repeat(row_counts)
        return np.concatenate(values)

    return pd.DataFrame({name: concatenate([part[name] for part in parts]) for name in parts[0]})


def _get_forecast_columns(result: ForecastResult, forecast: SeriesForecast) -> Columns:
    dates = forecast.schedule.dates
    steps = np.arange(1, len(dates) + 1)
    columns: Columns = {"date": dates, "step": steps, "forecast": forecast.forecast}
    for level in result.request.reported_levels:
        columns[f"p{format_number(level)}"] = forecast.percentiles[level]
    for (side, price), probabilities in result.compute_probabilities(forecast).items():
        columns[f"chance_{side}_{format_number(price)}"] = probabilities.round(3)
    if result.request.per:
        columns["period"] = list(map(partial(format_period, result), dates))
        columns["observed"] = forecast.observed_count * (steps == 1)
    return columns | {
        "model": forecast.model,
        "relative_rmse": forecast.get_relative_rmse(forecast.model),
        "coverage": forecast.coverage,
        "cases": forecast.case_counts,
        "benchmark": forecast.benchmark,
        "benchmark_ratio": forecast.scores[forecast.model].ratios,
        "probability_up": forecast.probability_up.round(3),
        "latest_price": forecast.latest_price,
    }


def _get_driver_columns(result: ForecastResult, forecast: SeriesForecast) -> Columns:
    dates = forecast.schedule.dates
    start = Driver(LATEST_PRICE, EXACT, np.full(len(dates), forecast.latest_price))
    names, methods, contributions, is_covariate = zip(start, *forecast.drivers, strict=True)
    figures, drivers = np.indices((len(dates), len(names))).reshape(2, -1)
    return {
        "date": dates[figures],
        "step": figures + 1,
        "driver": np.array(names)[drivers],
        "contribution": np.array(contributions)[drivers, figures],
        "is_covariate": np.array(is_covariate)[drivers],
        "method": np.array(methods)[drivers],
        "model": forecast.model,
    }


def _get_backtest_columns(result: ForecastResult, forecast: SeriesForecast) -> Columns:
    past, schedule = forecast.past, forecast.schedule
    rows, figures = cases = np.nonzero(np.isfinite(past.actual))
    origins = past.origins[rows]
    columns: Columns = {"origin": past.dates[origins], "step": figures + 1}
    if result.request.per:
        first_steps = np.argmax(schedule.weights > 0, axis=1) + 1
        columns["start_date"] = past.dates[origins + first_steps[figures]]
    return columns | {
        "date": past.dates[origins + schedule.delays[figures]],
        "forecast": past.forecast[cases],
        "p10": past.low[cases],
        "p90": past.high[cases],
        "actual": past.actual[cases],
        "origin_price": past.origin_prices[rows],
        "model": forecast.model,
        "benchmark": forecast.benchmark,
        "benchmark_forecast": past.benchmark_forecast[cases],
    }


def _get_score_columns(result: ForecastResult, forecast: SeriesForecast) -> Columns:
    scores, figures = forecast.scores, range(len(forecast.forecast))
    return {
        "model": np.repeat(list(scores), len(figures)),
        "step": np.tile(figures, len(scores)) + 1,
        "cases": np.tile(forecast.case_counts, len(scores)),
        "relative_rmse": np.concatenate([forecast.get_relative_rmse(name) for name in scores]),
        "benchmark": forecast.benchmark,
        "benchmark_ratio": np.concatenate([score.ratios for score in scores.values()]),
        "result": [score.results.get(k, "") for score in scores.values() for k in figures],
    }
