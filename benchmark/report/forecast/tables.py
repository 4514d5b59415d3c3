"""The forecast report's tables as text, for the page and the terminal."""

from collections.abc import Sequence

import numpy as np

from commodax.benchmark.forecasting.result import ForecastResult, SeriesForecast
from commodax.benchmark.report.forecast.formatting import (
    format_change,
    format_difference,
    format_lead,
    format_number,
    format_period,
    format_price,
    format_probability,
    list_key_figures,
)
from commodax.benchmark.scoring.benchmarks import BETTER, WORSE

MAX_ROWS = 13  # a longer forecast is shown at one of these strides
STRIDES = (1, 3, 5, 10, 20, 50, 100)
LEVEL_HEADINGS: dict[float, str] = {10: "Low (P10)", 90: "High (P90)"}

TextTable = dict[str, list[str]]  # columns, by heading


def select_shown_rows(row_count: int) -> np.ndarray:
    """The indices of the first row, the last and about MAX_ROWS in between."""
    stride = next(stride for stride in STRIDES if row_count <= stride * MAX_ROWS)
    return np.unique([0, *range(stride - 1, row_count, stride), row_count - 1])


def build_forecast_table(
    result: ForecastResult, forecast: SeriesForecast, figures: Sequence[int] | None = None
) -> TextTable:
    """A row for each of `figures`, by default a selection that fits a page."""
    rows = select_shown_rows(len(forecast.forecast)) if figures is None else np.array(figures)
    per, dates, values = result.request.per, forecast.schedule.dates[rows], forecast.forecast[rows]
    table = {
        per.title() if per else "Date": [format_period(result, date) for date in dates],
        "Average" if per else "Forecast": [format_price(value, forecast) for value in values],
        "Change": [format_change(value, forecast) for value in values],
    }
    for level in sorted(result.request.reported_levels):
        heading = LEVEL_HEADINGS.get(level, f"P{format_number(level)}")
        table[heading] = [format_price(x, forecast) for x in forecast.percentiles[level][rows]]
    table["Chance of a rise"] = [format_probability(x) for x in forecast.probability_up[rows]]
    for (side, price), probabilities in result.compute_probabilities(forecast).items():
        heading = f"Chance {'of touching' if side == 'touch' else side} {price:,.10g}"
        table[heading] = [format_probability(x) for x in probabilities[rows]]
    return table


def build_panel_table(result: ForecastResult, forecasts: Sequence[SeriesForecast]) -> TextTable:
    """A row for each of `forecasts`: its next figure in full, then its last point forecast."""
    rows = [build_forecast_table(result, forecast, [0]) for forecast in forecasts]
    table = {
        "Series": [forecast.series for forecast in forecasts],
        "Latest": [format_price(forecast.latest_price, forecast) for forecast in forecasts],
        **{name: [row[name][0] for row in rows] for name in rows[0] if name != "Change"},
    }
    if result.request.horizon > 1:
        periods = {format_period(result, forecast.schedule.dates[-1]) for forecast in forecasts}
        heading = periods.pop() if len(periods) == 1 else f"Step {result.request.horizon}"
        table[heading] = [format_price(forecast.forecast[-1], forecast) for forecast in forecasts]
    return table


def build_accuracy_table(result: ForecastResult, forecast: SeriesForecast) -> TextTable:
    """Each model's error against the benchmark's, at the first figure and the last."""
    scores = {name: score for name, score in forecast.scores.items() if name != forecast.benchmark}
    table = {"Model": [name + " (used)" * (name == forecast.model) for name in scores]}
    for figure in list_key_figures(forecast):
        heading = format_lead(result, figure).removeprefix("for the ").capitalize()
        table[heading] = [
            format_difference(s.ratios[figure]) + " *" * (s.results[figure] in (BETTER, WORSE))
            for s in scores.values()
        ]
    return table
