"""A shrunk, pooled regression of each step's move, averaged with a random walk by their evidence.

Both start from the period's last close where there is one, and from the price where there is not.
With a futures curve, both follow its weighted moves.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from commodax.models.auto.curve import compute_curve_moves, fit_curve_weights, has_curve_quote
from commodax.models.auto.screening import select_leading_covariates
from commodax.models.auto.shrinkage import Prior, fit_hierarchical_regression
from commodax.models.auto.signals import (
    CURRENCIES,
    LAST_CLOSE,
    MAX_MOVE,
    Design,
    SignalGroup,
    TrailingPrices,
    compute_signals,
    measure_trailing_prices,
    to_model_scale,
)
from commodax.models.auto.training_panel import TrainingPanel
from commodax.models.forecaster import Fit, Forecaster, Task
from commodax.models.history import History, Windows

MAX_STEPS = 52  # beyond them, only a futures curve moves the forecast
MAX_TRAINING_DATES, MAX_TRAINING_ROWS = 5000, 250_000
MAX_BATCH_ROWS = 2048


class Auto(Forecaster):
    """Needs no settings and no minimum of data: with few rows it forecasts from its priors."""

    batched = True

    def fit(self, history: History, task: Task) -> Fit:
        date_count = min(MAX_TRAINING_DATES, max(MAX_TRAINING_ROWS // len(history.prices), 100))
        is_recent = np.arange(len(history)) >= len(history) - date_count
        state: dict[str, Any] = {"caps_jumps": True}
        trailing = measure_trailing_prices(history.windows(is_recent), caps_jumps=True)
        targets = _compute_targets(trailing, history, min(task.horizon, MAX_STEPS))
        if history.curve is not None:
            trailing = _mark_curve_as_close(trailing)
            curve_moves = compute_curve_moves(trailing, targets.shape[1])
            state["curve_weights"] = fit_curve_weights(curve_moves, targets, trailing, history)
            targets -= state["curve_weights"][trailing.windows.series] * curve_moves
        design = _select_design(trailing, history, targets[:, 0])
        groups = compute_signals(trailing, design)
        rows = np.hstack([group.values for group in groups])
        panel = TrainingPanel.build(rows, trailing.windows, history)
        posteriors = []
        for step, target in enumerate(targets.T):
            prior = _build_prior(groups, step)
            moments = panel.compute_moments(target, prior.mean, MAX_MOVE)
            posteriors.append(fit_hierarchical_regression(moments, prior))
        # The posterior probability of the regression against a random walk, at even prior odds.
        probability = float(1 + np.tanh(posteriors[0].log_bayes_factor / 2)) / 2
        coefficients = probability * np.stack([each.coefficients for each in posteriors], axis=1)
        state |= {"design": design.to_state(), "coefficients": coefficients, "trust": probability}
        return Fit(state, parameters=coefficients.size + np.size(state.get("curve_weights", [])))

    def predict(self, state: Any, windows: Windows, horizon: int) -> np.ndarray:
        forecasts = np.empty((len(windows), horizon))
        for start in range(0, len(windows), MAX_BATCH_ROWS):
            rows = slice(start, start + MAX_BATCH_ROWS)
            trailing = _measure_for_state(state, windows[rows])
            change = sum(part for _, part in _iterate_changes(state, trailing, horizon))
            price_change = change * _compute_price_factor(trailing, change)
            forecasts[rows] = trailing.windows.prices(1) + price_change
        return forecasts

    def explain(self, state: Any, windows: Windows, horizon: int) -> dict[str, np.ndarray]:
        """Each covariate in use by its own name, and the other signals that are not all 0."""
        trailing, names = _measure_for_state(state, windows), windows.covariate_names
        changes: dict[str, np.ndarray] = {}
        for driver, change in _iterate_changes(state, trailing, horizon):
            if isinstance(driver, str):
                if not change.any():
                    continue
                name = f"{driver} of the price" if driver in names else driver
            else:
                name = names[driver]
            changes[name] = changes.get(name, 0) + change
        factor = _compute_price_factor(trailing, sum(changes.values()))
        return {name: change * factor for name, change in changes.items()}


def _measure_for_state(state: dict[str, Any], windows: Windows) -> TrailingPrices:
    """The states of release 0.1.0 have neither key, and keep their forecasts."""
    trailing = measure_trailing_prices(windows, state.get("caps_jumps", False))
    return _mark_curve_as_close(trailing) if "curve_weights" in state else trailing


def _mark_curve_as_close(trailing: TrailingPrices) -> TrailingPrices:
    """Disable the signals that substitute for a close: a period-end curve already holds it."""
    close_gap = trailing.close_gap
    return replace(
        trailing, close_gap=np.where(has_curve_quote(trailing), np.nan_to_num(close_gap), close_gap)
    )


def _compute_targets(trailing: TrailingPrices, history: History, step_count: int) -> np.ndarray:
    """(N, step_count): each step's own move; NaN if the series is new or mostly constant."""
    future = to_model_scale(history.future(trailing.windows, step_count), trailing.is_log)
    is_usable = (trailing.windows.age > 3) & (trailing.activity > 0.5)
    return np.where(is_usable[:, None], trailing.compute_step_moves(future), np.nan)


def _select_design(trailing: TrailingPrices, history: History, target: np.ndarray) -> Design:
    names = history.covariate_names
    step_days = np.median(np.diff(history.dates).astype(float)) if len(history) > 1 else 1
    currency_column = names.index(CURRENCIES) if CURRENCIES in names else None
    design = Design(float(step_days), history.season, currency_column, [])
    candidates = [each for each in range(history.covariates.shape[2]) if each != currency_column]
    if not candidates:
        return design
    prior_forecast = sum(
        group.prior.first_mean * group.values.sum(axis=1)
        for group in compute_signals(trailing, design)
    )
    is_known = ~np.isnan(target)
    residuals = (target - prior_forecast).clip(-MAX_MOVE, MAX_MOVE)[is_known]
    columns = select_leading_covariates(trailing.windows[is_known], residuals, candidates)
    return replace(design, covariate_columns=columns)


def _build_prior(groups: list[SignalGroup], step: int) -> Prior:
    indices = np.repeat(np.arange(len(groups)), [group.values.shape[1] for group in groups])
    mean, common_std, series_std = np.array([group.prior.get_moments(step) for group in groups]).T
    return Prior(mean[indices], common_std[indices], series_std[indices], indices)


def _iterate_changes(
    state: dict[str, Any], trailing: TrailingPrices, horizon: int
) -> Iterator[tuple[str | int, np.ndarray]]:
    """Each driver's term (N, horizon) of the change from the origin, on the model's scale."""
    typical_move = trailing.typical_move[:, None]
    yield LAST_CLOSE, np.tile(np.nan_to_num(trailing.close_gap)[:, None] * typical_move, horizon)
    coefficients = np.cumsum(state["coefficients"], axis=1)
    steps, start = np.minimum(np.arange(horizon), coefficients.shape[1] - 1), 0
    if "curve_weights" in state:
        weights = state["curve_weights"][trailing.windows.series][:, steps]
        moves = weights * compute_curve_moves(trailing, horizon)
        yield "futures curve", np.cumsum(moves, axis=1) * typical_move
    for driver, _, values in compute_signals(trailing, Design.from_state(state["design"])):
        stop = start + values.shape[1]
        change = np.matvec(coefficients[trailing.windows.series, :, start:stop], values)
        yield driver, change[:, steps] * typical_move
        start = stop


def _compute_price_factor(trailing: TrailingPrices, change: Any) -> np.ndarray:
    """The price change for each unit of `change` (N, horizon) on the model's scale.

    In logs it is the logarithmic mean of the price and its forecast, so that terms which sum to
    `change` also sum to the price change (Ang 2005).
    """
    is_log = trailing.is_log[:, None]
    log_change = np.where(is_log & (change != 0), change, 1e-300)
    return np.where(is_log, trailing.windows.prices(1) * (np.expm1(log_change) / log_change), 1)
