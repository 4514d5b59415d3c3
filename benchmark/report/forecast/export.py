"""The files of a forecast report."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv

from commodax.benchmark.forecasting.result import ForecastResult
from commodax.benchmark.io.files import (
    OutputPredicate,
    match_csv_columns,
    match_zip_member,
    stage_outputs,
)
from commodax.benchmark.report.forecast import frames, revisions, verdicts, wording
from commodax.benchmark.report.forecast.budget import build_sheets
from commodax.benchmark.report.forecast.notes import list_all_notes
from commodax.benchmark.report.forecast.page import render_forecast_page
from commodax.benchmark.report.forecast.workbook import render_workbook
from commodax.benchmark.report.spreadsheet import escape_formula, write_csv


def list_report_files(output_directory: Path, has_previous: bool) -> dict[Path, OutputPredicate]:
    """Each file of the report, with the test that an existing one is an earlier report's."""
    predicates = {
        "forecast.csv": match_csv_columns("series", "step", "forecast", "model", "relative_rmse"),
        "drivers.csv": match_csv_columns("driver", "contribution", "method", "data_age_days"),
        "backtest.csv": match_csv_columns("origin", "benchmark_forecast", "data_age_days"),
        "forecast.xlsx": match_zip_member("xl/workbook.xml", b'<sheet name="Verdict"'),
        "forecast.html": _is_forecast_page,
    }
    if has_previous:
        predicates["revisions.csv"] = match_csv_columns("previous_as_of", "data_age_days")
    return {output_directory / name: predicate for name, predicate in predicates.items()}


def write_forecast_report(result: ForecastResult, output_directory: Path) -> None:
    """Write every file of `list_report_files`, or none."""
    sheets = {
        "Forecast": frames.build_forecast_frame(result),
        "Verdict": _build_verdict_frame(result),
        "Backtest": frames.build_score_frame(result),
        "Drivers": frames.build_driver_frame(result),
    }
    if result.revisions is not None:
        sheets["Revisions"] = frames.build_revision_frame(result)
    if result.budget:
        sheets = build_sheets(result.budget, result) | sheets
    with stage_outputs(output_directory) as directory:
        for name in sheets.keys() & {"Forecast", "Drivers", "Revisions"}:
            write_csv(sheets[name], directory / f"{name.lower()}.csv")
        _write_large_csv(frames.build_backtest_frame(result), directory / "backtest.csv")
        (directory / "forecast.html").write_bytes(render_forecast_page(result).encode())
        (directory / "forecast.xlsx").write_bytes(render_workbook(sheets))


def _build_verdict_frame(result: ForecastResult) -> pd.DataFrame:
    rows = []
    for forecast in result.forecasts:
        sentences = [
            verdicts.describe_verdict(result, forecast),
            verdicts.describe_coverage(result, forecast),
            *verdicts.describe_unchanged_prices(result, forecast),
        ]
        rows.append((forecast.series, " ".join(sentences)))
    if len(result.forecasts) == 1:
        revision = revisions.describe_revision(result, result.forecasts[0])
    else:
        revision = revisions.describe_panel_revision(result)
    rows += [("Previous report", " ".join(revision))] * bool(revision)
    rows.append(("Data", wording.describe_as_of(result)))
    rows += [("Note", note) for note in list_all_notes(result)]
    return pd.DataFrame(rows, columns=["about", "finding"])


def _write_large_csv(frame: pd.DataFrame, path: Path) -> None:
    """Arrow formats numbers several times faster than pandas does, and quotes all text."""
    columns = {}
    for name, values in frame.items():
        if pd.api.types.is_string_dtype(values):
            codes, labels = values.factorize()
            columns[name] = pa.array(map(escape_formula, labels), pa.string()).take(codes)
        else:
            columns[name] = pa.array(values, pa.date32() if values.dtype.kind == "M" else None)
    arrow_csv.write_csv(pa.table(columns), path, arrow_csv.WriteOptions(quoting_header="none"))


def _is_forecast_page(path: Path) -> bool:
    content = path.read_bytes()
    return b": forecast to " in content and b" with commodax " in content
