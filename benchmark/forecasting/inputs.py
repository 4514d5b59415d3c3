"""The data that a forecast is made from: real prices, and covariates that are up to date."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from commodax.benchmark.data import Dataset, build_data_config, calendar, load_dataset
from commodax.benchmark.data.config import apply_covariate_default, to_list
from commodax.benchmark.data.leakage import describe_likely_leaks, find_likely_leaks
from commodax.benchmark.data.reading.names import format_names
from commodax.benchmark.forecasting.cleaning import clean_prices
from commodax.benchmark.forecasting.saved import SavedModels
from commodax.models.auto.signals import CURRENCIES
from commodax.models.history import History
from commodax.optimizers.errors import DataError

RECENT_DATE_COUNT = 250
CURRENCY_MODELS = ("auto", "ensemble")  # they get the currencies without asking for them
MAX_AGE_QUANTILE = 0.95  # of a covariate's recent ages; above it, the covariate is late


def allows_currencies(flags: Mapping[str, Any]) -> bool:
    """False under `--covariates none`, which also excludes the default model's currencies."""
    return to_list(flags.get("covariates")) != ["none"]


def load_inputs(
    config: Mapping[str, Any], add_currencies: bool, saved: SavedModels | None
) -> Dataset:
    """A `saved` model keeps its covariates, whether late or not, and its unit."""
    if saved is None:
        dataset = _clean_dataset(
            _load_with_currencies(apply_covariate_default(config), add_currencies)
        )
    else:
        dataset = _load_with_currencies(saved.restore_covariate_flags(config), add_currencies)
        dataset = _clean_dataset(dataset, np.datetime64(saved.until)) if saved.cleaned else dataset
    history = dataset.history
    if (
        calendar.is_future_period(history.dates[-1:], dataset.frequency)[0]
        and "until" not in config
    ):
        raise DataError(
            f"{dataset.name} has prices up to {history.dates[-1]}, which is in the future. If the "
            "last rows are forecasts, leave them out with --until or --where; if they are meant, "
            "give that date as --until"
        )
    names = np.array(history.covariate_names, object)
    late, empty = _find_late_covariates(history), np.isnan(history.covariates).all(axis=(0, 1))
    is_kept = ~late if saved is None else np.isin(names, saved.labels["covariates"])
    reported_names = list(names[late & ~empty & (saved is None or is_kept)])
    history = replace(
        history,
        covariates=history.covariates[..., is_kept],
        covariate_names=tuple(names[is_kept]),
        covariate_categories=tuple(np.array(history.covariate_categories, object)[is_kept]),
    )
    notes = (*dataset.notes, *_describe_late_covariates(reported_names, is_dropped=saved is None))
    return replace(
        dataset,
        history=history,
        same_period=dataset.same_period[..., is_kept],
        notes=notes,
        likely_leaks=tuple(name for name in dataset.likely_leaks if name in names[is_kept]),
    )


def _clean_dataset(dataset: Dataset, breaks_until: np.datetime64 | None = None) -> Dataset:
    """Clean the prices, and search again for the leaks that a large outlier can mask."""
    cleaned = clean_prices(dataset, breaks_until)
    if cleaned is dataset or dataset.likely_leaks:
        return cleaned
    likely_leaks = find_likely_leaks(cleaned.history)
    notes = (*describe_likely_leaks(likely_leaks), *cleaned.notes)
    return replace(cleaned, likely_leaks=likely_leaks, notes=notes)


def _load_with_currencies(config: Mapping[str, Any], add_currencies: bool) -> Dataset:
    """With the currencies too, if they can stand in for closes that the prices lack."""
    dataset = load_dataset(config)
    history = dataset.history
    may_be_averages = dataset.frequency != "daily" and np.isnan(history.closes).all()
    lacks_currencies = CURRENCIES not in history.covariate_names
    if add_currencies and may_be_averages and lacks_currencies and not dataset.synthetic:
        return load_dataset(build_data_config(config, with_=CURRENCIES))
    return dataset


def _find_late_covariates(history: History) -> np.ndarray:
    """(C,): missing at the last date, or unchanged for longer than usual.

    A backtest on fresh values would give too narrow an interval for stale ones.
    """
    values = history.covariates[:, -RECENT_DATE_COUNT:]
    if len(values) > 1:
        values = values[~np.isnan(history.prices[:, -1])]
    indices = np.arange(values.shape[1])[:, None]
    is_updated = ~np.isnan(values) & (np.diff(values, axis=1, prepend=np.nan) != 0)
    latest = np.maximum.accumulate(np.where(is_updated, indices, 0), axis=1)
    age = indices - latest
    # The ages before the last change are the usual ones.
    is_younger = (age < age[:, -1:]) & (indices <= latest[:, -1:])
    late = is_younger.sum(axis=1) > MAX_AGE_QUANTILE * (latest[:, -1] + 1)
    return (late | np.isnan(values[:, -1])).mean(axis=0) > 0.5


def _describe_late_covariates(late: list[str], is_dropped: bool) -> list[str]:
    outcome = "so it is left out" if is_dropped else "so the range may be too narrow"
    notes = []
    if CURRENCIES in late:
        notes.append(f"The signal from exchange rates stops before the prices do, {outcome}.")
    if others := [name for name in late if name != CURRENCIES]:
        notes.append(f"Other data that is not up to date, {outcome}: {format_names(others, 6)}.")
    return notes
