"""Scores, tests and verdicts: a pure function of the store."""

from commodax.benchmark.scoring.boards import ScoredBoard, score_boards
from commodax.benchmark.scoring.significance import (
    Comparison,
    adjust_holm,
    clark_west,
    compute_ratio_interval,
    diebold_mariano,
    get_min_test_dates,
)

__all__ = [
    "Comparison",
    "ScoredBoard",
    "adjust_holm",
    "clark_west",
    "compute_ratio_interval",
    "diebold_mariano",
    "get_min_test_dates",
    "score_boards",
]
