"""Fitted models with their backtest, saved so that they can forecast from newer data."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from commodax.benchmark.config.model_factory import Model
from commodax.benchmark.data import Dataset, build_data_config, calendar
from commodax.benchmark.data.config import apply_covariate_default, parse_lags, to_list
from commodax.benchmark.data.reading.names import format_names
from commodax.benchmark.errors import prefix_errors
from commodax.benchmark.evaluation.folds import find_last_rows
from commodax.benchmark.forecasting import archive
from commodax.benchmark.forecasting.backtests import (
    BacktestResults,
    ModelBacktest,
    check_prediction,
    predict_rows,
)
from commodax.benchmark.forecasting.request import ForecastRequest
from commodax.benchmark.forecasting.saved_checks import (
    MODEL_NAME,
    check_identity,
    check_plain_overrides,
    describe_identity,
    has_unverifiable_source,
)
from commodax.models.forecast import Forecast, combine_forecasts
from commodax.models.history import History, Windows
from commodax.optimizers.errors import ConfigError, DataError, StoreError

PRICE_TOLERANCE = 0.05  # the relative amount by which a past price may have been revised
FORECAST_TOLERANCE = 1e-4  # relative: float32 rounding differs between library versions

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SavedModels:
    """All that a file holds."""

    horizon: int
    per: str | None
    fiscal_start: int
    overrides: list[str]
    until: str  # the last date of the data
    labels: dict[str, Any]  # what the data must share with that of the fit
    choices: dict[str, str]  # each series' model
    models: dict[str, dict[str, Any]]  # by name: its identity, state, paths and any distribution
    series: np.ndarray  # (N,), of the backtest's rows
    periods: np.ndarray  # (N,), of their origins
    prices: np.ndarray  # (N,), at their origins
    covariate_flags: dict[str, Any] = field(default_factory=dict)  # `covariates` and `lag`
    cleaned: bool = False  # whether the prices went through `cleaning.clean_prices`

    @classmethod
    def from_backtest(
        cls,
        dataset: Dataset,
        request: ForecastRequest,
        overrides: Sequence[str],
        results: BacktestResults,
        choices: Mapping[str, str],
        config: Mapping[str, Any],
    ) -> "SavedModels":
        windows = results.windows
        return cls(
            horizon=int(request.horizon),
            per=request.per,
            fiscal_start=request.fiscal_start,
            overrides=list(overrides),
            until=str(dataset.history.dates[-1]),
            labels=_get_labels(dataset),
            choices=dict(choices),
            models={name: _serialize_backtest(each) for name, each in results.by_name.items()},
            series=windows.series,
            periods=calendar.get_period_indices(windows.dates, dataset.frequency),
            prices=windows.prices(1)[:, 0],
            covariate_flags=_select_covariate_flags(apply_covariate_default(config)),
            cleaned=True,
        )

    @classmethod
    def read(cls, path: Path) -> "SavedModels":
        """Unknown fields are ignored, and a missing optional field takes its default."""
        content = archive.read_archive(path)
        try:
            saved = cls(
                horizon=content["horizon"],
                per=content.get("per"),
                fiscal_start=content.get("fiscal_start", 1),
                overrides=content.get("overrides", []),
                until=content["until"],
                labels=content["labels"],
                choices=content["choices"],
                models=content["models"],
                series=content["series"],
                periods=content["periods"],
                prices=content["prices"],
                covariate_flags=_select_covariate_flags(content.get("covariate_flags", {})),
                cleaned=content.get("cleaned", False),
            )
            if not all(MODEL_NAME.fullmatch(name) for name in saved.models):
                raise ValueError("a model's name is a path")
            check_plain_overrides(saved.overrides)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise StoreError(f"{path} is damaged, or is not a saved commodax model") from error
        return saved

    def write(self, path: Path) -> None:
        """These strings are the stored format, and stay when attributes are renamed."""
        content = {
            "horizon": self.horizon,
            "per": self.per,
            "fiscal_start": self.fiscal_start,
            "overrides": self.overrides,
            "until": self.until,
            "labels": self.labels,
            "choices": self.choices,
            "models": self.models,
            "series": self.series,
            "periods": self.periods,
            "prices": self.prices,
            "covariate_flags": self.covariate_flags,
            "cleaned": self.cleaned,
        }
        archive.write_archive(content, path)

    def restore_covariate_flags(self, config: Mapping[str, Any]) -> dict[str, Any]:
        """`config` with the saved covariates and lags wherever it does not state its own."""
        stated = {key: config.get(key) for key in self.covariate_flags}
        return {**config, **build_data_config(self.covariate_flags, **stated)}

    def resume(
        self, dataset: Dataset, models: Mapping[str, Model], step_count: int
    ) -> BacktestResults:
        """The saved backtest where `dataset` has its dates, continued without a refit."""
        self._check_compatibility(dataset, models, step_count)
        history, series_count = dataset.history, len(dataset.series)
        periods = calendar.get_period_indices(history.dates, dataset.frequency)
        if periods[-1] < self.periods[-1]:
            raise DataError(
                f"the data ends on {history.dates[-1]}, before the data that the model was fitted "
                "on: its forecast would have seen the future"
            )
        windows = history.windows(periods >= self.periods[0])
        keys = periods[windows.origin] * series_count + windows.series
        saved_keys = self.periods * series_count + self.series
        indices = np.searchsorted(saved_keys, keys).clip(max=len(saved_keys) - 1)
        is_saved = saved_keys[indices] == keys
        is_close = np.isclose(windows.prices(1)[:, 0], self.prices[indices], PRICE_TOLERANCE, 0)
        is_reused = is_saved & is_close
        if is_reused.sum() < is_saved.sum() / 2:
            raise DataError(
                "these prices differ from those that the model was fitted on, on the same dates: "
                "is it another column, unit or currency?"
            )
        # A row that was not in the backtest has only the final fit, which must not be scored on
        # prices that it saw. That leaves later origins, and each series' last.
        is_last = np.isin(np.arange(len(windows)), find_last_rows(windows))
        is_new = (periods[windows.origin] > self.periods[-1]) | (is_last & ~is_reused)
        is_kept, backtests = is_reused | is_new, {}
        for name, saved in self.models.items():
            model, state = models[name], saved["state"]
            if has_unverifiable_source(model, saved["identity"]):
                self._check_final_forecasts(
                    name, model, history, windows[is_saved], indices[is_saved]
                )
            prediction = Forecast(saved["paths"], saved.get("quantiles", {}), saved.get("samples"))
            prediction = prediction.map_arrays(itemgetter(np.s_[..., indices[is_kept], :]))
            if is_new.any():
                with prefix_errors(name):
                    update = predict_rows(model, state, windows[is_new], saved["paths"].shape[1])
                    check_prediction(update, history)
                    prediction = _replace_rows(prediction, is_new[is_kept], update)
            backtests[name] = ModelBacktest(prediction, model, state)
        return BacktestResults(history, windows[is_kept], backtests)

    def _check_compatibility(
        self, dataset: Dataset, models: Mapping[str, Model], step_count: int
    ) -> None:
        for label, actual in _get_labels(dataset).items():
            if actual != (expected := self.labels.get(label, [])):
                raise DataError(
                    f"the model was fitted on other {label}: {_describe_mismatch(expected, actual)}"
                    ". Give the data flags that it was saved with, or fit it again"
                )
        for name, saved in self.models.items():
            check_identity(name, models[name], saved["identity"])
            if step_count > saved["paths"].shape[1]:
                raise ConfigError(
                    f"the model was fitted for {saved['paths'].shape[1]} steps, and this takes "
                    f"{step_count}: shorten --horizon, or fit it again"
                )

    def _check_final_forecasts(
        self, name: str, model: Model, history: History, windows: Windows, indices: np.ndarray
    ) -> None:
        """Detect edited code by behaviour: the state must reproduce its own saved forecasts.

        `windows` holds the backtest's rows that the data has, and `indices` their saved indices.
        """
        final_indices = [np.flatnonzero(self.series == s)[-1] for s in np.unique(self.series)]
        is_final, saved = np.isin(indices, final_indices), self.models[name]
        expected = saved["paths"][indices[is_final]]
        if not is_final.any():
            return
        actual = predict_rows(model, saved["state"], windows[is_final], expected.shape[1]).point
        if np.allclose(actual, expected, 0, FORECAST_TOLERANCE * np.abs(self.prices).max()):
            return
        # The file cannot show that covariates are unchanged, unless they have no effect.
        final_mask = np.zeros(history.prices.shape, bool)
        final_mask[windows.series[is_final], windows.origin[is_final]] = True
        perturbed = replace(history, covariates=2 * history.covariates + 1).windows(final_mask)
        ignores_covariates = np.array_equal(
            actual, predict_rows(model, saved["state"], perturbed, expected.shape[1]).point
        )
        if ignores_covariates and np.array_equal(windows.prices(1)[:, 0], self.prices):
            raise StoreError(
                f"{name}'s code has changed since it was saved (it no longer reproduces its saved "
                "forecast): fit it again"
            )
        log.warning(
            "%s does not reproduce its saved forecast: either its code was edited, or the data up "
            "to %s has changed",
            *(name, self.until),
        )


def _select_covariate_flags(config: Mapping[str, Any]) -> dict[str, Any]:
    """Only column names and delays, so that a saved model cannot name a file or a URL."""
    flags: dict[str, Any] = {}
    if config.get("covariates") is not None:
        flags["covariates"] = [str(name) for name in to_list(config["covariates"])]
    if config.get("lag") is not None:
        flags["lag"] = parse_lags(config["lag"])
    return flags


def _get_labels(dataset: Dataset) -> dict[str, list[str]]:
    curve = dataset.history.curve
    contract_count = 0 if curve is None else curve.shape[2]
    return {
        "dates": [dataset.frequency],
        "series": [str(name) for name in dataset.series],
        "covariates": [str(name) for name in dataset.history.covariate_names],
        "static attributes": [str(name) for name in dataset.static_names],
        "--curve columns": [f"contract {index + 1}" for index in range(contract_count)],
    }


def _describe_mismatch(saved: list[str], actual: list[str]) -> str:
    missing = [name for name in saved if name not in actual]
    added = [name for name in actual if name not in saved]
    if missing and added:
        return f"{format_names(missing, 5)}, where this data has {format_names(added, 5)}"
    if missing or added:
        return f"this data {'lacks' if missing else 'adds'} {format_names(missing or added, 5)}"
    return f"they came in the order {format_names(saved, 5)}"


def _serialize_backtest(backtest: ModelBacktest) -> dict[str, Any]:
    assert backtest.model is not None
    prediction = backtest.prediction
    content = {
        "identity": describe_identity(backtest.model),
        "state": backtest.state,
        "paths": prediction.point,
    }
    if prediction.has_distribution:
        quantiles = {float(level): values for level, values in prediction.quantiles.items()}
        content |= {"quantiles": quantiles, "samples": prediction.samples}
    return content


def _replace_rows(prediction: Forecast, is_replaced: np.ndarray, update: Forecast) -> Forecast:
    """Overwrites `prediction`. If it was saved without a distribution, `update`'s is dropped."""

    def assign(arrays: list[np.ndarray]) -> np.ndarray:
        arrays[0][..., is_replaced, :] = arrays[1]
        return arrays[0]

    update = update if prediction.has_distribution else Forecast(update.point)
    return combine_forecasts([prediction, update], assign)
