"""The interface of models that learn from scaled windows: networks, the MLP and regressors.

`Windowed` turns a learner into a forecaster, so a learner never sees a price or a date.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from commodax.models.forecast import Forecast
from commodax.models.forecaster import Fit, Task


class Inputs(NamedTuple):
    """N scaled rows, in float32. A `flat` learner's sequence has one step with every value."""

    sequence: np.ndarray  # (N, lookback, channels), the origin last
    static: np.ndarray  # (N, F); F is 0 unless the model's configuration asks for them


class Samples(NamedTuple):
    """Rows in order of date, with what followed them."""

    inputs: Inputs
    targets: np.ndarray  # (N, horizon), 0 where missing
    weights: np.ndarray  # (N, horizon), 1 where the target exists and 0 where it is missing


class Learner(ABC):
    """Maps scaled inputs to scaled targets."""

    random: bool = True
    flat: bool = False  # takes each row as one vector, `sequence[:, 0]`, static values included
    trains_by_gradient: bool = False  # see `Forecaster`

    def validates(self, task: Task) -> bool:
        """Whether to hold rows out of training and pass them as `validation`."""
        return False

    def check(self, get_inputs: Callable[[], Inputs], task: Task) -> None:  # noqa: B027
        """Raise ConfigError if `fit` cannot work on rows like `get_inputs()`, which may be slow."""

    @abstractmethod
    def fit(self, train: Samples, validation: Samples | None, task: Task) -> Fit:
        """Learn once for each of `task.seeds`."""

    @abstractmethod
    def predict(self, state: Any, inputs: Inputs, horizon: int) -> np.ndarray | Forecast:
        """Scaled targets (seeds, N, horizon), NaN for a seed that diverged.

        A row's output is bitwise independent of the other rows.
        """
