"""Gradient-boosted trees, by LightGBM (Ke et al. 2017)."""

from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from commodax.models.forecaster import Fit, Task
from commodax.models.learner import Inputs, Learner, Samples
from commodax.models.regressors import iterate_steps
from commodax.optimizers.checks import require_count
from commodax.optimizers.errors import ConfigError
from commodax.optimizers.runtime.progress import track_stage

# Jobs run concurrently, and a seed must be bitwise reproducible.
RUNTIME_PARAMETERS = {
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}
MAX_LEAVES = 131_072  # LightGBM's limit


@dataclass(frozen=True)
class LightGBM(Learner):
    """A booster for each step, stopped early on the validation tail.

    A model of changes starts from 0 and not from the mean, so that it shrinks to no-change. The
    state holds each booster in LightGBM's text format, so a saved model needs no pickle.
    """

    rounds: int = 500
    patience: int = 30
    learning_rate: float = 0.03
    num_leaves: int = 7
    min_data_in_leaf: int = 20
    feature_fraction: float = 0.8
    bagging_fraction: float = 0.8
    flat = True

    def __post_init__(self) -> None:
        if find_spec("lightgbm") is None:
            raise ConfigError("model=lightgbm needs an extra: pip install 'commodax[lightgbm]'")
        for name in ("rounds", "patience", "num_leaves", "min_data_in_leaf"):
            require_count(f"model.{name}", getattr(self, name))
        if not 2 <= self.num_leaves <= MAX_LEAVES:
            raise ConfigError(
                f"model.num_leaves must be from 2 to {MAX_LEAVES:,}, not {self.num_leaves}"
            )
        for name in ("learning_rate", "feature_fraction", "bagging_fraction"):
            if not (type(value := getattr(self, name)) in (int, float) and 0 < value <= 1):
                raise ConfigError(f"model.{name} must be above 0 and at most 1, not {value!r}")

    def validates(self, task: Task) -> bool:
        return task.early_stopping or task.lookahead.validation is not None

    def fit(self, train: Samples, validation: Samples | None, task: Task) -> Fit:
        train_steps = list(iterate_steps(train))
        validation_steps = list(iterate_steps(validation)) if validation else [None] * task.horizon
        boosters, curves, losses = [], [], []
        with track_stage("training", len(task.seeds)) as advance:
            for seed in task.seeds:
                results = [
                    self._train_booster(seed, *rows, task)
                    for rows in zip(train_steps, validation_steps, strict=True)
                ]
                boosters.append([text for text, _ in results])
                curves.append(results[-1][1])
                best = [each["validation"].min() for _, each in results if "validation" in each]
                losses.append(np.mean(best) if best else np.nan)
                advance(1)
        has_losses = not np.isnan(losses).any()
        validation_loss = np.array(losses) if has_losses else None
        return Fit({"boosters": boosters}, validation_loss=validation_loss, curves=curves)

    def predict(self, state: Any, inputs: Inputs, horizon: int) -> np.ndarray:
        load_booster = import_module("lightgbm").Booster
        rows = inputs.sequence[:, 0].astype(np.float64)
        outputs = [
            [load_booster(model_str=text).predict(rows, num_threads=1) for text in steps]
            for steps in state["boosters"]
        ]
        return np.transpose(outputs, (0, 2, 1))

    def _train_booster(
        self,
        seed: int,
        train: tuple[np.ndarray, np.ndarray],
        validation: tuple[np.ndarray, np.ndarray] | None,
        task: Task,
    ) -> tuple[str, dict[str, np.ndarray]]:
        """The booster at its best round, as text, and the mean squared errors by round."""
        lightgbm = import_module("lightgbm")  # An extra, so this module must import without it.
        parameters = RUNTIME_PARAMETERS | {
            "objective": "l2",
            "seed": seed,
            "boost_from_average": task.levels,
            "learning_rate": self.learning_rate,
            "num_leaves": self.num_leaves,
            "min_data_in_leaf": self.min_data_in_leaf,
            "feature_fraction": self.feature_fraction,
            "bagging_fraction": self.bagging_fraction,
            "bagging_freq": 1,
        }
        datasets, history = {"train": lightgbm.Dataset(*train)}, {}  # type: ignore[var-annotated]
        callbacks = [lightgbm.record_evaluation(history)]
        if validation and len(validation[1]):
            datasets["validation"] = datasets["train"].create_valid(*validation)
            patience = self.patience if task.early_stopping else self.rounds
            callbacks.append(lightgbm.early_stopping(patience, verbose=False))
        booster = lightgbm.train(
            parameters,
            datasets["train"],
            self.rounds,
            list(datasets.values()),
            list(datasets),
            callbacks=callbacks,
        )
        return booster.model_to_string(), {name: np.array(history[name]["l2"]) for name in datasets}
