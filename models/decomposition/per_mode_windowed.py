"""`decomposition.per_mode=true`: one learner for each component, with their forecasts summed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from commodax.models.decomposition.prices import PriceDecomposition
from commodax.models.forecast import to_forecast
from commodax.models.forecaster import Fit, Task
from commodax.models.history import History, Windows
from commodax.models.learner import Samples
from commodax.models.preprocessing.features import State, get_scaler
from commodax.models.windowed import Rows, Windowed
from commodax.optimizers.errors import ConfigError


@dataclass(frozen=True)
class PerModeWindowed(Windowed):
    """Each learner sees one component and the covariates, and forecasts that component.

    A target is the component's change since the origin, within the window that ends on the target's
    date. The components' targets therefore sum to the price's, and need no later price than it.
    """

    @property
    def decomposition(self) -> PriceDecomposition:
        assert self.features.decomposition is not None
        return self.features.decomposition

    def check(self, history: History, task: Task) -> None:
        if not self.features.price:
            raise ConfigError("decomposition.per_mode=true needs inputs.price=true")
        super().check(history, task)
        window = self.features.get_window_length(history, task)
        if task.horizon >= window and not task.lookahead.decomposition:
            raise ConfigError(
                f"decomposition.per_mode=true needs a decomposition.window above the horizon of "
                f"{task.horizon}, and it is {window}"
            )

    def fit(self, history: History, task: Task) -> Fit:
        self.check(history, task)
        state = self.features.fit(history, task)
        splits = [rows for rows in self._split_rows(history, task) if rows]
        targets = [self._compute_targets(state, rows) for rows in splits]
        offset, divisor = get_scaler(state).fit_component_scales(targets[0])
        task = replace(task, has_components=True, series_count=len(history.prices))
        fits = {}
        for k, name in enumerate(self.decomposition.list_component_names(state["modes"])):
            train, *validation = (
                self._build_component_samples(
                    state, windows, k, (y[..., k] - offset[k]) / divisor[k]
                )
                for (windows, _), y in zip(splits, targets, strict=True)
            )
            own_task = replace(task, checkpoints=task.checkpoints and task.checkpoints / name)
            fits[name] = self.learner.fit(train, validation[0] if validation else None, own_task)
        learners = [fit.state for fit in fits.values()]
        state = {"features": state, "learners": learners, "target_scales": [offset, divisor]}
        fit = Fit(state, _sum_parameters(list(fits.values())))
        if len(splits) == 1:
            return fit
        # The summed forecast's error, so that it compares with a joint model's in tuning.
        windows, future = splits[1]
        errors = self._predict_scaled(state, windows, task.horizon) - targets[1].sum(axis=-1)
        return replace(fit, validation_loss=np.mean(errors[:, ~np.isnan(future)] ** 2, axis=1))

    def predict(self, state: Any, windows: Windows, horizon: int) -> np.ndarray:
        outputs = self._predict_scaled(state, windows, horizon)
        forecasts = get_scaler(state["features"]).unscale_outputs(windows, outputs)
        return forecasts if self.random else forecasts[0]

    def _predict_scaled(self, state: Any, windows: Windows, horizon: int) -> np.ndarray:
        """(seeds, N, horizon). Marginal quantiles cannot be summed, so only point forecasts are."""
        offset, divisor = state["target_scales"]
        outputs = []
        for k, learner_state in enumerate(state["learners"]):
            inputs = self.features.build_inputs(state["features"], windows, self.learner.flat, k)
            point = to_forecast(self.learner.predict(learner_state, inputs, horizon)).point
            outputs.append(offset[k] + divisor[k] * point)
        return np.sum(outputs, axis=0)

    def _compute_targets(self, state: State, rows: Rows) -> np.ndarray:
        """(N, horizon, K + 1), NaN where unknown. Their sum is the price's scaled target."""
        windows, future = rows
        targets = np.full((*future.shape, state["modes"]["modes"] + 1), np.nan)
        for step, is_known in enumerate(~np.isnan(future.T), 1):
            later = replace(windows[is_known], origin=windows.origin[is_known] + step)
            path = self.decomposition.compute_components(state["modes"], later, step + 1)
            targets[is_known, step - 1] = path[:, -1] - (0 if state["levels"] else path[:, 0])
        scaler = get_scaler(state)
        zero = scaler.unscale_outputs(windows, np.zeros(future.shape))
        unit = scaler.unscale_outputs(windows, np.ones(future.shape)) - zero
        if state["levels"]:
            targets[..., 0] -= zero
        return targets / unit[..., None]

    def _build_component_samples(
        self, state: State, windows: Windows, component: int, targets: np.ndarray
    ) -> Samples:
        inputs = self.features.build_inputs(state, windows, self.learner.flat, component)
        weights = ~np.isnan(targets)
        return Samples(inputs, np.nan_to_num(targets).astype("f4"), weights.astype("f4"))


def _sum_parameters(fits: list[Fit]) -> int | None:
    return sum(fit.parameters or 0 for fit in fits) or None
