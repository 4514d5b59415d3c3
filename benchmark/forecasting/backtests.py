"""The candidate models' rolling-origin backtests, whose last rows are the requested forecasts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any

import numpy as np

from commodax.benchmark.config import model_factory
from commodax.benchmark.config.model_factory import Model
from commodax.benchmark.errors import prefix_errors
from commodax.benchmark.evaluation.backtest import predict_windows, run_backtest
from commodax.benchmark.evaluation.divergence import describe_divergence
from commodax.benchmark.evaluation.folds import RollingOrigins
from commodax.benchmark.scoring.benchmarks import FUTURES, LAST_CLOSE, NAIVE_MODELS, NO_CHANGE
from commodax.models.forecaster import Forecast, Task
from commodax.models.history import History, Windows
from commodax.models.support import apply_soft_floor, get_soft_floor
from commodax.optimizers.errors import ConfigError

DEFAULT_MODEL = "auto"
BASELINE_MODELS = ("drift", "arima", "ets", "theta")
MAX_TEST_DATES, MAX_TEST_ROWS = 1250, 60_000
MAX_FITS = 10  # in one backtest
# The limit on series times fits, by model. A slower model gets DEFAULT_MAX_SERIES_FITS.
MAX_SERIES_FITS = {DEFAULT_MODEL: 1500, **dict.fromkeys(BASELINE_MODELS, 150)}
DEFAULT_MAX_SERIES_FITS = 3


@dataclass(frozen=True)
class ModelBacktest:
    """One model's forecasts from the rows of a backtest, and its fit on all the data."""

    prediction: Forecast  # (N, steps). A series' last row is the requested forecast.
    model: Model | None = None  # None for paths that are derived from other forecasts
    state: Any = None

    @property
    def paths(self) -> np.ndarray:
        """(N, steps): the point forecasts."""
        return self.prediction.point


@dataclass(frozen=True)
class BacktestResults:
    """Several models' forecasts from the same rows, which run to each series' last price."""

    history: History
    windows: Windows
    by_name: Mapping[str, ModelBacktest]  # includes NO_CHANGE

    @property
    def step_count(self) -> int:
        return self.by_name[NO_CHANGE].paths.shape[1]


def list_default_models(history: History) -> list[str]:
    """The candidates when no model is named."""
    return [DEFAULT_MODEL, *_get_naive_models(history), *BASELINE_MODELS]


def find_first_test_index(prices: np.ndarray) -> int:
    """The index of the first date that the backtest forecasts, for `prices` (S, T)."""
    observed = np.flatnonzero(np.isfinite(prices).any(axis=0))
    test_count = min(len(observed) // 2, MAX_TEST_DATES, max(MAX_TEST_ROWS // len(prices), 24))
    return int(observed[-test_count]) if len(observed) else 0


def backtest_models(
    history: History, models: Mapping[str, Model], step_count: int
) -> BacktestResults:
    """Backtest each model on the later half of the dates, with refits, and fit it on all dates."""
    first_test_index = find_first_test_index(history.prices)
    folds, backtests = RollingOrigins(history, first_test_index, step_count), {}
    for name, model in models.items():
        fit_count = MAX_SERIES_FITS.get(name, DEFAULT_MAX_SERIES_FITS) // len(history.prices)
        model_folds = replace(folds, fit_count=min(max(fit_count, 1), MAX_FITS))
        with prefix_errors(f"{name}, backtested from {history.dates[first_test_index]}"):
            result = run_backtest(model.forecaster, model_folds)
            prediction = _select_first_seed(result.prediction)
            check_prediction(prediction, history)
        backtests[name] = ModelBacktest(prediction, model, result.last_fit.state)
    return BacktestResults(history, folds.windows, backtests)


def finalize_paths(results: BacktestResults) -> BacktestResults:
    """Apply the soft floor to each model's paths, and add the naive models that are missing."""
    windows, backtests = results.windows, dict(results.by_name)
    floor = get_soft_floor(windows, results.history)
    for name in backtests.keys() - NAIVE_MODELS:
        floored = backtests[name].prediction.map_arrays(lambda x: apply_soft_floor(x, floor))
        backtests[name] = replace(backtests[name], prediction=floored)
    for name, model in _get_naive_models(results.history).items():
        if name not in backtests:
            prediction = predict_rows(model, None, windows, results.step_count)
            backtests[name] = ModelBacktest(prediction, model)
    return replace(results, by_name=backtests)


def predict_rows(model: Model, state: Any, windows: Windows, step_count: int) -> Forecast:
    """(N, step_count), for one or more rows in any order."""
    order = np.argsort(windows.origin, kind="stable")
    prediction = predict_windows(model.forecaster, state, windows[order], Task(step_count))
    return _select_first_seed(prediction).map_arrays(itemgetter(np.s_[..., np.argsort(order), :]))


def check_prediction(prediction: Forecast, history: History) -> None:
    """Raise ConfigError if the model that made `prediction` diverged."""
    if divergence := describe_divergence(prediction.point, history):
        raise ConfigError(divergence)
    if prediction.has_distribution and not np.isfinite(prediction.compute_quantiles()).all():
        raise ConfigError("its quantiles are not finite: training diverged")


def _select_first_seed(prediction: Forecast) -> Forecast:
    return prediction.map_arrays(itemgetter(np.s_[..., 0, :, :]))


def _get_naive_models(history: History) -> dict[str, Model]:
    """Those besides no-change that `history` has the data for."""
    models = {LAST_CLOSE: model_factory.LAST_CLOSE} if history.has_closes else {}
    return models if history.curve is None else models | {FUTURES: model_factory.FUTURES}
