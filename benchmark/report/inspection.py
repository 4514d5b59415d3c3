"""An inspection in the terminal."""

from typing import Any

import pandas as pd

from commodax.benchmark.data.inspection import JUMP, MIN_STALE_RUN, Inspection
from commodax.benchmark.report.terminal import COLUMN_GAP, format_table, wrap_text

MAX_PRINTED_ROWS = 10


def format_inspection(inspection: Inspection) -> str:
    """How a dataset was read, then its statistics and findings."""
    dataset, dates = inspection.dataset, inspection.dataset.history.dates
    lines = wrap_text(
        f"{dataset.name}{' (synthetic)' * dataset.synthetic}: {len(dataset.series):,} series, "
        f"{dataset.frequency}, {dates[0]} to {dates[-1]}, {len(dates):,} steps"
    )
    facts = [
        *dataset.provenance,
        *(("calendar", description) for description in dataset.describe_calendars()),
        *([("static", ", ".join(dataset.static_names))] if dataset.static_names else []),
        *(("note", note) for note in dataset.notes),
    ]
    indent_width = max(len(topic) for topic, _ in facts) + COLUMN_GAP
    for topic, description in facts:
        first, *others = wrap_text(description, " " * indent_width)
        lines += [topic + first[len(topic) :], *others]
    for title, table in _build_sections(inspection).items():
        if len(dataset.series) == 1:
            table = table.drop(columns="series")
        if table.empty:
            lines += ["", f"{title}: none"]
            continue
        shown = table.head(MAX_PRINTED_ROWS)
        columns = {name: [*map(_format_cell, column.tolist())] for name, column in shown.items()}
        lines += ["", title + f", {len(shown)} of {len(table):,}" * (len(table) > len(shown))]
        lines += format_table(columns, left_aligned=("series", "covariate"))
    return "\n".join(lines)


def _build_sections(inspection: Inspection) -> dict[str, pd.DataFrame]:
    statistics = inspection.statistics.round({"cv": 2, "unchanged": 1})
    statistics = statistics.rename(columns={"cv": "CV %", "unchanged": "unchanged %"})
    sections = {
        "Span": statistics[["series", "first", "last", "n", "missing", "unchanged %"]],
        "Statistics": statistics[["series", "min", "max", "mean", "sd", "CV %"]],
        "Gaps": inspection.gaps,
        f"Stale runs of {MIN_STALE_RUN} or more": inspection.stale,
        f"Jumps of over {JUMP} typical moves": inspection.jumps.round({"moves": 0}).astype(
            {"moves": int}
        ),
    }
    if inspection.dataset.history.covariate_names:
        pairs = inspection.correlations
        sections["Correlations of levels (** p < 0.01, * p < 0.05)"] = pairs[
            ["series", "covariate", "n"]
        ].assign(
            Pearson=_format_with_stars(pairs, "pearson"),
            Kendall=_format_with_stars(pairs, "kendall"),
        )
    return sections


def _format_with_stars(pairs: pd.DataFrame, measure: str) -> list[str]:
    stars = ["*" * ((p < 0.05) + (p < 0.01)) for p in pairs[f"{measure}_p"]]
    return [f"{r:.3f}{star:2}" for r, star in zip(pairs[measure], stars, strict=True)]


def _format_cell(value: Any) -> str:
    if isinstance(value, pd.Timestamp):
        return value.date().isoformat()
    if isinstance(value, float):
        return "-" if pd.isna(value) else f"{value:,.2f}" if abs(value) >= 10 else f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) else str(value)
