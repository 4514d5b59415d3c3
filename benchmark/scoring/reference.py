"""One model against all others: the tests behind `leaderboard --reference`."""

from collections.abc import Sequence

import numpy as np

from commodax.benchmark.scoring.benchmarks import BETTER, UNCLEAR, WORSE
from commodax.benchmark.scoring.boards import ScoredBoard
from commodax.benchmark.scoring.comparison import compare_models
from commodax.benchmark.scoring.labels import matches_label
from commodax.benchmark.scoring.row_comparison import (
    IMPROVEMENT_SCORES,
    build_loss_sample,
    compute_improvement,
    list_leak_free_rows,
    set_scores,
)
from commodax.benchmark.scoring.rows import Row
from commodax.optimizers.errors import ConfigError

MAX_LISTED_LABELS = 10


def compare_with_reference(boards: Sequence[ScoredBoard], name: str) -> None:
    """On each board, test the row that `name` selects against every other ranked row.

    Raises ConfigError if `name` selects several rows of a board, or a ranked row on no board.
    """
    references = [_find_reference(board, name) for board in boards]
    if not any(references):
        labels = _format_labels([row for board in boards for row in board.rows if row.rank])
        raise ConfigError(f"the reference {name!r} is ranked on no board: choose from {labels}")
    for board, reference in zip(boards, references, strict=True):
        if reference is None:
            board.notes.append(f"The reference, {name}, is not ranked on this board.")
        else:
            reference.is_reference = True
            board.notes.append(
                f'The reference is {reference.label}. "Ref. gain %" is the percentage by which its '
                'RMSE is below the row\'s, and "Ref. p" tests that gap.'
            )
            _compare_rows(board, reference)


def _find_reference(board: ScoredBoard, name: str) -> Row | None:
    matches = [row for row in board.rows if row.label == name]
    matches = matches or [row for row in board.rows if matches_label(row.record, name)]
    if len(matches) > 1:
        raise ConfigError(
            f"the reference {name!r} matches {len(matches)} rows of {board.title}: "
            f"choose from {_format_labels(matches)}"
        )
    return matches[0] if matches and matches[0].rank else None


def _compare_rows(board: ScoredBoard, reference: Row) -> None:
    rows = [row for row in board.rows if row.rank and row is not reference]
    if not rows:
        return
    eligible = {row for row in list_leak_free_rows(board.rows) if not row.may_have_seen_test}
    sample = build_loss_sample(rows, reference, board.board.horizon)
    (test,) = compare_models([sample], can_win=[row in eligible for row in rows])
    set_scores(rows, reference_dm_p=test.p_value, reference_dm_p_holm=test.adjusted_p_value)
    for score in IMPROVEMENT_SCORES:
        rates = np.array([compute_improvement(reference, row, score) for row in rows])
        set_scores(rows, **{f"reference_improvement_{score}": rates})
    inverses = {BETTER: WORSE, WORSE: BETTER if reference in eligible else UNCLEAR}
    for row, result in zip(rows, test.results, strict=True):
        row.reference_result = inverses.get(result, UNCLEAR)


def _format_labels(rows: Sequence[Row]) -> str:
    labels = sorted({row.label for row in rows})
    suffix = ", ..." if len(labels) > MAX_LISTED_LABELS else ""
    return ", ".join(map(repr, labels[:MAX_LISTED_LABELS])) + suffix
