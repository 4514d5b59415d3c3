"""Warnings about the data: its age, and its gaps, jumps and stale runs."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from commodax.benchmark.data import calendar
from commodax.benchmark.forecasting.result import ForecastResult, SeriesForecast
from commodax.benchmark.report.forecast.formatting import format_date, format_price
from commodax.benchmark.report.text import format_count

MIN_RELIABLE_PRICES = 60
MAX_HOLIDAY_DAYS = 13  # between prices; a market's longest holidays explain no more
MAX_PUBLICATION_DAYS = 10  # from the end of a period to its price
MAX_LISTED_SERIES = 10


def list_all_notes(result: ForecastResult) -> list[str]:
    """The dataset's notes, then all series' warnings, then their backtest notes."""
    is_panel = len(result.dataset.series) > 1
    return list_dataset_notes(result) + [
        f"{forecast.series}: " * is_panel + note
        for generate_notes in (generate_warnings, generate_backtest_notes)
        for forecast in result.forecasts
        for note in generate_notes(result, forecast)
    ]


def list_dataset_notes(result: ForecastResult) -> list[str]:
    """Notes on the dataset as a whole."""
    dataset = result.dataset
    notes = ["These prices are synthetic: they were generated, not observed."] * dataset.synthetic
    last_date, frequency = dataset.history.dates[-1:], dataset.frequency
    next_period = calendar.get_period_indices(last_date, frequency) + 1
    next_end = calendar.get_period_ends(next_period, frequency)[0]
    if result.issue_date > next_end + MAX_PUBLICATION_DAYS * calendar.DAY:
        notes.append(
            f"The data is stale: its last price is for {format_date(result, last_date[0])}, and "
            "the forecast starts there, not from today."
        )
    if result.fitted_until is not None:
        until = format_date(result, result.fitted_until)
        notes.append(f"The model was saved with data up to {until}, and not refitted.")
    included = {forecast.series for forecast in result.forecasts}
    if ended := [name for name in dataset.series if name not in included]:
        remaining_count = len(ended) - MAX_LISTED_SERIES
        names = "; ".join(ended[:MAX_LISTED_SERIES])
        names += f" and {remaining_count} more" * (remaining_count > 0)
        notes.append(f"Not forecast, for lack of a recent price: {names}.")
    notes += dataset.notes
    if any(each.has_closed_days for each in dataset.trading_calendars):
        advice = " To set the holidays, give --calendar." * (dataset.exchange is None)
        notes.append(f"Trading days: {'; '.join(dataset.describe_calendars())}.{advice}")
    return notes


def generate_warnings(result: ForecastResult, forecast: SeriesForecast) -> Iterator[str]:
    """The findings that affect the forecast itself."""
    as_of, findings = forecast.as_of, result.findings[forecast.series]
    if as_of < result.dataset.history.dates[-1]:
        yield (
            f"Its prices stop early ({format_date(result, as_of)}), and its forecast starts there."
        )
    if len(forecast.prices) < MIN_RELIABLE_PRICES:
        yield (
            f"There are only {len(forecast.prices)} prices, so the forecast and its range rest "
            "largely on how commodity prices behave in general."
        )
    for run in findings.stale_runs:
        if run.last == as_of:
            since = format_date(result, run.first)
            yield f"The price has not changed since {since}: is it still updated?"
    for jump in findings.jumps:
        if jump.date == as_of:
            description = _describe_jump(result, forecast, jump)
            yield f"{description}. The forecast starts there: is that price right?"


def generate_backtest_notes(result: ForecastResult, forecast: SeriesForecast) -> Iterator[str]:
    """The largest gap, stale run and jump in the backtest's span."""
    gaps, runs, jumps = result.findings[forecast.series]
    start, as_of, to_text = forecast.first_origin, forecast.as_of, partial(format_date, result)
    if gaps := [gap for gap in gaps if gap.until >= start and gap.days > MAX_HOLIDAY_DAYS]:
        span = f"{to_text(gaps[0].after)} and {to_text(gaps[0].until)}"
        yield f"There is no price between {span}{_format_rank(gaps, 'gap')}."
    if runs := [run for run in runs if start <= run.last < as_of]:
        span = f"{to_text(runs[0].first)} to {to_text(runs[0].last)}"
        yield f"The price stood still from {span}{_format_rank(runs, 'such run')}."
    if jumps := [jump for jump in jumps if start <= jump.date < as_of]:
        yield f"{_describe_jump(result, forecast, jumps[0])}{_format_rank(jumps, 'jump')}."


def _describe_jump(result: ForecastResult, forecast: SeriesForecast, jump: Any) -> str:
    before, after = (format_price(value, forecast) for value in (jump.before, jump.after))
    return (
        f"The price went from {before} to {after} ({format_date(result, jump.date)}), "
        f"{jump.moves:,.0f} times its usual move"
    )


def _format_rank(findings: list[Any], noun: str) -> str:
    return f": the largest of {format_count(len(findings), noun)}" * (len(findings) > 1)
