"""The leaderboard as GitHub-flavored Markdown."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from commodax.benchmark.report.leaderboard.columns import format_board_table, format_rank_table
from commodax.benchmark.report.text import to_printable
from commodax.benchmark.scoring import ScoredBoard
from commodax.benchmark.scoring.ranks import Ranking

# An underscore inside a word needs no escape, and most model names have one.
MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def render_markdown(boards: Sequence[ScoredBoard], ranking: Ranking | None) -> str:
    """The mean ranks, then a section for each board."""
    blocks = ["# Leaderboard"]
    if ranking is not None:
        blocks += [
            "## Across boards",
            f"**Verdict.** {escape_markdown(ranking.verdict)}",
            format_markdown_table(format_rank_table(ranking), label_index=0),
        ]
    for board in boards:
        blocks += _format_board(board)
    return "\n\n".join(blocks) + "\n"


def escape_markdown(text: str) -> str:
    return MARKUP.sub(r"\\\g<0>", to_printable(text)).translate(ENTITIES)


def format_markdown_table(lines: list[list[str]], label_index: int) -> str:
    """`lines` starts with the headings. Only column `label_index` is aligned left."""
    escape_cell = cache(escape_markdown)
    cells = [list(map(escape_cell, line)) for line in lines]
    cells.insert(1, [":--" if i == label_index else "--:" for i in range(len(lines[0]))])
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def _format_board(board: ScoredBoard) -> Iterator[str]:
    yield f"## {escape_markdown(board.title)}"
    yield f"**Verdict.** {escape_markdown(board.verdict)}"
    yield format_markdown_table(format_board_table(board), label_index=1)
    notes = [f"{board.extent}.", *board.notes, *board.remarks]
    yield "\n".join(f"- {escape_markdown(note)}" for note in notes)
