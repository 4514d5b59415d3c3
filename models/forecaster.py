"""The interface of every model: fit on a history, and predict from windows on it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from commodax.models.forecast import Forecast
from commodax.models.history import History, Windows

__all__ = ["Fit", "Forecast", "Forecaster", "LookaheadData", "Task"]


@dataclass(frozen=True)
class LookaheadData:
    """The histories that `protocol=paper` substitutes for the training history, by fitting step.

    Each includes the test span. None, as always under `causal`, means the training history.
    """

    scaling: History | None = None
    decomposition: History | None = None  # decomposed once, in place of each trailing window
    selection: History | None = None
    validation: History | None = None  # its test span replaces the validation tail


@dataclass(frozen=True)
class Task:
    """What to fit a model for."""

    horizon: int
    seeds: tuple[int, ...] = (0,)
    validation: float = 0.2  # the share of the history's dates, at its end, to validate on
    first_span: int | None = None  # dates in the first fit's history, if this is a refit
    levels: bool = False  # learn the price itself, not its change
    window_scaling: bool = False  # with `levels`, min-max scale each row by its own window
    early_stopping: bool = True
    lookahead: LookaheadData = LookaheadData()
    checkpoints: Path | None = None  # this fit's own directory, to resume long trainings from
    # `Windowed` sets these for its learner, which sees no history.
    has_components: bool = False  # whether a decomposition's components replace the price
    series_count: int = 1  # the maximum number of rows with one origin


@dataclass(frozen=True)
class Fit:
    """The result of fitting."""

    state: Any = None  # all that `predict` needs: nested dicts and lists of arrays and scalars
    parameters: int | None = None
    validation_loss: np.ndarray | None = None  # (seeds,)
    curves: list[dict[str, np.ndarray]] = field(default_factory=list)  # for each seed, by name


class Forecaster(ABC):
    """A model's settings and methods. What it learns goes in a `Fit`, never in `self`."""

    # False declares that seeds have no effect: the model is then run and stored once.
    random: bool = False
    # True declares that no row's forecast depends on a row with a later origin, and lets `predict`
    # take many origins in one call. Otherwise it is called at each, with no access to later data.
    batched: bool = False
    # True if each seed is a long gradient descent, so that seeds are stored in small batches.
    trains_by_gradient: bool = False
    # True if it decomposes a trailing window, which the earliest origins do not have.
    decomposes: bool = False
    # When a pretrained model was published. It may have been trained on any earlier price.
    release_date: date | None = None

    def check(self, history: History, task: Task) -> None:  # noqa: B027
        """Raise ValueError, quickly, if `fit` cannot work. A sweep calls it before any training."""

    def fit(self, history: History, task: Task) -> Fit:
        """Learn from `history`, once for each of `task.seeds`."""
        return Fit()

    @abstractmethod
    def predict(self, state: Any, windows: Windows, horizon: int) -> np.ndarray | Forecast:
        """Prices at steps 1..horizon: (seeds, N, horizon), or (N, horizon) if not `random`.

        A seed whose training diverged gives NaN.
        """

    def get_selected_covariates(self, state: Any) -> np.ndarray | None:
        """The indices of the covariates that `fit` chose, or None if the model chooses none."""
        return None

    def explain(self, state: Any, windows: Windows, horizon: int) -> dict[str, np.ndarray] | None:
        """Each driver's contribution (N, horizon) by name, or None if the model has no such split.

        The contributions sum to the point forecast minus the price at the origin.
        """
        return None
