"""Boards as plain text."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from rich.cells import cell_len

from commodax.benchmark.report.leaderboard.columns import (
    CONDITIONAL_SCORES,
    format_columns,
    format_label,
)
from commodax.benchmark.report.terminal import (
    COLUMN_GAP,
    format_table,
    get_terminal_width,
    wrap_text,
)
from commodax.benchmark.report.text import BLANK, to_printable
from commodax.benchmark.scoring import ScoredBoard, score_boards
from commodax.benchmark.store import Record, Store

SCORES = (
    *("relative_rmse", "relative_rmse_high", "dm_p_holm", "mcs_p", *CONDITIONAL_SCORES),
    *("rmse", "mape", "crps", "coverage", "seeds"),
)
OPTIONAL_SCORES = ("coverage", "crps", "mape")  # omitted in this order until the table fits
SECONDARY_SCORES = ("mcs_p", "rmse")  # omitted next, to make space for CONDITIONAL_SCORES
LEGEND = (
    "Rel. RMSE is RMSE over no-change's. DM p tests the gap to the benchmark, Holm-adjusted for "
    "the number of rows. MCS marks the rows that could be the best. RMSE is in the price's unit."
)


def print_boards(store: Store | str | Path, records: Iterable[Record] | None = None) -> None:
    """Print each board of the store, or of only `records`, under its verdict."""
    print(format_boards(score_boards(store, records)))


def format_boards(boards: Sequence[ScoredBoard]) -> str:
    """The boards, wrapped to the terminal's width. No name or number is truncated."""
    has_audit = any(row.audit_status == "passed" for board in boards for row in board.rows)
    legend = wrap_text(LEGEND + " * passed the look-ahead audit." * has_audit)
    return "\n\n".join(map("\n".join, [*map(_format_board, boards), legend]))


def _format_board(board: ScoredBoard) -> Iterator[str]:
    yield from wrap_text(f"{board.title}: {board.extent}")
    yield from wrap_text(board.verdict)
    yield ""
    yield from _format_rows(board)
    for note in board.notes:
        yield from wrap_text(note)


def _format_rows(board: ScoredBoard) -> Iterator[str]:
    """Remarks follow their row. A label that leaves no space for the scores has its own line."""
    ranks = [str(row.rank or BLANK) for row in board.rows]
    labels = [
        to_printable(format_label(row)) + " *" * (row.audit_status == "passed")
        for row in board.rows
    ]
    rank_width = max(map(len, ranks))
    available_width = get_terminal_width() - rank_width - 1
    scores = _format_scores(board, available_width - max(map(cell_len, labels)))
    max_label_width = available_width - _measure_width(scores)
    names = [f"{rank:>{rank_width}} {label}" for rank, label in zip(ranks, labels, strict=True)]
    fits = [cell_len(label) <= max_label_width for label in labels]
    heading = f"{'#':>{rank_width}} Model"
    inline_names = [name if is_inline else "" for name, is_inline in zip(names, fits, strict=True)]
    header, *lines = format_table({heading: inline_names} | scores, left_aligned=[heading])
    yield header
    for row, name, is_inline, line in zip(board.rows, names, fits, lines, strict=True):
        if not is_inline:
            yield name
        yield line
        for remark in row.remarks:
            yield from wrap_text(remark, " " * (rank_width + 3))


def _format_scores(board: ScoredBoard, max_width: int) -> dict[str, list[str]]:
    """The score columns by heading, with as many optional ones as fit `max_width`."""
    omittable: tuple[str, ...] = OPTIONAL_SCORES
    if board.reference or any(row.record.release_date for row in board.rows):
        omittable += SECONDARY_SCORES
    for count in range(len(omittable) + 1):
        columns = format_columns(board, (s for s in SCORES if s not in omittable[:count]))
        cells = {column.heading: texts for column, texts in columns.items()}
        if _measure_width(cells) <= max_width:
            break
    return cells


def _measure_width(columns: dict[str, list[str]]) -> int:
    return sum(COLUMN_GAP + max(map(len, (name, *cells))) for name, cells in columns.items())
