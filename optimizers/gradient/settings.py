"""The gradient descent settings of the configuration's `train` node."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from commodax.optimizers.errors import ConfigError
from commodax.optimizers.gradient.transformations import (
    Optimizer,
    TransformationFactory,
    resolve_optimizer,
)

PRECISIONS = ("float32", "tensorfloat32")
MAX_COUNT = 10**6


@dataclass(frozen=True)
class Training:
    """The settings of one training."""

    epochs: int = 200
    batch: int = 32
    learning_rate: float = 0.001
    optimizer: str | TransformationFactory = "adam"  # an optax name, or a function of the rate
    patience: int = 20  # epochs without a better validation loss before an early stop
    patience_steps: int = 200  # and at least this many steps, since few rows make short epochs
    plateau_patience: int | None = None  # such epochs before the learning rate is reduced
    plateau_factor: float = 0.1
    keep_best: bool = False  # keep the best epoch's weights even without early stopping
    precision: str = "float32"  # of matrix products on an accelerator; a CPU uses float32
    optimizer_options: Mapping[str, Any] = field(default_factory=dict)  # its keyword arguments

    def __post_init__(self) -> None:
        for name in ("epochs", "batch", "patience", "patience_steps"):
            _check_count(name, getattr(self, name))
        if self.plateau_patience is not None:
            _check_count("plateau_patience", self.plateau_patience)
        if not _is_between(self.learning_rate, 0, math.inf):
            raise ConfigError(f"train.learning_rate must be above 0, not {self.learning_rate!r}")
        if not _is_between(self.plateau_factor, 0, 1):
            raise ConfigError(
                f"train.plateau_factor must be between 0 and 1, not {self.plateau_factor!r}"
            )
        self.resolve_optimizer()
        if self.precision not in PRECISIONS:
            raise ConfigError(
                f"train.precision must be {' or '.join(PRECISIONS)}, not {self.precision!r}"
            )
        if not isinstance(self.keep_best, bool):
            raise ConfigError(f"train.keep_best must be true or false, not {self.keep_best!r}")

    def resolve_optimizer(self) -> Optimizer:
        return resolve_optimizer(self.optimizer, self.optimizer_options)

    def get_patience_epochs(self, row_count: int) -> int:
        """The early-stopping patience in epochs, for a training set of `row_count` rows."""
        batch_count = math.ceil(row_count / self.batch)
        return max(self.patience, math.ceil(self.patience_steps / batch_count))

    @property
    def needs_validation(self) -> bool:
        """Whether it needs a validation loss even without early stopping."""
        return self.keep_best or self.plateau_patience is not None


def _check_count(name: str, value: object) -> None:
    if type(value) is not int or not 1 <= value <= MAX_COUNT:
        raise ConfigError(f"train.{name} must be an integer from 1 to {MAX_COUNT:,}, not {value!r}")


def _is_between(value: object, low: float, high: float) -> bool:
    return isinstance(value, int | float) and low < value < high
