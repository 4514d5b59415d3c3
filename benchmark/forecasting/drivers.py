"""The split of each forecast into contributions that sum to it."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from commodax.benchmark.data import Dataset, get_future_dates
from commodax.benchmark.evaluation.folds import find_last_rows
from commodax.benchmark.forecasting.backtests import BacktestResults, predict_rows
from commodax.benchmark.forecasting.result import Driver, SeriesForecast
from commodax.benchmark.scoring.benchmarks import (
    FUTURES,
    LAST_CLOSE,
    NAIVE_MODELS,
    NO_CHANGE,
    can_read_covariates,
)
from commodax.models.history import History, Windows
from commodax.optimizers.errors import ConfigError

# How a contribution was obtained: by arithmetic, from `Forecaster.explain`, or by neutralizing
# one input at a time.
EXACT, MODEL, OCCLUSION = "exact", "model", "occlusion"
LATEST_PRICE, PRICE_HISTORY, FUTURES_CURVE = "latest price", "price history", "futures curve"
OBSERVED_PRICES, FLOOR, REMAINDER = "prices already observed", "floor above zero", "remainder"
SINGLE_DRIVERS = {LAST_CLOSE: "last close", FUTURES: FUTURES_CURVE, "drift": "long-run trend"}
ROUNDING_TOLERANCE = 1e-10  # relative to the forecast; a smaller remainder is not listed

log = logging.getLogger(__name__)


def add_drivers(
    dataset: Dataset, results: BacktestResults, forecasts: Sequence[SeriesForecast]
) -> list[SeriesForecast]:
    """`forecasts` with their `drivers`. `results` holds the fitted states that made them."""
    last_rows = np.sort(find_last_rows(results.windows))
    windows = results.windows[last_rows]
    row_by_series = {dataset.series[index]: row for row, index in enumerate(windows.series)}
    by_model = {
        name: _explain_model(name, results, last_rows) for name in {f.model for f in forecasts}
    }
    dates = dataset.history.dates
    dates = np.append(dates, get_future_dates(dataset, results.step_count))
    explained = []
    for forecast in forecasts:
        row = row_by_series[forecast.series]
        # In a panel with several trading calendars, a series skips some steps of the paths.
        steps = np.searchsorted(dates, forecast.schedule.step_dates) - windows.origin[row]
        steps = steps.clip(1, results.step_count) - 1
        paths = [
            driver._replace(contribution=driver.contribution[row, steps])
            for driver in by_model[forecast.model]
        ]
        explained.append(replace(forecast, drivers=_average_over_figures(paths, forecast)))
    return explained


def _average_over_figures(paths: list[Driver], forecast: SeriesForecast) -> tuple[Driver, ...]:
    """From contributions by step to those by figure, with the terms that the model lacks."""
    schedule, observed_count = forecast.schedule, forecast.observed_count
    weights = schedule.weights.copy()
    observed_share = observed_count / (observed_count + np.count_nonzero(weights[0]))
    weights[0] *= 1 - observed_share
    drivers = [driver._replace(contribution=weights @ driver.contribution) for driver in paths]
    if observed_count:
        gap = forecast.prices.iloc[-observed_count:].mean() - forecast.latest_price
        contribution = np.eye(1, len(weights))[0] * observed_share * gap
        drivers.append(Driver(OBSERVED_PRICES, EXACT, contribution))
    remainder = forecast.forecast - forecast.latest_price - sum(d.contribution for d in drivers)
    if np.abs(remainder).max() > ROUNDING_TOLERANCE * np.abs(forecast.forecast).max():
        drivers.append(Driver(FLOOR if forecast.is_floored else REMAINDER, EXACT, remainder))
    return tuple(driver for driver in drivers if driver.is_covariate or driver.contribution.any())


def _explain_model(name: str, results: BacktestResults, rows: np.ndarray) -> list[Driver]:
    """Contributions (rows, steps) to the change from the origin."""
    backtest, windows = results.by_name[name], results.windows[rows]
    model, change = backtest.model, backtest.paths[rows] - windows.prices(1)
    if model is None or name == NO_CHANGE:
        return []
    if (terms := model.forecaster.explain(backtest.state, windows, results.step_count)) is not None:
        for driver_name, values in terms.items():
            if np.shape(values) != change.shape or not np.isfinite(values).all():
                raise ConfigError(
                    f"{name}: explain must return finite arrays of shape (rows, horizon) = "
                    f"{change.shape}, and {driver_name!r} has shape {np.shape(values)}"
                )
        covariates = results.history.covariate_names
        return [Driver(key, MODEL, np.asarray(x), key in covariates) for key, x in terms.items()]
    if name in NAIVE_MODELS or not can_read_covariates(model.settings):
        return [Driver(SINGLE_DRIVERS.get(name, PRICE_HISTORY), EXACT, change)]
    try:
        return _explain_by_occlusion(name, results, rows)
    except (ValueError, ArithmeticError) as error:
        log.warning("%s's forecast is not split: with a constant input, %s", name, error)
        return []


def _explain_by_occlusion(name: str, results: BacktestResults, rows: np.ndarray) -> list[Driver]:
    """An input contributes what the forecast loses when that input alone is neutral.

    The price's own history contributes the change with all other inputs neutral. This is exact for
    an additive model. For any other, the interactions are left to the remainder.
    """
    backtest, history, windows = results.by_name[name], results.history, results.windows[rows]
    assert backtest.model is not None
    model, paths = backtest.model, backtest.paths[rows]

    def predict_without(columns: Sequence[int], curve: bool) -> np.ndarray:
        neutral = Windows(_neutralize(history, columns, curve), windows.series, windows.origin)
        point = predict_rows(model, backtest.state, neutral, results.step_count).point
        if not np.isfinite(point).all():
            raise FloatingPointError("its forecasts are not finite")
        return point

    selected = model.forecaster.get_selected_covariates(backtest.state)
    columns = list(range(history.covariates.shape[2]) if selected is None else selected)
    if not columns and history.curve is None:
        return [Driver(PRICE_HISTORY, EXACT, paths - windows.prices(1))]
    baseline = predict_without([], curve=False)  # `paths` may be from before a data revision.
    drivers = [
        Driver(history.covariate_names[c], OCCLUSION, baseline - predict_without([c], False), True)
        for c in columns
    ]
    if history.curve is not None:
        drivers.append(Driver(FUTURES_CURVE, OCCLUSION, baseline - predict_without([], True)))
    if selected is None:  # Only an effect shows that the model reads an input.
        drivers = [driver for driver in drivers if driver.contribution.any()]
    own_change = predict_without(columns, curve=True) - windows.prices(1)
    return [Driver(PRICE_HISTORY, OCCLUSION, own_change), *drivers]


def _neutralize(history: History, columns: Sequence[int], curve: bool) -> History:
    """Covariates `columns` constant at their means, and if `curve`, a curve flat at the price."""
    covariates = history.covariates.copy()
    values = covariates[..., list(columns)]
    counts = np.maximum(np.isfinite(values).sum(axis=1, keepdims=True), 1)
    means = np.nansum(values, axis=1, keepdims=True) / counts
    covariates[..., list(columns)] = np.where(np.isnan(values), np.nan, means)
    if curve and history.curve is not None:
        flat_curve = np.broadcast_to(history.filled[..., None], history.curve.shape)
        history = replace(history, curve=flat_curve)
    return replace(history, covariates=covariates)
