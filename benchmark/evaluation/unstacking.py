"""Splits the result of a batch of seeds into what the store keeps for each seed."""

from collections.abc import Iterator
from itertools import batched
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from commodax.benchmark.evaluation.backtest import (
    Backtest,
    BacktestResult,
    compute_deciles,
    predict_windows,
)
from commodax.benchmark.evaluation.divergence import describe_divergence
from commodax.benchmark.store import QUANTILE_COLUMNS, RunBatch
from commodax.models.forecast import Forecast
from commodax.models.forecaster import Fit, Forecaster

MAX_FITTED_ROWS = 360
PLOT_DIGITS = 7
MAX_CHUNK_VALUES = 2**17  # point forecasts calibrated at a time, which bounds the memory


def unstack_seeds(
    forecaster: Forecaster, backtest: Backtest, seeds: tuple[int, ...], result: BacktestResult
) -> Iterator[tuple[list[dict[str, Any]], RunBatch]]:
    """For consecutive chunks of `seeds`: each seed's `Record` fields, and the files' contents."""
    fit, targets = result.first_fit, _build_target_columns(backtest)
    fitted_labels, fitted = _predict_in_sample(forecaster, backtest, seeds, fit)
    for indices in batched(range(len(seeds)), max(MAX_CHUNK_VALUES // backtest.actual.size, 1)):
        chunk = slice(indices[0], indices[-1] + 1)
        prediction = result.prediction.map_arrays(itemgetter(np.s_[..., chunk, :, :]))
        columns, errors = _build_forecast_columns(prediction, backtest)
        record_fields = [
            {"seed": seeds[index]} | ({"error": error} if error else _get_fit_fields(fit, index))
            for index, error in zip(indices, errors, strict=True)
        ]
        curves = [_get_curves(fit, index) for index in indices]
        in_sample = [fitted_labels | {"forecast": row} for row in fitted[chunk].tolist()]
        yield record_fields, RunBatch(targets, columns, curves, in_sample)


def _build_forecast_columns(
    prediction: Forecast, backtest: Backtest
) -> tuple[dict[str, np.ndarray], list[str | None]]:
    """The point forecasts and deciles (seeds, targets) by column, and each seed's error or None."""
    is_scored = ~np.isnan(backtest.actual)

    def select_targets(array: np.ndarray) -> np.ndarray:
        flat = array.reshape(*array.shape[:-2], -1)
        return flat if is_scored.all() else flat[..., is_scored.ravel()]

    points = select_targets(prediction.point)
    errors = [describe_divergence(point, backtest.history) for point in points]
    if any(errors) and not prediction.has_distribution:  # Calibration warns of non-finite values.
        is_valid = np.array([error is None for error in errors])[:, None, None]
        prediction = Forecast(np.where(is_valid, prediction.point, backtest.windows.prices(1)))
    deciles = select_targets(compute_deciles(prediction, backtest))
    for index in np.flatnonzero(~np.isfinite(deciles).all(axis=(0, 2))):
        errors[index] = errors[index] or "its quantiles are not finite: training diverged"
    return {"forecast": points, **dict(zip(QUANTILE_COLUMNS, deciles, strict=True))}, errors


def _build_target_columns(backtest: Backtest) -> dict[str, pa.Array]:
    """The columns that all seeds share, with a row for each target that exists."""
    windows, dates = backtest.windows, backtest.history.dates.astype("datetime64[ms]")
    row, step = np.nonzero(~np.isnan(backtest.actual))
    return {
        "series": pa.array(backtest.dataset.series).take(windows.series[row]),
        "origin": pa.array(dates[windows.origin[row]]),
        "step": pa.array(step + 1, pa.int32()),
        "date": pa.array(dates[windows.origin[row] + step + 1]),
        "actual": pa.array(backtest.actual[row, step]),
    }


def _predict_in_sample(
    forecaster: Forecaster, backtest: Backtest, seeds: tuple[int, ...], fit: Fit
) -> tuple[dict[str, list[Any]], np.ndarray]:
    """The labels of the last training targets, and each seed's forecasts (seeds, rows) of them."""
    history, horizon = next(backtest.generate_folds()).history, backtest.horizon
    rows = history.windows()
    rows = rows[~np.isnan(history.future(rows, horizon)[:, -1])]
    rows = rows[len(rows) // 3 if forecaster.decomposes else 0 :][-MAX_FITTED_ROWS:]
    # A pretrained model is not fitted to these rows, and each one is expensive.
    if not forecaster.batched or forecaster.release_date or len(rows) == 0:
        return {"series": [], "date": []}, np.empty((len(seeds), 0))
    forecasts = predict_windows(forecaster, fit.state, rows, backtest.create_task(seeds)).point
    series = [backtest.dataset.series[index] for index in rows.series]
    dates = history.dates[rows.origin + horizon].astype(str).tolist()
    return {"series": series, "date": dates}, _round_for_plot(forecasts[..., -1])


def _get_fit_fields(fit: Fit, seed_index: int) -> dict[str, Any]:
    losses = fit.validation_loss
    return {
        "parameters": None if fit.parameters is None else int(fit.parameters),
        "validation_loss": None if losses is None else float(losses[seed_index]),
    }


def _get_curves(fit: Fit, seed_index: int) -> dict[str, list[float]]:
    curves = fit.curves[seed_index] if fit.curves else {}
    return {name: _round_for_plot(curve).tolist() for name, curve in curves.items()}


def _round_for_plot(values: np.ndarray) -> np.ndarray:
    """Round to `PLOT_DIGITS` significant digits, which keeps a record's JSON short."""
    values = np.asarray(values, np.float64)
    with np.errstate(all="ignore"):
        scale = 10.0 ** (PLOT_DIGITS - 1 - np.floor(np.log10(np.abs(values))))
        rounded = np.rint(values * scale) / scale
    return np.where(np.isfinite(rounded), rounded, values)
