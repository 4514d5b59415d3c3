"""The rule that compares models with a reference model, on plain arrays.

Leaderboards, `--reference` and `forecast`'s model selection all take their verdicts from here.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from commodax.benchmark.scoring.benchmarks import decide_result
from commodax.benchmark.scoring.significance import (
    adjust_holm,
    compute_ratio_interval,
    diebold_mariano,
)


@dataclass(frozen=True)
class LossSample:
    """The losses of M models and of their reference on the same T test dates, at one horizon."""

    losses: np.ndarray  # (M, T)
    reference_loss: np.ndarray  # (T,)
    horizon: int  # forecasts this many dates apart do not overlap
    ratios: np.ndarray  # (M,) the reported RMSE over the reference's
    seed_margins: ArrayLike = 0.0  # (M,) from `compute_seed_margin`


@dataclass(frozen=True)
class ComparisonResult:
    """The tests of one `LossSample`. Each field has M entries, and NaN means no test."""

    statistic: np.ndarray  # Diebold-Mariano; negative favours the model
    p_value: np.ndarray
    adjusted_p_value: np.ndarray
    low: np.ndarray  # the 95% interval of the RMSE ratio
    high: np.ndarray
    results: list[str]  # BETTER, WORSE or UNCLEAR


def compute_relative_rmse(squared_error: ArrayLike, reference: ArrayLike) -> np.ndarray:
    """RMSE over the reference's, from sums or means of squared errors. NaN if `reference` is 0."""
    reference = np.asarray(reference, float)
    return np.sqrt(squared_error / np.where(reference > 0, reference, np.nan))


def compare_models(
    samples: Sequence[LossSample],
    *,
    can_win: ArrayLike = True,
    is_counted: ArrayLike = True,
    is_prespecified: ArrayLike = False,
    other_test_count: int = 0,
) -> list[ComparisonResult]:
    """Test each model against the reference in each sample, and decide its result.

    All samples hold the same M models, and each option is one flag or M flags. Holm's adjustment
    covers every test, in all samples, of the models with `is_counted`. The others keep their
    unadjusted p-values, as do models with `is_prespecified`, which were chosen before any test.
    `other_test_count` adds tests made elsewhere to the family, as if their p-values were 1.
    A model without `can_win` is never BETTER.
    """
    tests = [diebold_mariano(s.losses, s.reference_loss, s.horizon) for s in samples]
    p_values = np.array([test.p_value for test in tests])
    family = np.append(np.where(is_counted, p_values, np.nan), np.ones(other_test_count))
    holm = adjust_holm(family)[: p_values.size].reshape(p_values.shape)
    is_adjusted = np.logical_and(is_counted, np.logical_not(is_prespecified))
    adjusted = np.where(is_adjusted, holm, p_values)
    comparisons = []
    for sample, test, adjusted_p in zip(samples, tests, adjusted, strict=True):
        low, high = compute_ratio_interval(
            sample.losses, sample.reference_loss, sample.horizon, sample.seed_margins
        )
        results = [
            decide_result(p_value, ratio, interval, can_win=is_eligible)
            for p_value, ratio, is_eligible, *interval in np.broadcast(
                adjusted_p, sample.ratios, can_win, low, high
            )
        ]
        comparisons.append(ComparisonResult(*test, adjusted_p, low, high, results))
    return comparisons
