"""A forecast as plain text."""

from commodax.benchmark.forecasting.result import ForecastResult
from commodax.benchmark.report.forecast import revisions, tables, verdicts, wording
from commodax.benchmark.report.forecast.budget import format_budget
from commodax.benchmark.report.forecast.notes import list_all_notes
from commodax.benchmark.report.terminal import format_table, wrap_text

MAX_SERIES, MAX_NOTES = 30, 8
SHORT_HEADINGS = {"Chance of a rise": "Rise"}


def format_forecast(result: ForecastResult) -> str:
    """A series' figures and verdict, or a panel's next figures; then the notes."""
    forecasts = result.forecasts[:MAX_SERIES]
    if len(forecasts) == 1:
        (forecast,) = forecasts
        opening = f"{forecast.series}. {wording.describe_forecast(result, forecast)}"
        table = tables.build_forecast_table(result, forecast)
        paragraphs = [
            " ".join(revisions.describe_revision(result, forecast)),
            " ".join(wording.describe_drivers(result, forecast)),
            verdicts.describe_verdict(result, forecast),
            verdicts.describe_coverage(result, forecast),
            *verdicts.describe_unchanged_prices(result, forecast),
            *wording.describe_averages(result, forecast),
        ]
    else:
        opening = f"{result.dataset.name}. {verdicts.summarize_panel(result)}"
        columns = tables.build_panel_table(result, forecasts).items()
        table = {SHORT_HEADINGS.get(heading, heading): cells for heading, cells in columns}
        table["Verdict"] = [verdicts.get_verdict_tag(forecast).text for forecast in forecasts]
        paragraphs = [
            *_describe_omitted(len(result.forecasts) - MAX_SERIES, "series"),
            " ".join(revisions.describe_panel_revision(result)),
            *wording.describe_panel_covariates(result),
        ]
    notes = list_all_notes(result)
    paragraphs += [wording.describe_as_of(result), *(f"Note: {n}" for n in notes[:MAX_NOTES])]
    paragraphs += _describe_omitted(len(notes) - MAX_NOTES, "notes")
    table_lines = format_table(table, left_aligned=[next(iter(table)), "Verdict"])
    closing_lines = [line for paragraph in paragraphs for line in wrap_text(paragraph)]
    budget_lines = [*format_budget(result.budget, result), ""] if result.budget else []
    return "\n".join([*budget_lines, *wrap_text(opening), "", *table_lines, "", *closing_lines])


def _describe_omitted(count: int, noun: str) -> list[str]:
    return [f"The report has {count:,} more {noun}."] * (count > 0)
