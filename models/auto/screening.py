"""Selection of the covariates that lead the price, with a Bonferroni correction."""

from statistics import NormalDist

import numpy as np

from commodax.models.auto.signals import MAX_LEAD, compute_covariate_leads
from commodax.models.history import Windows

MAX_COVARIATES = 4
FAMILYWISE_ERROR_RATE = 0.02  # the probability of selecting any covariate when all are noise


def select_leading_covariates(
    windows: Windows, residuals: np.ndarray, candidates: list[int]
) -> list[int]:
    """The `candidates` whose past best predicts `residuals` (N,), the unexplained next moves."""
    if not candidates or not len(windows):
        return []
    statistics = compute_lead_statistics(windows, residuals, candidates)
    test_count = len(candidates) * (MAX_LEAD + 1)
    critical_value = NormalDist().inv_cdf(1 - FAMILYWISE_ERROR_RATE / (2 * test_count))
    best = np.argsort(-statistics, kind="stable")[:MAX_COVARIATES]
    return sorted(candidates[index] for index in best if statistics[index] > critical_value)


def compute_lead_statistics(windows: Windows, moves: np.ndarray, columns: list[int]) -> np.ndarray:
    """Each covariate's largest absolute t-statistic over the leads, with errors clustered by date.

    `moves` (N,) follow the origins of `windows`.
    """
    date_starts = np.flatnonzero(np.diff(windows.origin, prepend=-1))
    centred, statistics = (moves - moves.mean())[:, None], []
    for column in columns:
        products = compute_covariate_leads(windows, [column])[:, 0] * centred
        scores = np.add.reduceat(products, date_starts)
        statistics.append(np.abs(scores.sum(axis=0)) / np.sqrt((scores**2).sum(axis=0) + 1e-12))
    return np.max(statistics, axis=1)
