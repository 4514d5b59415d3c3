"""A budget's part of the page, the terminal text and the workbook."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from commodax.benchmark.forecasting.budget.result import Budget
from commodax.benchmark.forecasting.result import ForecastResult
from commodax.benchmark.report.forecast import budget_tables, budget_wording
from commodax.benchmark.report.forecast.formatting import (
    format_period,
)
from commodax.benchmark.report.terminal import format_table, wrap_text


def build_page_context(budget: Budget, result: ForecastResult) -> dict[str, Any]:
    """The values of budget.html.j2."""
    return {
        "headline": budget_wording.describe_headline(budget, result),
        "basket": budget_wording.describe_basket(budget),
        "period": _describe_period(budget, result),
        "groups": budget_tables.build_comparison(budget),
        "has_more_series": len(budget.cases[0].forecasts) > budget_tables.MAX_COMPARED_SERIES,
        "caveat": budget_wording.CONDITIONAL_CAVEAT,
        "scenarios": budget_wording.describe_scenarios(budget, result),
    }


def list_scenario_lines(result: ForecastResult, series: str) -> list[tuple[str, list[float]]]:
    """Each scenario's name and figures, for the fan chart of `series`."""
    return [
        (case.name, forecast.forecast.tolist())
        for case in (result.budget.cases[1:] if result.budget else [])
        for forecast in case.forecasts
        if forecast.series == series
    ]


def format_budget(budget: Budget, result: ForecastResult) -> list[str]:
    """The terminal's lines: the headline, the cases' last figures, and the assumptions."""
    lines = wrap_text(budget_wording.describe_headline(budget, result))
    if budget.scenarios:
        lines += ["", f"{_describe_period(budget, result)}:"]
        lines += format_table(budget_tables.build_terminal_table(budget), ("Series", "Case"))
        lines.append("")
    notes = budget_wording.list_budget_notes(budget, result)
    return lines + [line for note in notes for line in wrap_text(note)]


def build_sheets(budget: Budget, result: ForecastResult) -> dict[str, pd.DataFrame]:
    """The workbook's first sheets, by name."""
    sentences = [budget_wording.describe_headline(budget, result)]
    sentences += budget_wording.list_budget_notes(budget, result)
    sheets = {
        "Budget": budget_tables.build_budget_sheet(budget, result),
        "Summary": pd.DataFrame({"In words": list(filter(None, sentences))}),
    }
    if budget.scenarios:
        sheets["Assumptions"] = budget.build_assumption_table()
        if len(effects := budget.build_effect_table()):
            sheets["Effects"] = effects
    return sheets


def add_scenario_rows(
    budget: Budget, result: ForecastResult, build_frame: Callable[[ForecastResult], pd.DataFrame]
) -> pd.DataFrame:
    """`build_frame` of every case, with the columns `scenario` and `conditional`.

    A conditional backtest knows the drivers' future, so it has no score against a benchmark.
    """
    frames = []
    for case in budget.cases:
        frame = build_frame(
            replace(result, forecasts=case.forecasts, touch_probabilities=case.touch_probabilities)
        )
        if case.model:
            frame = frame.assign(relative_rmse=np.nan, benchmark="", benchmark_ratio=np.nan)
        frame.insert(1, "scenario", case.name)
        frames.append(frame.assign(conditional=bool(case.model)))
    return pd.concat(frames, ignore_index=True)


def _describe_period(budget: Budget, result: ForecastResult) -> str:
    period = format_period(result, budget.cases[0].forecasts[-1].schedule.dates[-1])
    return f"Average for {period}" if result.request.per else period
