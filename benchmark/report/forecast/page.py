"""The forecast page, which works offline, on a phone and in print."""

from importlib.metadata import version
from typing import Any

from commodax.benchmark.forecasting.backtests import DEFAULT_MODEL
from commodax.benchmark.forecasting.result import ForecastResult, SeriesForecast
from commodax.benchmark.report.forecast import charts, notes, revisions, tables, verdicts, wording
from commodax.benchmark.report.forecast.budget import build_page_context
from commodax.benchmark.report.forecast.formatting import (
    format_at_frequency,
    format_change,
    format_date,
    format_period,
    format_price,
    format_probability,
    list_key_figures,
)
from commodax.benchmark.report.html import render_template
from commodax.benchmark.scoring.benchmarks import DISPLAY_NAMES

MAX_SECTIONS = 40  # series with a chart of their own
GENERIC_NAMES = ("price", "close", "adj close", "last", "settle", "value")


def render_forecast_page(result: ForecastResult) -> str:
    """The whole page, as HTML."""
    forecasts, dates = result.forecasts, result.dataset.history.dates
    return render_template(
        __package__,
        "forecast.html.j2",
        result=result,
        budget=result.budget and build_page_context(result.budget, result),
        title=result.title or _get_default_title(result),
        last_period=format_period(result, max(each.schedule.dates[-1] for each in forecasts)),
        span=f"{format_date(result, dates[0])} to {format_date(result, dates[-1])}",
        as_of=wording.describe_as_of(result),
        dataset_notes=notes.list_dataset_notes(result),
        panel=_build_overview(result) if len(forecasts) > 1 else None,
        sections=[_build_section(result, forecast) for forecast in forecasts[:MAX_SECTIONS]],
        uses_auto=any(forecast.model == DEFAULT_MODEL for forecast in forecasts),
        benchmarks={forecast.benchmark for forecast in forecasts},
        has_own_quantiles=any(forecast.has_own_quantiles for forecast in forecasts),
        issue_date=format_at_frequency(result.issue_date, "daily"),
        version=version("commodax"),
    )


def _get_default_title(result: ForecastResult) -> str:
    """The series' name, unless there are several or it names a column and no commodity."""
    name = result.forecasts[0].series
    is_generic = len(result.forecasts) > 1 or name.lower() in GENERIC_NAMES
    return result.dataset.name if is_generic else name


def _build_overview(result: ForecastResult) -> dict[str, Any]:
    periods = {format_period(result, forecast.schedule.dates[0]) for forecast in result.forecasts}
    return {
        "period": periods.pop() if len(periods) == 1 else "each series' next date",
        "table": tables.build_panel_table(result, result.forecasts),
        "tags": [verdicts.get_verdict_tag(forecast) for forecast in result.forecasts],
        "summary": verdicts.summarize_panel(result),
        "details": revisions.describe_panel_revision(result)
        + wording.describe_panel_covariates(result),
    }


def _build_section(result: ForecastResult, forecast: SeriesForecast) -> dict[str, Any]:
    return {
        "forecast": forecast,
        "key_figures": [_format_figure(result, forecast, k) for k in list_key_figures(forecast)],
        "probability_up": format_probability(forecast.probability_up[0]),
        "latest_price": format_price(forecast.latest_price, forecast),
        "as_of": format_date(result, forecast.as_of),
        "tag": verdicts.get_verdict_tag(forecast),
        "summary": verdicts.summarize_verdict(result, forecast),
        "interval_warnings": verdicts.list_interval_warnings(result, forecast),
        "warnings": list(notes.generate_warnings(result, forecast)),
        "fan_chart": charts.build_fan_chart(result, forecast),
        "table": tables.build_forecast_table(result, forecast),
        "revision": revisions.describe_revision(result, forecast),
        "revision_table": revisions.build_revision_table(result, forecast),
        "driver_chart": charts.build_driver_chart(result, forecast),
        "driver_method": wording.describe_driver_method(forecast),
        "evidence": [
            verdicts.describe_verdict(result, forecast),
            verdicts.describe_coverage(result, forecast),
            *verdicts.describe_unchanged_prices(result, forecast),
            *wording.describe_averages(result, forecast),
        ],
        "backtest_notes": list(notes.generate_backtest_notes(result, forecast)),
        "accuracy_table": tables.build_accuracy_table(result, forecast),
        "benchmark": DISPLAY_NAMES[forecast.benchmark],
        "first_origin": format_date(result, forecast.first_origin),
    }


def _format_figure(result: ForecastResult, forecast: SeriesForecast, figure: int) -> dict[str, str]:
    return {
        "period": format_period(result, forecast.schedule.dates[figure]),
        "value": format_price(forecast.forecast[figure], forecast),
        "change": format_change(forecast.forecast[figure], forecast),
        "low": format_price(forecast.percentiles[10][figure], forecast),
        "high": format_price(forecast.percentiles[90][figure], forecast),
    }
