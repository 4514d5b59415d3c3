"""The sentences and tags that say how the chosen model did in its backtest."""

import math
from typing import NamedTuple

import numpy as np

from commodax.benchmark.data.reading.names import format_names
from commodax.benchmark.forecasting.result import ForecastResult, SeriesForecast
from commodax.benchmark.report.forecast.formatting import (
    SAME,
    STEP_UNITS,
    format_at_frequency,
    format_difference,
    format_lead,
    list_key_figures,
)
from commodax.benchmark.report.text import format_count
from commodax.benchmark.scoring.benchmarks import (
    AVERAGING_CAVEAT,
    BETTER,
    DISPLAY_NAMES,
    FUTURES,
    LAST_CLOSE,
    MIN_RELATIVE_IMPROVEMENT,
    NAIVE_MODELS,
    NO_CHANGE,
    WORSE,
)
from commodax.benchmark.scoring.significance import get_min_test_dates

NOMINAL_COVERAGE = 0.8


class Tag(NamedTuple):
    """A verdict in a few words, and its CSS class."""

    text: str
    css_class: str


# `{}` stands for the benchmark's name.
WIN = Tag("beat {}", "good")
FIRST_FIGURE_WIN = Tag("better short-term", "good")
AHEAD = Tag("ahead, unproven", "")
NAIVE = Tag("{} used", "")
NO_GAIN = Tag("no gain shown", "warn")
LIKELY_LEAK = Tag("likely leak", "warn")
POSSIBLY_SEEN = Tag("possibly seen", "warn")


def describe_verdict(result: ForecastResult, forecast: SeriesForecast) -> str:
    """Whether the chosen model beat the benchmark, and by how much."""
    sentences = [summarize_verdict(result, forecast)]
    if forecast.model not in NAIVE_MODELS:
        score = forecast.scores[forecast.model]
        for figure, outcome in score.results.items():
            if not np.isnan(score.ratios[figure]):
                difference = format_difference(score.ratios[figure])
                is_unproven = score.is_win and outcome != BETTER and difference != SAME
                sentences.append(
                    f"{format_lead(result, figure).capitalize()}, its error was {difference}"
                    f"{', which could be chance' * is_unproven}."
                )
    if (overlap := forecast.pretraining_overlap) and not np.isnan(overlap.later_ratio):
        cases = format_count(forecast.case_counts[0] - overlap.case_count, "case")
        sentences.append(
            f"On the {cases} since its release, its error {format_lead(result, 0)} was "
            f"{format_difference(overlap.later_ratio)}."
        )
    sentences += _compare_with_no_change(result, forecast)
    if forecast.is_floored:
        sentences.append(
            "Its trend heads for zero, so the forecast is held above it, with a wider range."
        )
    return " ".join(sentences)


def summarize_verdict(result: ForecastResult, forecast: SeriesForecast) -> str:
    """The verdict's first sentence."""
    if forecast.model not in NAIVE_MODELS:
        return f"The {forecast.model} model {_describe_outcome(forecast)}."
    source = "the latest price" if forecast.model == NO_CHANGE else DISPLAY_NAMES[forecast.model]
    return f"{_explain_naive_choice(result, forecast)}, so the forecast is {source}."


def describe_coverage(result: ForecastResult, forecast: SeriesForecast) -> str:
    """How often the 80% interval covered the outcome, at the first figure and the last."""
    shares = [
        f"{forecast.coverage[figure]:.0%} of the time {format_lead(result, figure)} "
        f"({format_count(forecast.case_counts[figure], 'case')})"
        for figure in list_key_figures(forecast)
        if forecast.case_counts[figure]
    ]
    if not shares:
        return "The data is too short to check how often the 80% range holds."
    subject = "The model's own" if forecast.has_own_quantiles else "The"
    return f"{subject} 80% range held {' and '.join(shares)}."


def describe_unchanged_prices(result: ForecastResult, forecast: SeriesForecast) -> list[str]:
    """How many of the backtest's prices repeat the one before, on which no-change is exact."""
    changes = np.diff(forecast.past.origin_prices)
    if not len(changes):
        return []
    steps = format_count(len(changes), STEP_UNITS[result.dataset.frequency])
    count = np.count_nonzero(changes == 0)
    return [
        f"The price stood still in {f'{count:,}' if count else 'none'} of the backtest's {steps}."
    ]


def list_interval_warnings(result: ForecastResult, forecast: SeriesForecast) -> list[str]:
    """Why the interval may mislead: a likely leak, or coverage far from 80%."""
    if forecast.likely_leaks:
        return [f"Do not rely on it: {format_names(forecast.likely_leaks, 3)} is a likely leak."]
    for figure in reversed(list_key_figures(forecast)):
        if is_miscalibrated(forecast.covered_counts[figure], forecast.case_counts[figure]):
            coverage = forecast.coverage[figure]
            return [
                f"In the backtest such ranges held {coverage:.0%} of the time "
                f"{format_lead(result, figure)}, so this one may be too "
                f"{'narrow' if coverage < NOMINAL_COVERAGE else 'wide'}."
            ]
    return []


def is_miscalibrated(covered_count: int, case_count: int) -> bool:
    """Whether an 80% interval's coverage is off by over 15 points and 2.5 standard errors."""
    gap = abs(covered_count - NOMINAL_COVERAGE * case_count)
    standard_error = math.sqrt(case_count * NOMINAL_COVERAGE * (1 - NOMINAL_COVERAGE))
    return bool(case_count >= 5 and gap > max(0.15 * case_count, 2.5 * standard_error))


def get_verdict_tag(forecast: SeriesForecast) -> Tag:
    text, css_class = _classify_verdict(forecast)
    name = forecast.model if forecast.model in NAIVE_MODELS else forecast.benchmark
    return Tag(text.format(DISPLAY_NAMES[name].removeprefix("the ")), css_class)


def summarize_panel(result: ForecastResult) -> str:
    """The verdicts of all series, counted."""
    forecasts = result.forecasts
    count_tag = [_classify_verdict(forecast) for forecast in forecasts].count
    first_count, lead = count_tag(FIRST_FIGURE_WIN), format_lead(result, 0)
    win_count = count_tag(WIN) + first_count
    limit = f"only {lead}" if first_count == win_count else f"for {first_count} of them only {lead}"
    benchmarks = {forecast.benchmark for forecast in forecasts}
    benchmark = "no-change" if benchmarks == {NO_CHANGE} else "the best naive forecast"
    naive_source = "the latest price" + " or close" * (LAST_CLOSE in benchmarks)
    naive_source += " or the futures curve" * (FUTURES in benchmarks)
    counts = {
        "it was ahead, but that could be chance": count_tag(AHEAD),
        f"the forecast is {naive_source}": count_tag(NAIVE),
        "it rests on a likely leak": count_tag(LIKELY_LEAK),
        "the model may have seen the backtest's prices in training": count_tag(POSSIBLY_SEEN),
        "the 80% range held far more or less often than that": sum(
            is_miscalibrated(each.covered_counts[-1], each.case_counts[-1]) for each in forecasts
        ),
    }
    sentences = [
        f"In the backtest, the forecast clearly beat {benchmark} for {win_count or 'none'} of the "
        f"{len(forecasts):,} series{f', though {limit}' * bool(first_count)}.",
        *(f"For {count:,} {finding}." for finding, count in counts.items() if count),
    ]
    if any(_may_be_averaging_gain(result, forecast) for forecast in forecasts):
        sentences.append(AVERAGING_CAVEAT)
    return " ".join(sentences)


def _classify_verdict(forecast: SeriesForecast) -> Tag:
    score = forecast.scores[forecast.model]
    if forecast.model in NAIVE_MODELS:
        return NAIVE
    if forecast.likely_leaks:
        return LIKELY_LEAK
    if forecast.pretraining_overlap:
        return POSSIBLY_SEEN
    if score.is_win:
        return WIN if score.results[len(score.ratios) - 1] == BETTER else FIRST_FIGURE_WIN
    return AHEAD if score.is_ahead else NO_GAIN


def _describe_outcome(forecast: SeriesForecast) -> str:
    score, benchmark = forecast.scores[forecast.model], DISPLAY_NAMES[forecast.benchmark]
    cases = format_count(forecast.case_counts[0], "case")
    if forecast.likely_leaks:
        leaks = format_names(forecast.likely_leaks, 3)
        return f"cannot be judged against {benchmark}, as it reads a likely leak ({leaks})"
    if score.is_win:
        return f"beat {benchmark} in the backtest"
    if overlap := forecast.pretraining_overlap:
        has_lost = WORSE in score.results.values()
        opening = f"lost to {benchmark}, though" if has_lost else f"earns no win over {benchmark}:"
        return (
            f"{opening} it was trained before its release on "
            f"{format_at_frequency(overlap.release_date, 'daily')}, and has possibly seen "
            f"{overlap.case_count:,} of the backtest's {cases}"
        )
    if WORSE in score.results.values():
        return f"lost to {benchmark} in the backtest"
    if not _has_enough_cases(forecast):
        return f"cannot be judged against {benchmark} on {cases}"
    if score.is_ahead:
        return f"was ahead of {benchmark} in the backtest, but that could be chance"
    return f"did no better than {benchmark} in the backtest"


def _explain_naive_choice(result: ForecastResult, forecast: SeriesForecast) -> str:
    name = DISPLAY_NAMES[forecast.model]
    if set(forecast.scores) <= set(NAIVE_MODELS):
        return f"{name.capitalize()} was asked for"
    if result.fitted_until is not None:
        return f"No model had beaten {name} when this one was saved"
    if not _has_enough_cases(forecast):
        cases = format_count(forecast.case_counts[0], "case")
        return f"No model can be shown to beat {name} on {cases}"
    return f"No model clearly beat {name} in the backtest"


def _compare_with_no_change(result: ForecastResult, forecast: SeriesForecast) -> list[str]:
    """How much of the gain on no-change comes, or may come, from a naive rule."""
    ratio = forecast.get_relative_rmse(forecast.model)[0]
    if forecast.model == NO_CHANGE or np.isnan(ratio):
        return []
    if forecast.benchmark == NO_CHANGE:
        return [AVERAGING_CAVEAT] * _may_be_averaging_gain(result, forecast)
    is_close = forecast.benchmark == LAST_CLOSE
    reason = "an average lags its last price" if is_close else "anyone can read the curve"
    sentences = [
        f"Against no-change, its error {format_lead(result, 0)} was {format_difference(ratio)}, "
        f"but that benchmark is too easy: {reason}."
    ]
    if is_close and forecast.scores[forecast.model].is_win:
        sentences.append(
            "If this contract settles on a period's average, its close lags too, and that alone "
            "can explain the gain."
        )
    return sentences


def _may_be_averaging_gain(result: ForecastResult, forecast: SeriesForecast) -> bool:
    """Whether the model gains one step ahead, on prices that have no known close."""
    return bool(
        forecast.get_relative_rmse(forecast.model)[0] < 1 - MIN_RELATIVE_IMPROVEMENT
        and forecast.schedule.delays[0] == 1
        and not forecast.likely_leaks
        and np.isnan(result.dataset.history.closes).all()
    )


def _has_enough_cases(forecast: SeriesForecast) -> bool:
    return forecast.case_counts[0] >= get_min_test_dates(forecast.schedule.delays[0])
