"""A scenario's drivers on the forecast's steps, validated against their past values."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from commodax.benchmark.data import Dataset, calendar
from commodax.benchmark.data.drivers import Driver, DriverFinder
from commodax.benchmark.data.scenarios import Scenario, ScenarioColumn
from commodax.benchmark.data.sources import label_errors
from commodax.models.support import infer_support
from commodax.optimizers.errors import DataError


@dataclass(frozen=True, eq=False)
class Assumption:
    """One driver's path in one scenario."""

    driver: Driver
    is_log: bool  # whether its changes are proportional
    path: np.ndarray  # (S or 1, steps), after the data's last date
    # Within the horizon: the first and the last step that the file gives a value for.
    first_stated_step: int
    last_stated_step: int
    is_unprecedented: bool  # whether it moves further than it ever has in as many steps

    @property
    def latest_value(self) -> float:
        return float(np.nanmean(self.driver.values[:, -1]))

    def transform(self, values: np.ndarray) -> np.ndarray:
        """`values` on the scale of the regression."""
        return to_model_scale(values, self.is_log)


def to_model_scale(values: np.ndarray, is_log: bool | np.ndarray) -> np.ndarray:
    """Logs where `is_log`, with NaN for a non-positive value, and `values` elsewhere."""
    return np.where(is_log, np.log(np.where(values > 0, values, np.nan)), values)


def build_assumptions(
    scenario: Scenario, finder: DriverFinder, dataset: Dataset, dates: np.ndarray, step_count: int
) -> list[Assumption]:
    """Paths at the future `dates`, of which the first `step_count` are inside the horizon."""
    assumptions: dict[str, Assumption] = {}
    with label_errors(scenario.label):
        for column in scenario.columns:
            driver = finder.find_driver(column.name)
            if driver.name in assumptions:
                raise DataError(f"two of its columns name the driver {driver.name!r}")
            column = replace(column, values=column.values * driver.unit_factor)
            assumptions[driver.name] = _build_assumption(column, driver, dataset, dates, step_count)
    return list(assumptions.values())


def _build_assumption(
    column: ScenarioColumn, driver: Driver, dataset: Dataset, dates: np.ndarray, step_count: int
) -> Assumption:
    history, frequency = dataset.history, dataset.frequency
    is_current = ~np.isnan(driver.values[:, -1])
    if not is_current.any():
        raise DataError(
            f"the driver {driver.name!r} has no value at the last price ({history.dates[-1]}) "
            "to start from: update it, or give --until"
        )
    periods = calendar.get_period_indices(dates[:step_count], frequency)
    stated = np.array([column.first_days[0], column.last_days[-1]])
    first_period, last_period = calendar.get_period_indices(stated, frequency)
    if first_period > periods[-1]:
        raise DataError(
            f"its first date for {column.name!r}, {stated[0]}, is after the forecast's last "
            f"({dates[step_count - 1]}): correct the dates, or lengthen --horizon"
        )
    past = driver.values[is_current]
    is_log = bool(infer_support(replace(history, prices=past)).positive[:, -1].all())
    if is_log and (column.values <= 0).any():
        raise DataError(
            f"{column.name!r} is {column.values.min():g}, but its past values are positive: give "
            "the driver's level, not its change"
        )
    all_dates = np.append(history.dates[-1:], dates)
    path = np.stack([column.interpolate(all_dates, frequency, x) for x in driver.values[:, -1]])

    past_levels = to_model_scale(past, is_log)
    spans = pd.DataFrame(past_levels.T).rolling(step_count + 1, min_periods=1)
    shifts = to_model_scale(path[is_current, :step_count], is_log) - past_levels[:, -1:]
    is_unprecedented = bool(np.abs(shifts).max() > np.nanmax(spans.max() - spans.min()))
    if is_unprecedented and column.has_percent_signs:
        raise DataError(
            f"{column.name!r} is in percent, and far from its latest value of "
            f"{past[:, -1].mean():,.5g}: give the driver's level, not its change"
        )
    return Assumption(
        driver,
        is_log,
        path,
        first_stated_step=int(np.searchsorted(periods, first_period)),
        last_stated_step=int(np.searchsorted(periods, last_period, "right")) - 1,
        is_unprecedented=is_unprecedented,
    )
