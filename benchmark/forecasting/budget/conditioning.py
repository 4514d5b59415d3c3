"""Paths conditional on a scenario: the base path plus the effect of each driver's surprise.

A surprise is the driver's value less what the base case expects: its own forecast if it is one of
the forecast series, and otherwise no change. Past origins are conditioned on the realized values,
with the effects as estimated then, so their errors calibrate the conditional intervals.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from commodax.benchmark.data import Dataset, calendar
from commodax.benchmark.data.reading.names import format_names
from commodax.benchmark.forecasting.budget.assumptions import Assumption, to_model_scale
from commodax.benchmark.forecasting.budget.basket import index_rows
from commodax.benchmark.forecasting.result import SeriesForecast
from commodax.models.driver_effects import MIN_CHANGE_COUNT, DriverEffects, estimate_effects
from commodax.models.history import Windows
from commodax.models.support import infer_support
from commodax.optimizers.errors import DataError

WINDOW_YEARS = 15  # markets change: iron ore was priced by annual contract until 2010
MIN_WINDOW_DATES = 60
# Markets close at different hours, which hides part of the effect in one day's changes.
CHANGE_DAYS = 30
MIN_DATES_PER_LAG = 100
MIN_DISTANCE = 1e-12  # between a percentile and its forecast; less is rounding


@dataclass(frozen=True, eq=False)
class ScenarioModel:
    """A scenario's assumptions, and the drivers' estimated effect on each series."""

    name: str
    assumptions: list[Assumption]
    effects: DriverEffects
    is_log: np.ndarray  # (S,): whether the effects on a series are proportional

    @property
    def fixed_series(self) -> set[str]:
        """The forecast series whose prices the scenario states."""
        drivers = (each.driver for each in self.assumptions)
        return {driver.name for driver in drivers if driver.series_index is not None}


@dataclass(frozen=True, eq=False)
class ConditionalPaths:
    """A scenario applied to the rows of a backtest."""

    paths: np.ndarray  # (N, steps)
    gradients: np.ndarray  # (S, steps, D): of each series' last path, by its coefficients
    final_paths: np.ndarray  # (2, S, steps): each series' last path, conditional and base


def fit_scenario(
    name: str, assumptions: list[Assumption], dataset: Dataset, step_count: int
) -> ScenarioModel:
    """Raises DataError if the effects can be estimated for no series."""
    history, dates = dataset.history, dataset.history.dates
    is_log = infer_support(history).positive[:, -1]
    drivers = np.stack(
        np.broadcast_arrays(*(each.transform(each.driver.values) for each in assumptions)), axis=-1
    )
    window = int(np.sum(dates > dates[-1] - round(365.25 * WINDOW_YEARS) * calendar.DAY))
    step_days = (dates[-1] - dates[0]) / calendar.DAY / (len(dates) - 1)
    joint_count = int(np.isfinite(drivers).all(axis=2).sum(axis=1).max())
    lag = max(min(round(CHANGE_DAYS / step_days), step_count, joint_count // MIN_DATES_PER_LAG), 1)
    levels = to_model_scale(history.prices, is_log[:, None])
    effects = estimate_effects(levels, drivers, lag, max(window, MIN_WINDOW_DATES))
    if not effects.is_identified.any():
        listed = format_names([each.driver.name for each in assumptions], 6)
        count, required = effects.change_counts.max(), (MIN_CHANGE_COUNT + len(assumptions)) * lag
        cause = (
            f"the data has {count} changes in common with the price, and {required} are needed"
            if count < required
            else "a driver is constant in the data, or is a combination of the others"
        )
        raise DataError(f"the effect of {listed} cannot be estimated: {cause}")
    return ScenarioModel(name, assumptions, effects, is_log)


def condition_paths(model: ScenarioModel, windows: Windows, paths: np.ndarray) -> ConditionalPaths:
    """The base case's `paths` (N, steps) from the rows of `windows`, under the scenario."""
    shape = model.effects.coefficients.shape[:2]
    rows = index_rows(windows, shape)
    surprises = np.stack(
        [_compute_surprises(each, windows, paths, rows) for each in model.assumptions], axis=-1
    )
    coefficients = model.effects.coefficients[windows.series, windows.origin]
    shifts = np.einsum("nhd,nd->nh", surprises, coefficients)
    is_log = model.is_log[windows.series, None]
    conditional = np.where(is_log, paths * np.exp(shifts * is_log), paths + shifts)
    last_rows = rows.max(axis=1)
    slopes = np.where(is_log, conditional, 1)[last_rows]
    gradients = slopes[..., None] * surprises[last_rows]
    final_paths = np.stack([conditional[last_rows], paths[last_rows]])
    return ConditionalPaths(conditional, gradients, final_paths)


def match_base_calibration(
    conditional: SeriesForecast, base: SeriesForecast, base_alone: SeriesForecast
) -> SeriesForecast:
    """Scale intervals calibrated on one series by the ratio of `base`'s to `base_alone`'s.

    `base` is calibrated on the whole panel. After scaling, a scenario's interval differs from it
    only by what the drivers explain.
    """

    def rescale(get_bound: Callable[[SeriesForecast], tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        pairs = np.array([get_bound(each) for each in (conditional, base, base_alone)])
        is_log = (pairs > 0).all(axis=(0, 1))
        centres, bounds = np.moveaxis(to_model_scale(pairs, is_log), 1, 0)
        distance, pooled, alone = bounds - centres
        ratio = np.divide(pooled, alone, np.ones_like(alone), where=np.abs(alone) > MIN_DISTANCE)
        bound = centres[0] + distance * np.abs(ratio)
        return np.where(is_log, np.exp(bound * is_log), bound)

    levels = list(conditional.percentiles)
    values = rescale(lambda f: (np.tile(f.forecast, (len(levels), 1)), _stack_percentiles(f)))
    past = replace(
        conditional.past,
        low=rescale(lambda f: (f.past.forecast, f.past.low)),
        high=rescale(lambda f: (f.past.forecast, f.past.high)),
    )
    percentiles = dict(zip(levels, np.sort(values, axis=0), strict=True))
    return replace(conditional, percentiles=percentiles, past=past)


def adjust_for_scenario_distance(
    forecast: SeriesForecast,
    weights: Mapping[int, float],
    model: ScenarioModel,
    conditional: ConditionalPaths,
) -> SeriesForecast:
    """Adjust the percentiles of a sum of series, with `weights` by index, for a distant scenario.

    The backtest's errors are those of typical driver paths. Away from the base case, the effects'
    estimation error grows, and a positive series' own error scales with its level.
    """
    step_weights = forecast.schedule.weights.copy()
    remaining_count = np.count_nonzero(step_weights[0])
    step_weights[0] *= remaining_count / (remaining_count + forecast.observed_count)
    gradients = np.zeros((len(step_weights), *conditional.gradients[:, 0].shape))
    for index, weight in weights.items():
        path_gradients = conditional.gradients[index, : step_weights.shape[1]]
        gradients[:, index] = weight * step_weights @ path_gradients
    standard_error = model.effects.compute_standard_error(gradients)

    is_log = all(model.is_log[index] and weight > 0 for index, weight in weights.items())
    is_log &= bool((forecast.percentiles[min(forecast.percentiles)] > 0).all())
    centre = to_model_scale(forecast.forecast, is_log)
    standard_error /= forecast.forecast if is_log else 1

    def compute_level_ratio(indices: list[int]) -> np.ndarray:
        """(K,): the gross amount of these series under the scenario, over the base case's."""
        paths = conditional.final_paths[:, indices, : step_weights.shape[1]]
        amounts = np.abs([weights[index] for index in indices]) @ paths @ step_weights.T
        return amounts[0] / amounts[1] if indices else np.ones(len(step_weights))

    fixed = {each.driver.series_index for each in model.assumptions}
    scale = compute_level_ratio([i for i in weights if model.is_log[i] and i not in fixed])
    scale /= compute_level_ratio(list(weights)) if is_log else 1  # logs apply the sum's own ratio
    percentiles = {}
    for level, values in forecast.percentiles.items():
        score = ndtri(level / 100)
        distance = scale * (to_model_scale(values, is_log) - centre)
        distance = np.hypot(distance, score * standard_error)
        widened = centre + np.sign(score) * distance
        percentiles[level] = np.exp(widened) if is_log else widened
    return replace(forecast, percentiles=percentiles)


def _stack_percentiles(forecast: SeriesForecast) -> np.ndarray:
    return np.array(list(forecast.percentiles.values()))


def _compute_surprises(
    assumption: Assumption, windows: Windows, paths: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """(N, steps), and 0 where the driver is unknown. `rows` is from `index_rows`."""
    driver = assumption.driver
    values = assumption.transform(np.hstack([driver.values, assumption.path]))
    series = windows.series if len(values) > 1 else np.zeros_like(windows.series)
    expected = values[series, windows.origin][:, None]
    if driver.series_index is not None:
        driver_rows = rows[driver.series_index, windows.origin]
        forecasts = assumption.transform(paths[driver_rows])
        expected = np.where(driver_rows[:, None] >= 0, forecasts, expected)
    future = values[series[:, None], windows.origin[:, None] + np.arange(1, paths.shape[1] + 1)]
    return np.nan_to_num(future - expected)
