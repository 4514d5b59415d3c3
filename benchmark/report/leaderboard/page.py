"""The leaderboard as one HTML page that works offline."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from markupsafe import Markup, escape

from commodax.benchmark.report.chart import Chart
from commodax.benchmark.report.html import render_template
from commodax.benchmark.report.leaderboard.columns import (
    COLUMNS,
    CONDITIONAL_SCORES,
    Cells,
    format_columns,
    format_rank_table,
)
from commodax.benchmark.report.leaderboard.score_charts import build_critical_difference_chart
from commodax.benchmark.report.text import format_count
from commodax.benchmark.scoring import ScoredBoard
from commodax.benchmark.scoring.benchmarks import BETTER, DISPLAY_NAMES
from commodax.benchmark.scoring.ranks import Ranking
from commodax.benchmark.scoring.rows import Row, is_naive

DEFAULT_SCORES = (
    *("relative_rmse", "relative_rmse_high", "dm_p_holm", "cw_p_holm", "mcs_p", "look_ahead"),
    *(*CONDITIONAL_SCORES, "rmse", "mae", "mape", "crps", "coverage", "seeds"),
)
MAX_PHONE_COLUMNS = 5
PHONE_SCORES = (  # in order of priority
    *("relative_rmse", "benchmark_ratio", "relative_rmse_high", "benchmark_ratio_high"),
    *("dm_p_holm", *CONDITIONAL_SCORES, "look_ahead", "rmse", "mase"),
)
MAX_EXPANDED_BOARDS, MAX_EXPANDED_ROWS = 8, 1000  # a larger page starts with its boards collapsed
AUDIT_TAGS = {  # the text and the style, by audit status
    "passed": ("audit passed", ""),
    "unaudited": ("unaudited", "outline"),
    "leaks": ("leaks", "bad"),
    "imported": ("imported, unaudited", "warn"),
}


def render_leaderboard_page(
    charts: Mapping[ScoredBoard, Sequence[Chart]], ranking: Ranking | None
) -> str:
    """The page of the boards in `charts`."""
    rows = [row for board in charts for row in board.rows]
    sections = [_build_section(board, own) for board, own in charts.items()]
    diagram = ranking and build_critical_difference_chart(ranking)
    max_expanded = 1 if len(rows) > MAX_EXPANDED_ROWS else MAX_EXPANDED_BOARDS
    return render_template(
        __package__,
        "leaderboard.html.j2",
        summary=_summarize_boards(list(charts)),
        sections=sections,
        is_collapsed=len(charts) > max_expanded,
        run_count=sum(len(row.runs) for row in rows),
        failure_count=sum(len(row.failures) for row in rows),
        ranking=ranking,
        rank_table=ranking and format_rank_table(ranking),
        diagram=diagram and _serialize_charts([diagram]),
        glossary={c.heading: c.description for s in sections for c in s["column_classes"]},
        format_count=format_count,
    )


def _summarize_boards(boards: Sequence[ScoredBoard]) -> str:
    causal = [board for board in boards if board.is_causal]
    if not causal:
        return "No board is causal, so none is evidence of skill."
    count, total = sum(map(_has_winner, causal)), format_count(len(causal), "causal board")
    if count:
        return f"A model beats the benchmark on {count:,} of {total}."
    return f"No model is shown to beat the benchmark on the {total}."


def _has_winner(board: ScoredBoard) -> bool:
    return any(row.result == BETTER for row in board.rows)


def _build_section(board: ScoredBoard, charts: Sequence[Chart]) -> dict[str, Any]:
    cells = format_columns(board, DEFAULT_SCORES)
    default_scores = [column.score for column in cells]
    phone_scores = [score for score in PHONE_SCORES if score in default_scores][:MAX_PHONE_COLUMNS]
    classes = {column: "" if column.score in phone_scores else "wide" for column in cells}
    cells |= format_columns(board, (s for s in COLUMNS if s not in (*DEFAULT_SCORES, "audit")))
    if COLUMNS["cw_p_holm"] not in cells and any("cw_p_holm" in row.scores for row in board.rows):
        cells[COLUMNS["cw_p_holm"]] = list(map(COLUMNS["cw_p_holm"].format_cell, board.rows))
    classes = {
        column: classes.get(column, "extra") + " interval" * column.score.endswith("_high")
        for column in cells
    }
    status = ("winner", "good") if _has_winner(board) else ("no winner", "")
    return {
        "board": board,
        "status": status if board.is_causal else ("not evidence", "warn"),
        "labels": [row.label for row in board.rows],
        "column_classes": classes,
        "rows": [
            (row, is_naive(row.record), list(_list_tags(board, row)), markup)
            for row, markup in zip(board.rows, _render_cells(cells, classes), strict=True)
        ],
        "charts": _serialize_charts(charts) if charts else None,
    }


def _render_cells(cells: Cells, classes: Mapping[Any, str]) -> list[Markup]:
    """Each row's score cells. A template loop takes ten times as long on a large board."""
    escape_cell = cache(lambda text: str(escape(text)))
    tags = [f'<td class="{name}">' if name else "<td>" for name in classes.values()]
    columns = (
        [f"{tag}{escape_cell(text)}</td>" for text in texts]
        for tag, texts in zip(tags, cells.values(), strict=True)
    )
    return [Markup("".join(row)) for row in zip(*columns, strict=True)]


def _list_tags(board: ScoredBoard, row: Row) -> Iterator[tuple[str, str]]:
    """The text and the style of each tag after a row's label."""
    if row.result == BETTER:
        span = " after its release" * row.may_have_seen_test
        yield f"beats {DISPLAY_NAMES[board.benchmark]}{span}", "good"
    if row.is_reference:
        yield "reference", "accent"
    if row.may_have_seen_test:
        yield "pretrained", "warn"
    yield AUDIT_TAGS[row.audit_status]
    if row.failures:
        yield f"{len(row.failures)} failed", "bad"
    if row.missing_seeds:
        yield f"{len(row.missing_seeds)} not run", "warn"


def _serialize_charts(charts: Sequence[Chart]) -> dict[str, Any]:
    """Charts as JSON values. Traces hold indices into `arrays`, as many share their dates."""
    indices: dict[tuple[str, bytes], int] = {}
    arrays: list[dict[str, Any]] = []

    def intern_array(values: np.ndarray) -> int:
        key = values.dtype.str, values.tobytes()
        if key not in indices:
            indices[key] = len(arrays)
            arrays.append(_serialize_array(values))
        return indices[key]

    serialized = [
        vars(chart)
        | {"is_log_x": chart.is_log_x, "is_log_y": chart.is_log_y}
        | {
            "traces": [
                vars(t) | {"x": intern_array(t.x), "y": intern_array(t.y)} for t in chart.traces
            ]
        }
        for chart in charts
    ]
    return {"charts": serialized, "arrays": arrays}


def _serialize_array(values: np.ndarray) -> dict[str, Any]:
    """Dates as differences in days, and numbers with six significant digits."""
    if values.dtype.kind == "M":
        return {"days": np.diff(values.astype("datetime64[D]").astype(int), prepend=0).tolist()}
    return {"numbers": ("%.6g " * len(values) % tuple(values.tolist())).rstrip()}
