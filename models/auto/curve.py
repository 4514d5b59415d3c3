"""The moves that a futures curve implies, and the weight that each has earned."""

import numpy as np

from commodax.models.auto.shrinkage import Prior, fit_hierarchical_regression
from commodax.models.auto.signals import MAX_MOVE, TrailingPrices, to_model_scale
from commodax.models.auto.training_panel import TrainingPanel
from commodax.models.history import History
from commodax.models.naive import Futures

# Without data the curve is taken as unbiased: its weight is 1.
CURVE_PRIOR = Prior(np.ones(1), np.full(1, 0.3), np.full(1, 0.1), np.zeros(1))


def compute_curve_moves(trailing: TrailingPrices, step_count: int) -> np.ndarray:
    """(N, step_count): each step's move along the curve from the close, in typical moves.

    It is 0 where there is no quote.
    """
    prices = Futures().predict(None, trailing.windows, step_count)
    moves = trailing.compute_step_moves(to_model_scale(prices, trailing.is_log))
    return np.nan_to_num(moves) * has_curve_quote(trailing)[:, None]


def has_curve_quote(trailing: TrailingPrices) -> np.ndarray:
    """(N,): whether any contract is quoted at the origin."""
    return ~np.isnan(trailing.windows.curve()).all(axis=1)


def fit_curve_weights(
    curve_moves: np.ndarray, targets: np.ndarray, trailing: TrailingPrices, history: History
) -> np.ndarray:
    """(S, steps): the regression of `targets` on `curve_moves`, both (N, steps), for each step.

    A curve of another grade or market implies moves that never happen, and gets a weight near 0.
    """
    row_scales = np.maximum(np.abs(curve_moves) / MAX_MOVE, 1)  # bounds each row's leverage
    weights = []
    for moves, target in zip((curve_moves / row_scales).T, (targets / row_scales).T, strict=True):
        panel = TrainingPanel.build(moves[:, None], trailing.windows, history)
        moments = panel.compute_moments(target, CURVE_PRIOR.mean, max_residual=3 * MAX_MOVE)
        weights.append(fit_hierarchical_regression(moments, CURVE_PRIOR).coefficients)
    return np.hstack(weights)
