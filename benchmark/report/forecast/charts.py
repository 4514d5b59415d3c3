"""The data of the forecast page's charts."""

from typing import Any

import numpy as np
import pandas as pd

from commodax.benchmark.data import calendar
from commodax.benchmark.forecasting.result import ForecastResult, SeriesForecast
from commodax.benchmark.report.forecast.budget import list_scenario_lines
from commodax.benchmark.report.forecast.formatting import (
    count_decimals,
    format_period,
    format_signed_price,
    list_key_figures,
)

PAST_FIGURE_COUNTS = {"daily": 60, "weekly": 52, "monthly": 24, "quarterly": 12, "yearly": 15}
DEFAULT_PAST_FIGURE_COUNT = 36
BANDS = {"95%": (2.5, 97.5), "80%": (10, 90), "50%": (25, 75)}


def build_fan_chart(result: ForecastResult, forecast: SeriesForecast) -> dict[str, Any]:
    """The fan opens from the last known figure.

    A period of a month or more is drawn on its own tick, whichever of its days dates it.
    """
    request, dataset, past = result.request, result.dataset, _get_past_figures(result, forecast)
    frequency = request.get_frequency(dataset)
    dates = np.append(past.index.to_numpy("datetime64[D]"), forecast.schedule.dates)
    has_period_ticks = frequency in calendar.MONTH_COUNTS
    positions = dates
    if has_period_ticks:
        positions = request.get_period_starts(request.get_period_indices(dates, dataset), dataset)
    start = past.iloc[-1:].tolist()
    chart: dict[str, Any] = {
        "dates": positions.astype(str).tolist(),
        "labels": [format_period(result, date) for date in dates],
        "hasPeriodTicks": has_period_ticks,
        "name": "Price",
        "past": past.tolist(),
        "latest": None,
        "forecast": start + forecast.forecast.tolist(),
        "bands": [
            [name, *(start + forecast.percentiles[level].tolist() for level in levels)]
            for name, levels in BANDS.items()
        ],
        "thresholds": [price for _, price in result.compute_probabilities(forecast)],
        "scenarios": [
            [name, start + figures]
            for name, figures in list_scenario_lines(result, forecast.series)
        ],
        "decimals": count_decimals(forecast),
    }
    if frequency != dataset.frequency:
        # A period's tick stands for its middle, so the latest price moves back half a period.
        first, last = calendar.get_date_extents(np.array([forecast.as_of]), dataset.frequency)
        position = first + (last - first) // 2 - calendar.DAYS[frequency] // 2 * calendar.DAY
        chart["name"] = f"{frequency.title()} average"
        chart["latest"] = [str(position[0]), forecast.latest_price]
    return chart


def build_driver_chart(result: ForecastResult, forecast: SeriesForecast) -> dict[str, Any]:
    """Each driver's bar at the first figure and the last, on one scale from -1 to 1."""
    figures = list_key_figures(forecast)
    drivers = sorted(forecast.drivers, key=lambda driver: -abs(driver.contribution[figures]).sum())
    total = forecast.forecast - forecast.latest_price
    values = np.array([*(driver.contribution for driver in drivers), total])[:, figures]
    lengths = values / (np.abs(values).max() or 1)
    bars = [
        [(format_signed_price(v, forecast, 1), x) for v, x in zip(*row, strict=True)]
        for row in zip(values.tolist(), lengths.tolist(), strict=True)
    ]
    return {
        "periods": [format_period(result, forecast.schedule.dates[k]) for k in figures],
        "rows": list(zip(drivers, bars[:-1], strict=True)),
        "total": bars[-1],
    }


def _get_past_figures(result: ForecastResult, forecast: SeriesForecast) -> pd.Series:
    """The latest prices, or with `per` the averages of the latest whole periods."""
    request, dataset, past = result.request, result.dataset, forecast.prices
    if request.per:
        periods = request.get_period_indices(past.index.to_numpy("datetime64[D]"), dataset)
        past = past.groupby(request.get_period_starts(periods, dataset)).mean()
        past = past[past.index < forecast.schedule.dates[0]]
    count = PAST_FIGURE_COUNTS.get(request.get_frequency(dataset), DEFAULT_PAST_FIGURE_COUNT)
    return past.iloc[-max(count, 3 * len(forecast.forecast)) :]
