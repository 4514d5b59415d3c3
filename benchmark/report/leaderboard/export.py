"""Write a leaderboard in every format."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from commodax.benchmark.io.files import check_outputs, match_csv_columns, stage_outputs
from commodax.benchmark.report.latex import is_generated_document
from commodax.benchmark.report.leaderboard.ablation import render_ablation
from commodax.benchmark.report.leaderboard.charts import build_charts
from commodax.benchmark.report.leaderboard.figures import write_figures
from commodax.benchmark.report.leaderboard.forecasts_csv import write_forecasts
from commodax.benchmark.report.leaderboard.latex import render_latex
from commodax.benchmark.report.leaderboard.markdown import render_markdown
from commodax.benchmark.report.leaderboard.page import render_leaderboard_page
from commodax.benchmark.report.leaderboard.swarm_figures import write_swarm_figures
from commodax.benchmark.report.spreadsheet import write_csv
from commodax.benchmark.scoring import ScoredBoard
from commodax.benchmark.scoring.ranks import rank_models, to_rank_table
from commodax.benchmark.scoring.tables import to_leaderboard_frame, to_series_frame
from commodax.benchmark.store import Store

_has_board_columns = match_csv_columns("dataset", "protocol", "split", "horizon", "board")
REPORT_FILES = {
    "leaderboard.csv": _has_board_columns,
    "series.csv": _has_board_columns,
    "forecasts.csv": _has_board_columns,
    "ranks.csv": match_csv_columns("model", "mean_rank", "win_rate"),
    "leaderboard.md": None,
    "leaderboard.tex": None,
    "leaderboard.html": None,
    "figures/critical-difference.pdf": None,
}
ABLATION_FILE = "ablation.tex"


def check_report_directory(
    output_directory: Path, input_files: Collection[Path] = (), *, has_reference: bool = False
) -> None:
    """Raise ValueError if a report in `output_directory` would overwrite user data."""
    outputs = {output_directory / name: predicate for name, predicate in REPORT_FILES.items()}
    if has_reference:
        outputs[output_directory / ABLATION_FILE] = is_generated_document
    check_outputs("--out", outputs, input_files)


def write_report(
    store: Store, boards: Sequence[ScoredBoard], output_directory: Path, *, papers: bool = False
) -> tuple[int, int]:
    """Write every file or none. Returns the number of PDF figures and the number of charts.

    `papers` adds the swarm paper's figures.
    """
    with stage_outputs(output_directory) as directory, ThreadPoolExecutor(1) as executor:
        # Arrow releases the GIL, so the largest file is written during the rest of the work.
        forecasts = executor.submit(write_forecasts, store, boards, directory / "forecasts.csv")
        ranking, charts = rank_models(boards), build_charts(store, boards)
        write_csv(to_leaderboard_frame(boards), directory / "leaderboard.csv")
        write_csv(to_series_frame(boards), directory / "series.csv")
        write_csv(to_rank_table(ranking), directory / "ranks.csv")
        documents = {
            "leaderboard.md": render_markdown(boards, ranking),
            "leaderboard.tex": render_latex(boards, ranking),
            "leaderboard.html": render_leaderboard_page(charts, ranking),
        }
        if any(board.reference for board in boards):
            documents[ABLATION_FILE] = render_ablation(boards)
        for name, text in documents.items():
            (directory / name).write_bytes(text.encode())
        if papers:
            write_swarm_figures(store, boards, directory / "figures")
        counts = write_figures(charts, ranking, directory / "figures")
        forecasts.result()
        return counts
