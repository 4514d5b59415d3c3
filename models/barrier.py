"""The probability that a price reaches a level at any step up to a horizon.

Each step keeps its calibrated quantiles. A Gaussian copula joins the steps, with the rank
correlation of past forecast errors, shrunk toward a random walk's.
"""

import numpy as np
from scipy.special import ndtri

SAMPLE_COUNT = 10_000  # antithetic pairs count twice; the standard error is at most 0.005
PRIOR_PATH_COUNT = 5  # the random walk's weight, in non-overlapping error paths


def estimate_step_correlation(errors: np.ndarray) -> np.ndarray:
    """(h, h), from past `errors` (n, h) in units of volatility. Incomplete rows are skipped."""
    errors = errors[np.isfinite(errors).all(axis=1)]
    steps = np.arange(1, errors.shape[1] + 1)
    prior = np.sqrt(np.minimum.outer(steps, steps) / np.maximum.outer(steps, steps))
    # Errors from a time when the price stood still are ties, which have no ranks.
    errors = errors[np.ptp(errors, axis=1) > 0]
    if len(errors) < 3:
        return prior
    scores = ndtri((errors.argsort(axis=0).argsort(axis=0) + 0.5) / len(errors))
    path_count = len(errors) / len(steps)
    weight = path_count / (path_count + PRIOR_PATH_COUNT)
    return weight * np.corrcoef(scores.T) + (1 - weight) * prior


def compute_touch_probabilities(
    probabilities_not_reached: np.ndarray, correlation: np.ndarray
) -> np.ndarray:
    """(levels, h): the probability of reaching each level at or before each step.

    `probabilities_not_reached` (levels, h) is each step's own probability of falling short.
    """
    step_count = len(correlation)
    normals = np.random.default_rng(0).standard_normal((SAMPLE_COUNT // 2, step_count))
    paths = normals @ np.linalg.cholesky(correlation).T
    paths = np.concatenate([paths, -paths])
    touched = [
        np.logical_or.accumulate(paths >= thresholds, axis=1).mean(axis=0)
        for thresholds in ndtri(probabilities_not_reached)
    ]
    # Sampling noise must not put a path's probability below that of one of its steps.
    return np.maximum(touched, np.maximum.accumulate(1 - probabilities_not_reached, axis=1))
