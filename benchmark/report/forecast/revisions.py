"""The sentences and the table that compare a forecast with the previous report."""

import numpy as np
import pandas as pd

from commodax.benchmark.forecasting.result import ForecastResult, SeriesForecast
from commodax.benchmark.report.forecast.formatting import (
    format_date,
    format_period,
    format_price,
    format_signed_price,
)
from commodax.benchmark.report.forecast.tables import TextTable, select_shown_rows
from commodax.benchmark.report.text import BLANK, format_count


def describe_revision(result: ForecastResult, forecast: SeriesForecast) -> list[str]:
    """The previous report's latest outcome and first revision, then all reports' coverage."""
    if result.revisions is None:
        return []
    if (rows := _select_previous_rows(result, forecast)).empty:
        return ["The previous report has no forecast to compare with this one."]
    as_of = format_date(result, rows["previous_as_of"].iloc[0])
    sentences = []
    for row in rows.dropna(subset="actual").tail(1).itertuples():
        sentences.append(
            f"The report as of {as_of} forecast {format_price(row.previous_forecast, forecast)} "
            f"for {format_period(result, row.date)}. It came in at "
            f"{format_price(row.actual, forecast)}, {_format_position(row)} the 80% range."
        )
    for row in rows.dropna(subset="revision").head(1).itertuples():
        old, new = (format_price(x, forecast) for x in (row.previous_forecast, row.forecast))
        change = f"unchanged at {new}" if old == new else f"revised from {old} to {new}"
        period = format_period(result, row.date)
        sentences.append(f"Since {as_of}, the forecast for {period} is {change}.")
    all_rows = result.revisions[result.revisions["series"] == forecast.series]
    return sentences + (_describe_coverage(all_rows) if all_rows["actual"].count() > 1 else [])


def describe_panel_revision(result: ForecastResult) -> list[str]:
    """The direction of each series' first revision, counted, then all reports' coverage."""
    if result.revisions is None:
        return []
    revised = result.revisions.dropna(subset="revision")
    latest = revised.sort_values("previous_as_of", ascending=False, kind="stable")
    as_of = latest["series"].map({each.series: each.as_of for each in result.forecasts})
    is_earlier = latest["previous_as_of"] < as_of
    first = pd.concat([latest[is_earlier], latest[~is_earlier]]).drop_duplicates("series")
    is_changed = ~np.isclose(first["forecast"], first["previous_forecast"], rtol=1e-9, atol=0)
    changes = first["revision"][is_changed]
    sentence = (
        f"Since the previous report, the next forecast was raised for {(changes > 0).sum():,} "
        f"series and lowered for {(changes < 0).sum():,}."
    )
    return [sentence] * bool(len(first)) + _describe_coverage(result.revisions)


def build_revision_table(result: ForecastResult, forecast: SeriesForecast) -> TextTable:
    """The previous report's figures, each with its outcome or today's forecast."""
    rows = _select_previous_rows(result, forecast)
    if rows.empty:
        return {}
    shown = [*select_shown_rows(len(rows)), max(rows["actual"].count() - 1, 0)]
    rows = rows.iloc[np.unique(shown)]
    differences = rows["revision"].fillna(rows["error"])
    return {
        (result.request.per or "date").title(): [format_period(result, d) for d in rows["date"]],
        "Previous": [format_price(value, forecast) for value in rows["previous_forecast"]],
        "Now": [format_price(value, forecast) for value in rows["forecast"]],
        "Actual": [format_price(value, forecast) for value in rows["actual"]],
        "Difference": [format_signed_price(value, forecast) for value in differences],
        "80% range": [_format_position(row) for row in rows.itertuples()],
    }


def _select_previous_rows(result: ForecastResult, forecast: SeriesForecast) -> pd.DataFrame:
    """The comparable rows of the latest report made on older data, or else on the same data."""
    if result.revisions is None:
        return pd.DataFrame()
    rows = result.revisions[result.revisions["series"] == forecast.series]
    rows = rows.dropna(subset=["forecast", "actual"], how="all")
    earlier = rows[rows["previous_as_of"] < forecast.as_of]
    rows = rows if earlier.empty else earlier
    return rows[rows["previous_as_of"] == rows["previous_as_of"].max()]


def _describe_coverage(rows: pd.DataFrame) -> list[str]:
    if not (case_count := rows["actual"].count()):
        return []
    return [
        f"The 80% range held for {rows['in_range'].sum():,} of the "
        f"{format_count(case_count, 'earlier forecast')} whose outcome is known."
    ]


def _format_position(row: pd.Series) -> str:
    if np.isnan(row.actual):
        return BLANK
    return "inside" if row.in_range else "above" if row.actual > row.previous_p90 else "below"
