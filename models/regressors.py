"""Classical regressors as learners: ridge regression, and any scikit-learn regressor."""

__lazy_modules__ = ["sklearn.base", "sklearn.exceptions"]

import threading
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, UndefinedMetricWarning

from commodax.models.forecaster import Fit, Task
from commodax.models.learner import Inputs, Learner, Samples
from commodax.optimizers.errors import ConfigError
from commodax.optimizers.runtime.progress import track_stage

PENALTIES = np.logspace(-10, 3, 53)  # for each training row
VALIDATION_BLOCK_COUNT = 5

_warnings_lock = threading.Lock()  # Python's warning filters are shared by all threads.


def iterate_steps(samples: Samples) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each step, a flat learner's rows (N, D) whose target exists, and those targets."""
    rows = samples.inputs.sequence[:, 0].astype(np.float64)
    for targets, weights in zip(samples.targets.T, samples.weights.T, strict=True):
        yield rows[weights > 0], targets[weights > 0].astype(np.float64)


@dataclass(frozen=True)
class Ridge(Learner):
    """Ridge regression for each step. Without `alpha`, cross-validation chooses the penalty.

    A model of changes has no intercept, so that it shrinks to no-change.
    """

    alpha: float | None = None
    random = False
    flat = True

    def __post_init__(self) -> None:
        if self.alpha is not None and not (isinstance(self.alpha, int | float) and self.alpha > 0):
            raise ConfigError(f"model.alpha must be a number above 0, or null, not {self.alpha!r}")

    def fit(self, train: Samples, validation: Samples | None, task: Task) -> Fit:
        slopes, intercepts = [], []
        for step, (x, y) in enumerate(iterate_steps(train), start=1):
            x_mean, y_mean = x.mean(axis=0) * task.levels, y.mean() * task.levels
            slopes.append(self._solve_step(x - x_mean, y - y_mean, step, task))
            intercepts.append(y_mean - x_mean @ slopes[-1])
        state = {"slopes": np.array(slopes), "intercepts": np.array(intercepts)}
        return Fit(state, parameters=state["slopes"].size + task.levels * task.horizon)

    def predict(self, state: Any, inputs: Inputs, horizon: int) -> np.ndarray:
        # Unlike a matrix product, einsum rounds a row the same way in a batch of any size.
        rows = inputs.sequence[:, 0].astype(np.float64)
        return (np.einsum("nd,hd->nh", rows, state["slopes"]) + state["intercepts"])[None]

    def _solve_step(self, x: np.ndarray, y: np.ndarray, step: int, task: Task) -> np.ndarray:
        path, overlap = _RidgePath(x, y), 1 if task.levels else step
        if self.alpha is not None:
            return path.compute_slopes(self.alpha)
        # GCV charges `overlap` rows for each degree of freedom, as if the residuals overlapped like
        # the targets. With a decomposition's many inputs, that excludes every informative fit.
        if task.has_components and overlap > 1:
            scores = _cross_validate(x, y, gap=(overlap - 1) * task.series_count)
        else:
            scores = path.compute_gcv(PENALTIES * len(y), overlap)
        return path.compute_slopes(PENALTIES[np.argmin(scores)] * len(y))


class _RidgePath:
    """The solutions for all penalties, from one eigendecomposition."""

    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        eigenvalues, self._basis = np.linalg.eigh(x.T @ x)
        self._eigenvalues, self._moment = np.maximum(eigenvalues, 0), self._basis.T @ (x.T @ y)
        self._targets = y

    def compute_slopes(self, alpha: float) -> np.ndarray:
        return self._basis @ (self._moment * (1 / (self._eigenvalues + alpha)))

    def compute_gcv(self, alphas: np.ndarray, overlap: int) -> np.ndarray:
        """Generalised cross-validation scores, where a degree of freedom costs `overlap` rows."""
        y, inverse = self._targets, 1 / (self._eigenvalues + alphas[:, None])
        leverage = self._eigenvalues * inverse
        squared_error = y @ y - (self._moment**2 * inverse * (2 - leverage)).sum(axis=1)
        return squared_error / np.maximum(len(y) - overlap * leverage.sum(axis=1), 1e-9) ** 2


def _cross_validate(x: np.ndarray, y: np.ndarray, gap: int) -> np.ndarray:
    """Each penalty's squared error on contiguous blocks of rows, in hv-block cross-validation.

    The `gap` rows on each side of a block overlap its targets, and are not trained on.
    """
    indices, errors = np.arange(len(y)), np.zeros(len(PENALTIES))
    for block in np.array_split(indices, VALIDATION_BLOCK_COUNT):
        train = (indices < block[0] - gap) | (indices > block[-1] + gap)
        if train.any():
            path = _RidgePath(x[train], y[train])
            slopes = np.array([path.compute_slopes(alpha) for alpha in PENALTIES * train.sum()])
            errors += np.square(slopes @ x[block].T - y[block]).sum(axis=1)
    return errors if errors.any() else -PENALTIES  # Without any evidence, the largest is best.


@dataclass(frozen=True)
class Regressor(Learner):
    """A scikit-learn regressor for each step. Each `random_state` that it has takes the seed."""

    estimator: Any
    flat = True

    @property
    def random(self) -> bool:  # type: ignore[override]
        return bool(self._list_seed_parameters())

    def fit(self, train: Samples, validation: Samples | None, task: Task) -> Fit:
        steps = list(iterate_steps(train))
        estimators = []
        with track_stage("training", len(task.seeds)) as advance:
            for seed in task.seeds:
                estimators.append([self._fit_estimator(seed, x, y) for x, y in steps])
                advance(1)
        return Fit({"estimators": estimators}, parameters=_count_weights(estimators[0]))

    def predict(self, state: Any, inputs: Inputs, horizon: int) -> np.ndarray:
        rows = inputs.sequence[:, 0].astype(np.float64)
        outputs = [[step.predict(rows) for step in seed] for seed in state["estimators"]]
        return np.reshape(outputs, (-1, horizon, len(rows))).transpose(0, 2, 1)

    def _list_seed_parameters(self) -> list[str]:
        return [name for name in self.estimator.get_params() if name.endswith("random_state")]

    def _fit_estimator(self, seed: int, x: np.ndarray, y: np.ndarray) -> Any:
        estimator = clone(self.estimator)
        estimator.set_params(**dict.fromkeys(self._list_seed_parameters(), seed))
        with _warnings_lock, warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.simplefilter("ignore", UndefinedMetricWarning)
            estimator.fit(x, y)
        return estimator


def _count_weights(estimators: list[Any]) -> int | None:
    """The weights of linear models and MLPs, which keep them under scikit-learn's usual names."""
    total = 0
    for estimator in estimators:
        fitted = vars(getattr(estimator, "estimator_", estimator))
        linear = [fitted[name] for name in ("coef_", "intercept_") if name in fitted]
        total += sum(
            map(np.size, linear + fitted.get("coefs_", []) + fitted.get("intercepts_", []))
        )
    return total or None
