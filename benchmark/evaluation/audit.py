"""The audit: perturb the data after an origin, and test whether any earlier output changes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from commodax.benchmark.data.dataset import Dataset
from commodax.benchmark.errors import describe_error
from commodax.benchmark.evaluation.backtest import Backtest, compute_deciles, run_backtest
from commodax.models.forecaster import Forecaster
from commodax.models.history import Windows
from commodax.optimizers.errors import ConfigError

CUT_SHARES = (0, 0.5, 0.9)  # of the test origins; the data after each of these is perturbed
PASSES, LOOKS_AHEAD, FAILED = "passes", "looks ahead", "failed"


class AuditResult(NamedTuple):
    result: str  # PASSES, LOOKS_AHEAD or FAILED
    detail: str


class Outputs(NamedTuple):
    """What a procedure issued at each origin."""

    windows: Windows
    values: Mapping[str, np.ndarray]  # each (N, ...), by the plural noun that a message uses


# Takes a dataset and the index of the last origin whose outputs are needed.
Procedure = Callable[[Dataset, int], Outputs]


def run_audit(find: Callable[[], str | None]) -> AuditResult:
    """The result of a leak search. An exception is a result too, so that other audits go on."""
    try:
        leak = find()
    except (Exception, SystemExit) as error:
        return AuditResult(FAILED, describe_error(error))
    if leak:
        return AuditResult(LOOKS_AHEAD, leak)
    return AuditResult(PASSES, "no forecast moved when later data was altered")


def find_leak(forecaster: Forecaster, backtest: Backtest, seed: int = 0) -> str | None:
    """Describe a forecast or quantile of `run` that depends on later data, or return None."""

    def compute_outputs(dataset: Dataset, last_origin: int) -> Outputs:
        folds = replace(backtest, dataset=dataset)
        prediction = run_backtest(forecaster, folds, (seed,), last_origin=last_origin).prediction
        if dataset is backtest.dataset and not np.isfinite(prediction.point).any():
            raise ConfigError("it made no finite forecast")
        deciles = compute_deciles(prediction, folds)[:, 0]
        values = {"forecasts": prediction.point[0], "quantiles": np.moveaxis(deciles, 0, -1)}
        if prediction.samples is not None:
            values["sampled values"] = np.moveaxis(prediction.samples[:, 0], 0, -1)
        return Outputs(folds.windows, values)

    return find_changed_outputs(compute_outputs, backtest.dataset, backtest.windows.origin)


def find_changed_outputs(procedure: Procedure, dataset: Dataset, origins: np.ndarray) -> str | None:
    """Describe an output, at one of `origins`, that changes with later data, or return None.

    Outputs are compared exactly. Raises ConfigError if they differ on identical data.
    """
    cuts = list_cut_origins(origins)
    original = procedure(dataset, cuts[-1])
    for trial, cut in enumerate(cuts):
        perturbed = procedure(perturb_future(dataset, cut, trial), cut)
        if change := _describe_change(original, perturbed, cut):
            if _describe_change(original, procedure(dataset, cut), cut):
                raise ConfigError("one seed gave two results on the same data: seed its randomness")
            return f"altering the data after {dataset.history.dates[cut]} {change} made by then"
    return None


def list_cut_origins(origins: np.ndarray) -> np.ndarray:
    """The few of `origins`, ascending, after which the data is perturbed."""
    origins = np.unique(origins)
    return np.unique([origins[int(share * (len(origins) - 1))] for share in CUT_SHARES])


def perturb_future(dataset: Dataset, last_index: int, trial: int = 0) -> Dataset:
    """`dataset` with each value after `last_index` multiplied by a large random factor.

    The values leave their range on both sides, which changes any scaler. Half of the covariates,
    the other half in the next `trial`, get the prices' factors, which changes any selection.
    """
    history = dataset.history
    generator = np.random.default_rng(trial)
    date_count, column_count = len(history) - last_index - 1, history.covariates.shape[2]
    log_factors = 1.5 * generator.standard_normal((date_count, 1 + column_count))
    log_factors += 2 * np.cos(np.arange(date_count)[:, None] / (4 + np.arange(1 + column_count)))
    price_factors, independent_factors = np.split(np.exp(log_factors), [1], axis=1)
    follows_price = (np.arange(column_count) + trial) % 2 == 0
    covariate_factors = np.where(follows_price, price_factors, independent_factors)

    def multiply_future(values: np.ndarray, factors: np.ndarray) -> np.ndarray:
        past, future = np.split(values, [last_index + 1], axis=1)
        return np.concatenate([past, np.where(future == 0, 1, future) * factors], axis=1)

    history = replace(
        history,
        prices=multiply_future(history.prices, price_factors[:, 0]),
        closes=multiply_future(history.closes, price_factors[:, 0]),
        covariates=multiply_future(history.covariates, covariate_factors),
        curve=None if history.curve is None else multiply_future(history.curve, price_factors),
    )
    same_period = multiply_future(dataset.same_period, covariate_factors)
    return replace(dataset, history=history, same_period=same_period)


def _describe_change(original: Outputs, other: Outputs, last_origin: int) -> str | None:
    """The first kind of output that differs at origins up to `last_origin`."""
    masks = [each.windows.origin <= last_origin for each in (original, other)]
    rows, other_rows = original.windows[masks[0]], other.windows[masks[1]]
    if not np.array_equal([rows.series, rows.origin], [other_rows.series, other_rows.origin]):
        return "changed the origins of the forecasts"
    for name, values in original.values.items():
        expected, actual = values[masks[0]], other.values[name][masks[1]]
        is_equal = np.isclose(actual, expected, rtol=0, atol=0, equal_nan=True)
        if count := np.count_nonzero(~is_equal):
            return f"moved {count} of the {expected.size} {name}"
    return None
