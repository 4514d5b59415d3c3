"""Figures 4 to 7 of Abu Doush et al. (2024), drawn from the runs of `experiment=swarm`."""

from collections.abc import Sequence
from pathlib import Path
from string import ascii_lowercase

from commodax.benchmark.report.chart import BLACK, GRAY, PALETTE, Chart, Trace
from commodax.benchmark.report.figures import draw_chart_grid, save_pdf, use_figure_style
from commodax.benchmark.report.leaderboard.papers import (
    PROTOCOLS,
    SWARM_DATASET,
    SWARM_GROUPS,
    collect_scores,
)
from commodax.benchmark.report.leaderboard.run_charts import MedianRun
from commodax.benchmark.scoring import ScoredBoard
from commodax.benchmark.scoring.targets import Targets
from commodax.benchmark.store import Store

# The paper's names by ours, in the order of its panels.
SWARM_NAMES = {
    f"mlp-{name}": f"{name.upper()}-NN" for name in ("hho", "jaya", "pso", "mfo", "gbmfo", "rwmfo")
}
FIGURE_NUMBERS = {"0.7": (4, 6), "0.9": (5, 7)}  # by split: the training span's, the test span's
GROUPS = tuple(SWARM_GROUPS.values())

SwarmRuns = dict[tuple[str, str], MedianRun]  # by our model name and the feature group


def write_swarm_figures(
    store: Store, boards: Sequence[ScoredBoard], output_directory: Path
) -> None:
    """Write `swarm-figure-N-PROTOCOL.pdf` for each split and protocol that has a swarm's run."""
    scores = collect_scores([board for board in boards if board.board.dataset == SWARM_DATASET])
    scores = scores[
        (scores["horizon"] == 1)
        & scores["protocol"].isin(PROTOCOLS)
        & scores["split"].isin(FIGURE_NUMBERS)
        & scores["model"].isin(SWARM_NAMES)
        & scores["group"].isin(GROUPS)
        & scores["relative_rmse"].notna()
    ]
    for (protocol, split), rows in scores.groupby(["protocol", "split"]):
        board = rows["board"].iloc[0]
        runs = {
            (r.model, r.group): MedianRun(store, r.row, r.board.targets) for r in rows.itertuples()
        }
        figures = (
            ("training", build_training_charts(board, runs), 1.15),
            ("test", build_test_charts(board, runs), 2.4),
        )
        for number, (span, charts, row_height) in zip(FIGURE_NUMBERS[split], figures, strict=True):
            title = f"{board.title}: the {span} span, median seed"
            with use_figure_style():
                path = output_directory / f"swarm-figure-{number}-{protocol}.pdf"
                save_pdf(draw_chart_grid(charts, title, row_height), path)


def build_training_charts(board: ScoredBoard, runs: SwarmRuns) -> list[list[Chart]]:
    """Figures 4 and 5: in-sample forecasts, in a row for each swarm and a column for each group."""
    prices = board.prices[board.prices["date"] <= _get_targets(board).origin[0]]
    actual = Trace("line", prices["date"].to_numpy(), prices["value"].to_numpy(), BLACK, "Actual")
    letters = iter(ascii_lowercase)
    grid: list[list[Chart]] = []
    for model, name in SWARM_NAMES.items():
        grid.append([])
        for group in GROUPS:
            traces, run = [actual], runs.get((model, group))
            if run is not None:
                x, y = run.fitted["date"], run.fitted["forecast"]
                traces.append(Trace("line", x, y, PALETTE[1], "In-sample forecast"))
            title = f"({next(letters)}) {name}, Group {group}{': not run' * (run is None)}"
            grid[-1].append(Chart(title, "", "", board.unit or "Price", traces))
    return grid


def build_test_charts(board: ScoredBoard, runs: SwarmRuns) -> list[list[Chart]]:
    """Figures 6 and 7: every swarm's test forecasts, in a row for each group, with no-change."""
    targets, grid = _get_targets(board), []
    for letter, group in zip(ascii_lowercase, GROUPS, strict=False):
        traces = [
            Trace("line", run.targets.date, run.forecast, color, name)
            for (model, name), color in zip(SWARM_NAMES.items(), PALETTE, strict=False)
            if (run := runs.get((model, group)))
        ]
        traces.append(Trace("dashed_line", targets.date, targets.no_change, GRAY, "No-change"))
        traces.append(Trace("line", targets.date, targets.actual, BLACK, "Actual"))
        grid.append([Chart(f"({letter}) Group {group}", "", "", board.unit or "Price", traces)])
    return grid


def _get_targets(board: ScoredBoard) -> Targets:
    assert board.targets is not None
    return board.targets
