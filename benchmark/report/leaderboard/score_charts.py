"""Charts of scores. Each function returns None if the board has nothing for it to show."""

from collections.abc import Sequence

import numpy as np

from commodax.benchmark.report.chart import (
    GRAY,
    LIGHT_GRAY,
    PALETTE,
    Chart,
    Trace,
    TraceKind,
    build_error_bars,
)
from commodax.benchmark.report.leaderboard.columns import format_label
from commodax.benchmark.scoring import ScoredBoard
from commodax.benchmark.scoring.benchmarks import DISPLAY_NAMES
from commodax.benchmark.scoring.metrics import QUANTILE_LEVELS
from commodax.benchmark.scoring.ranks import Ranking
from commodax.benchmark.scoring.row_comparison import (
    IMPROVEMENT_SCORES,
    compute_improvement,
    list_challengers,
)
from commodax.benchmark.scoring.rows import Row, get_model_identity, is_no_change

MAX_ROWS = 30
MAX_SERIES = 90
MAX_VISIBLE_TRACES = 4  # in a chart whose traces overlap; the legend enables the others
RELATIVE_RMSE_TITLE = "RMSE relative to no-change"


def list_ranked_rows(board: ScoredBoard) -> list[Row]:
    """The ranked rows except no-change, the best first."""
    return [row for row in board.rows if row.rank and not is_no_change(row.record)]


def assign_colors(board: ScoredBoard) -> dict[Row, str]:
    """The best rows, each with the color that it has in all of the board's charts."""
    return dict(zip(list_ranked_rows(board), PALETTE, strict=False))


def format_chart_label(row: Row) -> str:
    """A chart may be copied without its table, so the label includes the row's caveats."""
    return format_label(row) + " (unaudited)" * row.record.imported


def build_interval_chart(board: ScoredBoard) -> Chart | None:
    challengers = list_challengers(board.rows)
    if not (rows := challengers[:MAX_ROWS]):
        return None
    benchmark, y = DISPLAY_NAMES[board.benchmark], np.arange(len(rows))
    ratio, low, high = (_get_scores(rows, f"benchmark_ratio{end}") for end in ("", "_low", "_high"))
    subset = f", for the best {len(rows)} of {len(challengers):,}" * (len(rows) < len(challengers))
    return Chart(
        title="Relative RMSE",
        caption=f"Each model's RMSE over {benchmark}'s, with its 95% interval{subset}. "
        "Left of the line is better.",
        x_title=f"RMSE relative to {benchmark}",
        y_title="",
        traces=[build_error_bars(low, high, y, GRAY), Trace("markers", ratio, y, PALETTE[0])],
        categories=tuple(map(format_chart_label, rows)),
        vertical_line=1,
        log_axes="x",
    )


def build_calibration_chart(board: ScoredBoard) -> Chart | None:
    colors = assign_colors(board) | {r: GRAY for r in board.rows if is_no_change(r.record)}
    traces: list[Trace] = []
    for row, color in colors.items():
        if row.runs and (is_stored := np.isfinite(row.calibration)).any():
            x, y = 100 * QUANTILE_LEVELS[is_stored], 100 * row.calibration[is_stored]
            is_hidden = len(traces) >= MAX_VISIBLE_TRACES and not is_no_change(row.record)
            kind: TraceKind = "marked_line" if is_stored.all() else "markers"
            traces.append(Trace(kind, x, y, color, format_chart_label(row), is_hidden=is_hidden))
    if not traces:
        return None
    diagonal = np.array([0, 100])
    return Chart(
        title="Calibration",
        caption="The percentage of prices at or below each forecast decile. A flatter curve than "
        "the diagonal means that the intervals are too narrow.",
        x_title="Forecast quantile, %",
        y_title="Prices at or below it, %",
        traces=[Trace("dashed_line", diagonal, diagonal, LIGHT_GRAY, "Calibrated"), *traces],
    )


def build_seed_chart(board: ScoredBoard) -> Chart | None:
    if not (rows := [row for row in list_ranked_rows(board) if len(row.runs) > 1][:MAX_ROWS]):
        return None
    x = np.concatenate([row.by_seed for row in rows])
    y = np.concatenate([i + np.linspace(-0.15, 0.15, len(row.runs)) for i, row in enumerate(rows)])
    labels = tuple(f"seed {run.seed}" for row in rows for run in row.runs)
    means = _get_scores(rows, "relative_rmse")
    return Chart(
        title="Seeds",
        caption="The score of each random seed, and their mean.",
        x_title=RELATIVE_RMSE_TITLE,
        y_title="",
        traces=[
            Trace("markers", x, y, LIGHT_GRAY, "One seed", labels),
            Trace("markers", means, np.arange(len(rows)), PALETTE[0], "Mean"),
        ],
        categories=tuple(map(format_chart_label, rows)),
        vertical_line=1,
        log_axes="x",
    )


def build_step_chart(board: ScoredBoard) -> Chart | None:
    x = np.arange(1, board.board.horizon + 1)
    traces = [
        Trace("marked_line", x, row.by_step, color, format_chart_label(row))
        for row, color in assign_colors(board).items()
    ]
    if len(x) == 1 or not traces:
        return None
    caption = "The error at each step ahead. The board is ranked on the last."
    return _build_ratio_chart("By step", caption, "Steps ahead", traces)


def build_horizon_chart(board: ScoredBoard, horizon_group: Sequence[ScoredBoard]) -> Chart | None:
    """`horizon_group` holds the boards that differ from `board` only in their horizon."""
    colors = assign_colors(board)
    models = {row.record.model for row in colors}
    scores = [
        {
            get_model_identity(row.record): row["relative_rmse"]
            for row in other.rows
            if row.rank and row.record.model in models
        }
        for other in horizon_group
    ]
    x, traces = np.array([other.board.horizon for other in horizon_group]), []
    for row, color in colors.items():
        identity = get_model_identity(row.record)
        y = np.array([by_model.get(identity, np.nan) for by_model in scores])
        if (is_run := np.isfinite(y)).sum() > 1:
            traces.append(
                Trace("marked_line", x[is_run], y[is_run], color, format_chart_label(row))
            )
    if not traces:
        return None
    caption = "The same models on the boards of other horizons, each fitted for its own."
    return _build_ratio_chart("By horizon", caption, "Horizon", traces)


def build_series_chart(board: ScoredBoard) -> Chart | None:
    if board.targets is None or not board.is_panel or not (colors := assign_colors(board)):
        return None
    names = board.targets.series[:MAX_SERIES]
    y, traces = np.arange(len(names)), []
    for index, (row, color) in enumerate(colors.items()):
        x, name = row.by_series["relative_rmse"][y], format_chart_label(row)
        traces.append(Trace("markers", x, y, color, name, is_hidden=index >= MAX_VISIBLE_TRACES))
    return Chart(
        title="By series",
        caption="The best models on each series. Every score is in series.csv.",
        x_title=RELATIVE_RMSE_TITLE,
        y_title="",
        traces=traces,
        categories=names,
        vertical_line=1,
        log_axes="x",
    )


def build_improvement_chart(board: ScoredBoard) -> Chart | None:
    """The improvement rates of the reference, or else of the best row."""
    subject = board.reference or next(iter(list_ranked_rows(board)), None)
    others = [row for row in board.rows if row.rank and row is not subject][:MAX_ROWS]
    if subject is None or not others:
        return None
    traces, name = [], format_chart_label(subject)
    for index, score in enumerate(IMPROVEMENT_SCORES):
        rates = np.array([compute_improvement(subject, other, score) for other in others])
        y = np.arange(len(others)) + (index - 1) / 4
        traces.append(Trace("bars", rates, y, PALETTE[index], score.upper()))
    return Chart(
        title="Improvement",
        caption=f"The percentage by which the error of {name} is below each other model's.",
        x_title=f"Improvement by {name}, %",
        y_title="",
        traces=traces,
        categories=tuple(map(format_chart_label, others)),
        vertical_line=0,
    )


def build_time_chart(board: ScoredBoard) -> Chart | None:
    if not (timed := [row for row in list_ranked_rows(board) if row["seconds"] > 0]):
        return None
    colors = assign_colors(board)
    groups = [([row], colors[row], format_chart_label(row)) for row in timed if row in colors]
    if others := [row for row in timed if row not in colors]:
        groups.append((others, LIGHT_GRAY, "Others"))
    traces = []
    for rows, color, name in groups:
        x, y = _get_scores(rows, "seconds"), _get_scores(rows, "relative_rmse")
        traces.append(Trace("markers", x, y, color, name, tuple(map(format_chart_label, rows))))
    caption = "Accuracy against the time that one seed took. Lower left is better."
    return Chart(
        "Time", caption, "Seconds", RELATIVE_RMSE_TITLE, traces, horizontal_line=1, log_axes="xy"
    )


def build_critical_difference_chart(ranking: Ranking) -> Chart | None:
    if np.isnan(distance := ranking.critical_difference):
        return None
    ranks = ranking.table["mean_rank"].to_numpy()[:MAX_ROWS]
    y, is_behind = np.arange(len(ranks)), ranks - ranks[0] > distance
    traces = [
        build_error_bars(ranks - distance / 2, ranks + distance / 2, y, LIGHT_GRAY),
        Trace("markers", ranks[~is_behind], y[~is_behind], PALETTE[0], "Could be the best"),
    ]
    if is_behind.any():
        traces.append(Trace("markers", ranks[is_behind], y[is_behind], GRAY, "Clearly behind"))
    return Chart(
        title="Critical difference",
        caption=f"Each bar is one critical difference long ({distance:.2f}). Two models differ at "
        "5%, by Nemenyi's test, where their bars do not overlap.",
        x_title="Mean rank",
        y_title="",
        traces=traces,
        categories=tuple(ranking.labels[:MAX_ROWS]),
        vertical_line=ranks[0] + distance / 2,
    )


def _build_ratio_chart(title: str, caption: str, x_title: str, traces: list[Trace]) -> Chart:
    return Chart(
        title, caption, x_title, RELATIVE_RMSE_TITLE, traces, horizontal_line=1, log_axes="y"
    )


def _get_scores(rows: Sequence[Row], score: str) -> np.ndarray:
    return np.array([row[score] for row in rows])
