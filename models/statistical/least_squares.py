"""Bounded Levenberg-Marquardt for a batch of small, independent problems.

SciPy solves one problem in each call, and its overhead dominates on a panel of short series.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

MAX_ITERATIONS = 40
DIFFERENCE_STEP = 1e-6  # parameters are of order 1
RELATIVE_TOLERANCE = 1e-7  # on the decrease of the sum of squares that a step predicts
INITIAL_DAMPING, MIN_DAMPING, DAMPING_FACTOR = 1e-2, 1e-6, 6.0  # relative to the sum of squares

# From parameters (S, M, k) and data (S, 1, n) to residuals (S, M, n).
ResidualFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]


def minimize_squares(
    compute_residuals: ResidualFunction,
    data: np.ndarray,
    start: np.ndarray,
    lower: ArrayLike,
    upper: ArrayLike,
) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `data` (S, n): the parameters (S, k) and their sum of squared residuals."""
    parameters, identity = start.clip(lower, upper), np.eye(start.shape[1])
    cost, gradient, hessian = _linearize(compute_residuals, parameters, data)
    damping = np.full(len(data), INITIAL_DAMPING)
    for _ in range(MAX_ITERATIONS):
        is_free = np.where(gradient > 0, parameters > lower, parameters < upper)
        system = hessian * is_free[:, None] * is_free[:, :, None]
        system += (damping * cost + 1e-12)[:, None, None] * identity
        step = -np.linalg.solve(system, (gradient * is_free)[..., None])[..., 0]
        rows = np.flatnonzero(-np.vecdot(step, gradient) > RELATIVE_TOLERANCE * cost)
        if not len(rows):
            break
        candidates = (parameters + step)[rows].clip(lower, upper)
        trial = _linearize(compute_residuals, candidates, data[rows])
        is_better = trial[0] < cost[rows]
        for array, values in zip(
            (parameters, cost, gradient, hessian), (candidates, *trial), strict=True
        ):
            array[rows[is_better]] = values[is_better]
        factor = np.where(is_better, 1 / DAMPING_FACTOR, DAMPING_FACTOR)
        damping[rows] = np.maximum(damping[rows] * factor, MIN_DAMPING)
    return parameters, cost


def _linearize(
    compute_residuals: ResidualFunction, parameters: np.ndarray, data: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """r'r, J'r and J'J, with the Jacobian J by forward differences."""
    count = parameters.shape[1]
    offsets = DIFFERENCE_STEP * np.eye(count + 1, count, -1)
    evaluations = compute_residuals(parameters[:, None] + offsets, data[:, None])
    residuals = evaluations[:, 0]
    jacobian = (evaluations[:, 1:] - residuals[:, None]) / DIFFERENCE_STEP
    return np.vecdot(residuals, residuals), np.matvec(jacobian, residuals), jacobian @ jacobian.mT
