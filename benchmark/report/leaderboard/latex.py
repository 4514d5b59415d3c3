"""The leaderboard as a LaTeX document."""

from collections.abc import Sequence
from functools import cache
from itertools import zip_longest

from commodax.benchmark.report import latex
from commodax.benchmark.report.leaderboard.columns import format_board_table, format_rank_table
from commodax.benchmark.scoring import ScoredBoard
from commodax.benchmark.scoring.ranks import Ranking


def render_latex(boards: Sequence[ScoredBoard], ranking: Ranking | None) -> str:
    """The mean ranks, then a table for each board."""
    tables = []
    if ranking is not None:
        caption = f"Across boards. {ranking.verdict}"
        tables.append(_format_table(caption, format_rank_table(ranking), 0, ()))
    for board in boards:
        caption = f"{board.title}: {board.extent}. {board.verdict}"
        notes = [*board.notes, *board.remarks]
        tables.append(_format_table(caption, format_board_table(board), 1, notes))
    return latex.render_document(tables)


def _format_table(
    caption: str, lines: list[list[str]], label_index: int, notes: Sequence[str]
) -> str:
    headings, *rows = lines
    header_lines = zip_longest(*(heading.split("\n", 1) for heading in headings), fillvalue="")
    header = [latex.join_cells(list(map(latex.escape_latex, line))) for line in header_lines]
    escape_number = cache(latex.escape_number)
    rows = [
        [cell if index == label_index else escape_number(cell) for index, cell in enumerate(row)]
        for row in rows
    ]
    return latex.format_table(caption, header, rows, label_index, notes)
