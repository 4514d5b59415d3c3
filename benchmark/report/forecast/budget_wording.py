"""A budget's findings as sentences, for a reader with no knowledge of forecasting."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from commodax.benchmark.data import calendar
from commodax.benchmark.data.reading.names import format_names
from commodax.benchmark.forecasting.budget.assumptions import Assumption
from commodax.benchmark.forecasting.budget.basket import BASKET
from commodax.benchmark.forecasting.budget.conditioning import ScenarioModel
from commodax.benchmark.forecasting.budget.result import Budget
from commodax.benchmark.forecasting.result import ForecastResult
from commodax.benchmark.report.forecast.budget_tables import (
    MAX_COMPARED_SERIES,
    format_shift,
    group_by_series,
)
from commodax.benchmark.report.forecast.formatting import (
    format_date,
    format_period,
    format_price,
)

CONDITIONAL_CAVEAT = (
    "Each scenario is conditional: it says what to expect if its assumptions come true, not how "
    "likely they are. It rests on how prices have moved together, which does not prove a cause."
)
MINUS, TIMES = "\N{MINUS SIGN}", "\N{MULTIPLICATION SIGN}"
DRIVER_RISE = 0.1  # the example move of a positive driver; any other rises by 1
SIGNIFICANT_SCORE = 1.96  # standard errors


class ScenarioText(NamedTuple):
    name: str
    assumptions: list[str]
    effects: list[str]
    warnings: list[str]


def describe_headline(budget: Budget, result: ForecastResult) -> str:
    """The last figure of the basket or of a lone series, under each case; otherwise empty."""
    if not budget.weights and len(budget.cases[0].forecasts) > 1:
        return ""
    base, *others = group_by_series(budget)[0]
    subject = "The basket" if budget.weights else "The price"
    low, value, high = (
        format_price(values[-1], base)
        for values in (base.percentiles[10], base.forecast, base.percentiles[90])
    )
    verb, when = (
        "average" if result.request.per else "be",
        format_period(result, base.schedule.dates[-1]),
    )
    sentence = (
        f"{subject} is forecast to {verb} {value} for {when}, with an 80% chance of lying between "
        f"{low} and {high}."
    )
    if base.likely_leaks:
        sentence += f" Do not rely on it: {format_names(base.likely_leaks, 3)} is a likely leak."
    elif base.case_counts[-1]:
        sentence += f" In the past, such ranges held {base.coverage[-1]:.0%} of the time."
    outcomes = [
        f"{format_price(each.forecast[-1], base)} ({format_shift(each.forecast[-1], base, -1)}) "
        f"under “{model.name}”"
        for model, each in zip(budget.scenarios, others, strict=True)
    ]
    return sentence + f" The forecast is {', and '.join(outcomes)}." * bool(outcomes)


def describe_basket(budget: Budget) -> str:
    """The basket's formula; empty without one."""
    terms = " ".join(
        f"{MINUS if weight < 0 else '+'} {abs(weight):,.10g} {TIMES} {name}"
        for name, weight in budget.weights.items()
    )
    return terms and f"The {BASKET} is {terms.removeprefix('+ ')}, each in its own unit."


def describe_scenarios(budget: Budget, result: ForecastResult) -> list[ScenarioText]:
    """What each scenario assumes, the effects that it rests on, and reasons for doubt."""
    return [
        ScenarioText(
            model.name,
            [_describe_assumption(each, budget, result) for each in model.assumptions],
            _describe_effects(model, budget),
            _list_warnings(model, budget, result),
        )
        for model in budget.scenarios
    ]


def list_budget_notes(budget: Budget, result: ForecastResult) -> list[str]:
    """Every sentence but the headline, with its scenario named."""
    notes = [describe_basket(budget)] * bool(budget.weights)
    notes += [CONDITIONAL_CAVEAT] * bool(budget.scenarios)
    return notes + [
        f"Scenario {text.name}: {' '.join([*text.assumptions, *text.warnings, *text.effects])}"
        for text in describe_scenarios(budget, result)
    ]


def _format_level(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _describe_assumption(assumption: Assumption, budget: Budget, result: ForecastResult) -> str:
    dates = budget.step_dates
    path = np.nanmean(assumption.path[:, : len(dates)], axis=0)
    first, last = assumption.first_stated_step, assumption.last_stated_step
    sentence = f"{assumption.driver.name} goes from {_format_level(assumption.latest_value)} now to"
    # The first stated value, the extreme if it lies between, and the start of the final level.
    extreme = int(np.abs(path - assumption.latest_value).argmax())
    settled = len(path) - int(np.argmax(np.append(path[::-1], np.nan) != path[-1]))
    steps = sorted({min(first, settled), extreme, settled})
    points = [
        f"{_format_level(path[step])} by {format_date(result, dates[step])}" for step in steps
    ]
    sentence += f" {', then '.join(points)}{', and stays there' * (settled < len(path) - 1)}."
    if first > 0:
        start = format_date(result, dates[first])
        sentence += f" Its first date is {start}, so a straight line leads up to it."
    if last < len(path) - 1:
        sentence += f" Its last date is {format_date(result, dates[last])}, and that value is held."
    return sentence


def _describe_effects(model: ScenarioModel, budget: Budget) -> list[str]:
    effects, standard_errors = model.effects, model.effects.standard_errors
    shown = [group[0].series for group in group_by_series(budget)[:MAX_COMPARED_SERIES]]
    sentences = []
    for column, assumption in enumerate(model.assumptions):
        rise = np.log1p(DRIVER_RISE) if assumption.is_log else 1
        clauses = []
        for index, series in enumerate(budget.series):
            if (
                series in model.fixed_series
                or not effects.is_identified[index]
                or series not in shown
            ):
                continue
            effect, error = effects.coefficients[index, -1, column], standard_errors[index, column]
            moves = rise * (effect + error * ndtri([0.5, 0.1, 0.9]))
            centre, low, high = (
                f"{np.expm1(move):+z.1%}" if model.is_log[index] else f"{move:+z.3g}"
                for move in moves
            )
            doubt = ", which could be chance" * bool(abs(effect) < SIGNIFICANT_SCORE * error)
            clauses.append(f"{centre} in {series} (80% range {low} to {high}{doubt})")
        if clauses:
            size = f"A {DRIVER_RISE:.0%} rise" if assumption.is_log else "A rise of 1"
            condition = ", the other drivers unchanged," * (len(model.assumptions) > 1)
            subject = f"{size} in {assumption.driver.name}{condition}"
            sentences.append(f"{subject} has come with {' and '.join(clauses)}.")
    return sentences


def _list_warnings(model: ScenarioModel, budget: Budget, result: ForecastResult) -> list[str]:
    span = f"{len(budget.step_dates)} {calendar.UNITS[result.dataset.frequency]}(s)"
    warnings = [
        f"{each.driver.name} has never moved this far in {span}: check its unit. The estimated "
        "effect may not hold at that size."
        for each in model.assumptions
        if each.is_unprecedented
    ]
    if unknown := list(np.array(budget.series, object)[~model.effects.is_identified]):
        warnings.append(
            f"The data cannot show the effect on {format_names(unknown, 6)}, so none is applied."
        )
    return warnings
