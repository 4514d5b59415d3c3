"""The leaderboard's charts as PDF files."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from commodax.benchmark.report.chart import Chart
from commodax.benchmark.report.figures import draw_figure, save_pdf, use_figure_style
from commodax.benchmark.report.leaderboard.score_charts import build_critical_difference_chart
from commodax.benchmark.scoring import ScoredBoard
from commodax.benchmark.scoring.ranks import Ranking

MAX_FIGURES = 16


class _FigureFile(NamedTuple):
    stem: str
    title: str
    chart: Chart


def write_figures(
    charts: Mapping[ScoredBoard, Sequence[Chart]], ranking: Ranking | None, output_directory: Path
) -> tuple[int, int]:
    """Write up to `MAX_FIGURES`, round-robin over the boards. Returns that count, and the total."""
    rounds = zip_longest(*(_list_files(board, own) for board, own in charts.items()))
    files = [file for files_in_round in rounds for file in files_in_round if file]
    if diagram := ranking and build_critical_difference_chart(ranking):
        files.insert(0, _FigureFile("critical-difference", "", diagram))
    with use_figure_style():
        for stem, title, chart in files[:MAX_FIGURES]:
            save_pdf(draw_figure(chart, title), output_directory / f"{stem}.pdf")
    return min(len(files), MAX_FIGURES), len(files)


def _list_files(scored: ScoredBoard, charts: Sequence[Chart]) -> Iterator[_FigureFile]:
    board = scored.board
    prefix = _slugify(f"{board.dataset[:40]} {board.protocol} {board.split} h{board.horizon}")
    # A panel's further series come last, so that every kind of chart is written first.
    numbers = {chart: n for n, chart in enumerate((c for c in charts if c.series), 1)}
    for chart in sorted(charts, key=lambda chart: numbers.get(chart, 1)):
        suffix = f"-{numbers[chart]}" if numbers.get(chart, 1) > 1 else ""
        stem = f"{prefix}-{scored.id}-{_slugify(chart.title)}{suffix}"
        yield _FigureFile(stem, scored.title, chart)


def _slugify(text: str) -> str:
    """A file name that every operating system and LaTeX accept."""
    return re.sub(r"[^a-z0-9_]+", "-", text.lower()).strip("-")
