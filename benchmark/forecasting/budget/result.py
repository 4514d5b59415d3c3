"""The forecasts of the base case and of each scenario, with the basket's among them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from commodax.benchmark.forecasting.budget.conditioning import ScenarioModel
from commodax.benchmark.forecasting.result import SeriesForecast


@dataclass(frozen=True, eq=False)
class Case:
    """The base case, or one scenario."""

    name: str
    forecasts: list[SeriesForecast]  # the basket's is first
    touch_probabilities: Mapping[str, Mapping[float, np.ndarray]]  # (K,), by series and price
    model: ScenarioModel | None = None  # None for the base case


@dataclass(frozen=True, eq=False)
class Budget:
    """The result of a `BudgetRequest`."""

    series: tuple[str, ...]  # the dataset's
    weights: Mapping[str, float]  # empty without a basket
    cases: list[Case]  # the base case is first
    step_dates: np.ndarray  # (steps,), up to the end of the last figure

    @property
    def scenarios(self) -> list[ScenarioModel]:
        return [case.model for case in self.cases if case.model]

    def build_assumption_table(self) -> pd.DataFrame:
        """`scenario, driver, date, value`, with the interpolated steps."""
        frames = [
            pd.DataFrame(
                {
                    "scenario": model.name,
                    "driver": each.driver.name,
                    "date": self.step_dates,
                    "value": np.nanmean(each.path[:, : len(self.step_dates)], axis=0),
                }
            )
            for model in self.scenarios
            for each in model.assumptions
        ]
        return pd.concat(frames, ignore_index=True)

    def build_effect_table(self) -> pd.DataFrame:
        """A row for each scenario, driver and series whose price the scenario does not state."""
        rows = []
        for model in self.scenarios:
            effects, standard_errors = model.effects, model.effects.standard_errors
            for column, assumption in enumerate(model.assumptions):
                rows += [
                    (
                        *(model.name, assumption.driver.name, series),
                        effects.coefficients[index, -1, column],
                        standard_errors[index, column],
                        "log" if assumption.is_log else "level",
                        "log" if model.is_log[index] else "level",
                        effects.r_squared[index],
                        effects.change_counts[index],
                    )
                    for index, series in enumerate(self.series)
                    if effects.is_identified[index] and series not in model.fixed_series
                ]
        columns = "scenario driver series effect standard_error driver_scale series_scale"
        return pd.DataFrame(rows, columns=[*columns.split(), "r_squared", "cases"])
