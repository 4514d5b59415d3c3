"""The comparison of the base case with each scenario, for the page, terminal and workbook."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from commodax.benchmark.forecasting.budget.basket import BASKET
from commodax.benchmark.forecasting.budget.result import Budget, Case
from commodax.benchmark.forecasting.result import ForecastResult, SeriesForecast
from commodax.benchmark.report.forecast.formatting import (
    format_period,
    format_price,
    format_signed_price,
)

MAX_COMPARED_SERIES = 12  # on the page and in the terminal; the workbook has all
BASE_LABEL = "Base case"


class ComparisonRow(NamedTuple):
    """One case's figure as text, with its range as percentages of the bar's width."""

    case: str
    forecast: str
    difference: str  # from the base case
    low: str
    high: str
    bar: tuple[float, float, float]  # low, forecast, high


class ComparisonGroup(NamedTuple):
    """One series under every case."""

    title: str
    latest: str
    rows: list[ComparisonRow]


def group_by_series(budget: Budget) -> list[tuple[SeriesForecast, ...]]:
    """Each series' forecasts by case: the basket first, then its series, then the others."""
    groups = zip(*(case.forecasts for case in budget.cases), strict=True)
    return sorted(groups, key=lambda g: (g[0].series != BASKET, g[0].series not in budget.weights))


def build_comparison(budget: Budget, figure: int = -1) -> list[ComparisonGroup]:
    """The figure with this index, for the first MAX_COMPARED_SERIES series."""
    groups = []
    for forecasts in group_by_series(budget)[:MAX_COMPARED_SERIES]:
        base = forecasts[0]
        values = np.array(
            [[each.percentiles[10], each.forecast, each.percentiles[90]] for each in forecasts]
        )[..., figure]
        bars = (100 * (values - values.min()) / (np.ptp(values) or 1)).round(1)
        rows = [
            ComparisonRow(
                get_case_label(case),
                format_price(value, base),
                format_shift(value, base, figure) if case.model else "",
                format_price(low, base),
                format_price(high, base),
                tuple(bar.tolist()),
            )
            for case, (low, value, high), bar in zip(budget.cases, values, bars, strict=True)
        ]
        title = "Basket" if budget.weights and base.series == BASKET else base.series
        groups.append(ComparisonGroup(title, format_price(base.latest_price, base), rows))
    return groups


def build_terminal_table(budget: Budget) -> dict[str, list[str]]:
    """The columns of `build_comparison`, by heading."""
    rows = [
        (group.title * (index == 0), *row[:-1])
        for group in build_comparison(budget)
        for index, row in enumerate(group.rows)
    ]
    headings = ("Series", "Case", "Forecast", "Against base", "Low (P10)", "High (P90)")
    return dict(zip(headings, map(list, zip(*rows, strict=True)), strict=True))


def build_budget_sheet(budget: Budget, result: ForecastResult) -> pd.DataFrame:
    """A row for each figure, series and case, the last figure first, under plain headings."""
    frame = pd.DataFrame(_generate_sheet_rows(budget, result))
    frame = frame.sort_values("figure", ascending=False, kind="stable").drop(columns="figure")
    return frame.dropna(axis=1, how="all")


def get_case_label(case: Case) -> str:
    return case.name if case.model else BASE_LABEL


def format_shift(value: float, base: SeriesForecast, figure: int) -> str:
    """From the base case: in percent, unless that series' range includes 0."""
    difference = value - base.forecast[figure]
    if base.percentiles[10][figure] > 0:
        return f"{difference / base.forecast[figure]:+z.1%}"
    return format_signed_price(difference, base)


def _generate_sheet_rows(budget: Budget, result: ForecastResult) -> Iterator[dict[str, object]]:
    for forecasts in group_by_series(budget):
        base = forecasts[0]
        weight = budget.weights.get(base.series, np.nan)
        labels = [format_period(result, date) for date in base.schedule.dates]
        for case, forecast in zip(budget.cases, forecasts, strict=True):
            differences = forecast.forecast - base.forecast
            for figure, label in enumerate(labels):
                yield {
                    "figure": figure,
                    "Period": label,
                    "Item": base.series,
                    "Case": get_case_label(case) + " (conditional)" * bool(case.model),
                    "Forecast": forecast.forecast[figure],
                    "Against base": differences[figure] if case.model else np.nan,
                    "Low (1 in 10 below)": forecast.percentiles[10][figure],
                    "High (1 in 10 above)": forecast.percentiles[90][figure],
                    "Weight": weight,
                    "Amount in basket": weight * forecast.forecast[figure],
                }
