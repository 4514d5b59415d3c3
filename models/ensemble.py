"""A weighted mean of several forecasters' moves, with weights from their out-of-sample errors.

Moves are combined, not prices. A member that knows the period's close can then set the first step,
and that level persists while other members set the later steps.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from commodax.models.auto.shrinkage import Moments, Prior, fit_hierarchical_regression
from commodax.models.auto.signals import MAX_MOVE, measure_trailing_prices
from commodax.models.auto.training_panel import TrainingPanel
from commodax.models.forecast import to_forecast
from commodax.models.forecaster import Fit, Forecaster, Task
from commodax.models.history import History, Windows
from commodax.optimizers.checks import require_count
from commodax.optimizers.errors import ConfigError

VALIDATION_FIT_COUNT = 3
MAX_VALIDATION_STEPS = 12
# The prior share of the members after the first, relative to equal weights: at step 1, and later.
PRIOR_SHARES = (0.4, 1.0)
COMMON_STD, SERIES_STD = 0.1, 0.1  # of a weight's prior, between panels and within one
LARGE_DIFFERENCE = 1.0  # between two members' moves, in typical moves


@dataclass(frozen=True, eq=False)
class Ensemble(Forecaster):
    """Each series has one set of weights for the first step's move, and one for all later moves.

    `fit` backtests the members on the last `validation_dates` of its own history. The weights are
    shrunk toward the panel's, and those toward a prior that favours the first member at step 1.
    """

    members: Mapping[str, Forecaster]
    validation_dates: int = 60

    def __post_init__(self) -> None:
        require_count("model.validation_dates", self.validation_dates, 0)
        if not isinstance(self.members, Mapping) or len(self.members) < 2:
            raise ConfigError("model.members must map two or more names to forecasters")
        for name, member in self.members.items():
            if not isinstance(member, Forecaster) or member.random:
                raise ConfigError(
                    f"model.members.{name} must be a Forecaster that does not depend on the seed, "
                    f"such as auto, arima or chronos2, not {type(member).__name__}"
                )
        members = self.members.values()
        release_dates = [member.release_date for member in members if member.release_date]
        object.__setattr__(self, "release_date", max(release_dates, default=None))
        object.__setattr__(self, "batched", all(member.batched for member in members))

    def check(self, history: History, task: Task) -> None:
        for member in self.members.values():
            member.check(history, task)

    def fit(self, history: History, task: Task) -> Fit:
        task = replace(task, checkpoints=None)
        states, weights = self._fit_members(history, task), self._fit_weights(history, task)
        return Fit({"members": states, "weights": weights})

    def predict(self, state: Any, windows: Windows, horizon: int) -> np.ndarray:
        moves = self._predict_moves(state["members"], windows, horizon)
        weights = _compute_row_weights(state["weights"], windows, moves)
        return windows.prices(1) + np.cumsum((weights * moves).sum(axis=0), axis=1)

    def explain(self, state: Any, windows: Windows, horizon: int) -> dict[str, np.ndarray]:
        """The members' weighted drivers. A member that has none counts as one, by its name."""
        moves = self._predict_moves(state["members"], windows, horizon)
        weights = _compute_row_weights(state["weights"], windows, moves)
        contributions: dict[str, np.ndarray] = {}
        for index, (name, member) in enumerate(self.members.items()):
            drivers = member.explain(state["members"][name], windows, horizon)
            if drivers is None:
                drivers = {name: np.cumsum(moves[index], axis=1)}
            for driver, change in drivers.items():
                weighted = np.cumsum(weights[index] * np.diff(change, prepend=0), axis=1)
                contributions[driver] = contributions.get(driver, 0) + weighted
        return contributions

    def _fit_members(self, history: History, task: Task) -> dict[str, Any]:
        return {name: member.fit(history, task).state for name, member in self.members.items()}

    def _predict_moves(self, states: dict[str, Any], windows: Windows, horizon: int) -> np.ndarray:
        """(members, N, horizon): each step's price minus that of the step before."""
        paths = [
            to_forecast(member.predict(states[name], windows, horizon)).point
            for name, member in self.members.items()
        ]
        return np.diff(np.stack(paths) - windows.prices(1), prepend=0)

    def _fit_weights(self, history: History, task: Task) -> np.ndarray:
        """(S, 2, 2, members - 1): by first and later steps, then by small and large differences."""
        count = len(self.members)
        priors = [_build_prior(share / count, count - 1) for share in PRIOR_SHARES]
        weights = np.tile([prior.mean for prior in priors], (len(history.prices), 1, 1))
        windows, moves = self._backtest_members(history, task)
        shape = len(history.prices), 2, 2, count - 1
        if not len(windows):
            return weights.reshape(shape)
        unit, step_count = _measure_typical_move(windows), moves.shape[2]
        actual = np.diff(history.future(windows, step_count), prepend=windows.prices(1))
        # Regressing on differences from the first member makes all weights sum to 1.
        differences, targets = (moves[1:] - moves[0]) / unit, (actual - moves[0]) / unit
        signals = np.concatenate(differences * _split_by_size(differences))
        for index, steps in enumerate([range(1), range(1, step_count)][:step_count]):
            moments = [
                TrainingPanel.build(signals[..., step].T, windows, history).compute_moments(
                    targets[:, step], priors[index].mean, MAX_MOVE
                )
                for step in steps
            ]
            posterior = fit_hierarchical_regression(_average_moments(moments), priors[index])
            weights[:, index] = posterior.coefficients.clip(0, 1)
        return weights.reshape(shape)

    def _backtest_members(self, history: History, task: Task) -> tuple[Windows, np.ndarray]:
        """The validation rows, and the moves (members, N, steps) that earlier fits predict."""
        horizon, indices = min(task.horizon, MAX_VALIDATION_STEPS), np.arange(len(history))
        first_index = max(len(history) - self.validation_dates, len(history) // 2 + 1)
        windows = history.windows((indices >= first_index - 1) & (indices < len(history) - 1))
        moves = np.empty((len(self.members), len(windows), horizon))
        cuts = np.linspace(first_index, len(history), VALIDATION_FIT_COUNT + 1).astype(int)
        for start, stop in pairwise(cuts):
            rows = (windows.origin >= start - 1) & (windows.origin < stop - 1)
            if rows.any():
                states = self._fit_members(history.span(0, start), replace(task, horizon=horizon))
                batches = windows[rows].by_origin(stop - start if self.batched else 1)
                moves[:, rows] = np.concatenate(
                    [self._predict_moves(states, batch, horizon) for batch in batches], axis=1
                )
        return windows, moves


def _compute_row_weights(weights: np.ndarray, windows: Windows, moves: np.ndarray) -> np.ndarray:
    """The weight of each of `moves` (members, N, horizon). They are >= 0, and sum to 1."""
    by_step = weights[windows.series][:, np.minimum(np.arange(moves.shape[2]), 1)]
    differences = (moves[1:] - moves[0]) / _measure_typical_move(windows)
    others = np.einsum("nhkm,kmnh->mnh", by_step, _split_by_size(differences))
    others /= np.maximum(others.sum(axis=0), 1)
    return np.concatenate([1 - others.sum(axis=0, keepdims=True), others])


def _split_by_size(differences: np.ndarray) -> np.ndarray:
    """(2, ...): how far each difference counts as small, by a Cauchy weight, and as large.

    A pretrained model can miss the current level by many typical moves when the price leaves its
    range, so a large difference from the first member has a prior weight of 0.
    """
    small = 1 / (1 + (differences / LARGE_DIFFERENCE) ** 2)
    return np.stack([small, 1 - small])


def _measure_typical_move(windows: Windows) -> np.ndarray:
    """(N, 1), in the price's unit."""
    trailing = measure_trailing_prices(windows, caps_jumps=True)
    return trailing.typical_move[:, None] * np.where(trailing.is_log[:, None], windows.prices(1), 1)


def _build_prior(mean: float, count: int) -> Prior:
    """For `count` members' small differences, and then their large ones."""
    group, ones = np.repeat([0, 1], count), np.ones(2 * count)
    return Prior(mean * (group == 0), COMMON_STD * ones, SERIES_STD * ones, group)


def _average_moments(moments: list[Moments]) -> Moments:
    """The steps forecast the same moves from different origins, so each counts once, not summed."""
    fields = zip(*(vars(each).values() for each in moments), strict=True)
    return Moments(*(np.mean(values, axis=0) for values in fields))
