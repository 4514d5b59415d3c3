"""A network resized to a stated number of weights, so that an ablation compares equal sizes."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from commodax.models.forecast import Forecast
from commodax.models.forecaster import Fit, Task
from commodax.models.learner import Inputs, Learner, Samples
from commodax.models.networks.predictor import ModuleLearner
from commodax.optimizers.errors import ConfigError

UNIT_RANGE = range(1, 2049)


@dataclass(frozen=True)
class ResizedNetwork(Learner):
    """Sets the module's `units` so that its weight count on the inputs is nearest `parameters`."""

    network: ModuleLearner
    parameters: int

    def __post_init__(self) -> None:
        if not hasattr(self.network.module, "units"):
            raise ConfigError(
                "parameters= resizes a network by its `units`, and this one has no such setting"
            )

    @property
    def trains_by_gradient(self) -> bool:  # type: ignore[override]
        return self.network.trains_by_gradient

    def validates(self, task: Task) -> bool:
        return self.network.validates(task)

    def check(self, get_inputs: Callable[[], Inputs], task: Task) -> None:
        if not self.trains_by_gradient:  # `Network` has no check, and choosing units is slow.
            inputs = get_inputs()
            self._resize_network(self._choose_units(inputs, task)).check(lambda: inputs, task)

    def fit(self, train: Samples, validation: Samples | None, task: Task) -> Fit:
        units = self._choose_units(train.inputs, task)
        fit = self._resize_network(units).fit(train, validation, task)
        return replace(fit, state={"units": units, "network": fit.state})

    def predict(self, state: Any, inputs: Inputs, horizon: int) -> np.ndarray | Forecast:
        return self._resize_network(int(state["units"])).predict(state["network"], inputs, horizon)

    def _choose_units(self, inputs: Inputs, task: Task) -> int:
        def count_excess_weights(units: int) -> int:
            return self._resize_network(units).count_weights(inputs, task) - self.parameters

        index = bisect_left(UNIT_RANGE, 0, key=count_excess_weights)
        candidates = UNIT_RANGE[max(index - 1, 0) : index + 1]
        return min(candidates, key=lambda units: abs(count_excess_weights(units)))

    def _resize_network(self, units: int) -> ModuleLearner:
        return replace(self.network, module=self.network.module.clone(units=units))
