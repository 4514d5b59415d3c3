"""Pretrained models, whose training data may include any price up to their release date."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from commodax.benchmark.scoring.benchmarks import BETTER, UNCLEAR
from commodax.benchmark.scoring.comparison import compare_models
from commodax.benchmark.scoring.row_comparison import (
    build_loss_sample,
    get_benchmark_row,
    list_challengers,
    list_eligible_rows,
    set_scores,
)
from commodax.benchmark.scoring.row_scoring import score_rows
from commodax.benchmark.scoring.rows import Row, is_no_change
from commodax.benchmark.scoring.targets import Targets
from commodax.benchmark.store import Store


def mark_pretrained_rows(rows: Sequence[Row], targets: Targets) -> None:
    """Set `may_have_seen_test` on each row that was released after the test span began."""
    for row in rows:
        if release_date := row.record.release_date:
            row.may_have_seen_test = not _is_after_release(targets, release_date).all()


def score_after_release(rows: Sequence[Row], store: Store, targets: Targets, horizon: int) -> None:
    """Add the `post_release_*` scores. A marked row can win only on those targets.

    Call it after `compare_rows`.
    """
    if not any(row.rank and is_no_change(row.record) for row in rows):
        return
    challengers = list_challengers(rows)
    by_release_date = defaultdict(list)
    for row in challengers:
        if row.record.release_date:
            by_release_date[row.record.release_date].append(row)
    for release_date, group in by_release_date.items():
        mask = _is_after_release(targets, release_date)
        set_scores(group, post_release_n=np.full(len(group), mask.sum()))
        if not mask.any():
            continue
        *copies, benchmark = _score_copies(
            [*group, get_benchmark_row(rows)], store, targets.select(mask)
        )
        sample, eligible = build_loss_sample(copies, benchmark, horizon), list_eligible_rows(rows)
        (test,) = compare_models(
            [sample],
            can_win=[row in eligible for row in group],
            other_test_count=len(challengers) - len(group),
        )
        set_scores(
            group,
            post_release_relative_rmse=np.array([copy["relative_rmse"] for copy in copies]),
            post_release_benchmark_ratio=sample.ratios,
            post_release_benchmark_ratio_low=test.low,
            post_release_benchmark_ratio_high=test.high,
            post_release_dm_p=test.p_value,
        )
        for row, result in zip(group, test.results, strict=True):
            if row.may_have_seen_test and row.result == UNCLEAR and result == BETTER:
                row.result = BETTER


def _is_after_release(targets: Targets, release_date: str) -> np.ndarray:
    """(n,). Every step must be later: a known price after the origin would inform the last step."""
    return targets.first_step_date > np.datetime64(release_date)


def _score_copies(rows: Sequence[Row], store: Store, targets: Targets) -> list[Row]:
    copies = {Row(row.label, row.record, row.audit): row.runs for row in rows}
    score_rows(copies, store, targets)
    return list(copies)
