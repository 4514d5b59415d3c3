"""Conversion of prices to another currency or to real terms, before resampling and modelling.

Each price is converted at the rate of its own period, so intervals include exchange-rate risk.
"""

__lazy_modules__ = ["commodax.benchmark.data.currencies"]

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from commodax.benchmark.data import calendar
from commodax.benchmark.data.alignment import PeriodValues, align_to_periods
from commodax.benchmark.data.config import INVERSE_PREFIX, get_conversion_entry
from commodax.benchmark.data.covariates import read_external_columns
from commodax.benchmark.data.currencies import load_exchange_rates, parse_currency_pair
from commodax.benchmark.data.panel import Panel
from commodax.benchmark.data.reading.names import format_names
from commodax.benchmark.data.reading.table import SourceTable
from commodax.optimizers.errors import ConfigError, DataError


class RateSeries(NamedTuple):
    """An exchange rate or a price index."""

    name: str
    days: np.ndarray  # (D,)
    values: np.ndarray  # (S or 1, D)


class Conversion(NamedTuple):
    """Factors (S or 1, D) on a panel's days, NaN where a rate is missing."""

    factors: PeriodValues
    notes: list[str]


def find_conversion_columns(table: SourceTable, config: Mapping[str, Any]) -> list[int]:
    """The columns of the target's own file that `exchange_rate` and `deflate` name."""
    keys = [key for key in ("exchange_rate", "deflate") if key in config]
    return [
        _find_rate_column(table, config, key)
        for key in keys
        if get_conversion_entry(config, key) is None
    ]


def read_exchange_rate(
    panel: Panel, config: Mapping[str, Any], last_day: np.datetime64
) -> tuple[RateSeries | None, list[str]]:
    """Units of the new currency per unit of the prices', and notes on a failed download."""
    if "currency" in config and "exchange_rate" in config:
        raise ConfigError("give --currency or --exchange-rate, not both")
    if "currency" in config:
        source, destination = parse_currency_pair(config["currency"])
        days, rates, notes = load_exchange_rates(source, destination, last_day)
        return RateSeries(f"{destination} per {source}", days, rates[None]), notes
    if "exchange_rate" not in config:
        return None, []
    rate = _read_rate_series(panel, config, "exchange_rate")
    if str(config["exchange_rate"]).startswith(INVERSE_PREFIX):
        rate = RateSeries(INVERSE_PREFIX + rate.name, rate.days, 1 / rate.values)
    return rate, []


def compute_conversion(
    panel: Panel, prices: np.ndarray, config: Mapping[str, Any]
) -> Conversion | None:
    """The factors that `currency`, `exchange_rate` and `deflate` apply to `prices` (S, D)."""
    priced_days = np.flatnonzero(~np.isnan(prices).all(axis=0))
    if not len(priced_days) or not config.keys() & {"currency", "exchange_rate", "deflate"}:
        return None
    dates = panel.days[priced_days]
    frequency = calendar.infer_observed_frequency(panel.days, prices)

    def align_rate(rate: RateSeries) -> np.ndarray:
        """(2, S or 1, T): the mean and the last rate."""
        aligned = np.stack(align_to_periods(rate.days, rate.values, dates, frequency))
        if np.isnan(aligned[0, :, -1]).all():
            known_days = rate.days[~np.isnan(rate.values).all(axis=0)]
            raise DataError(
                f"{rate.name!r} runs from {known_days[0]} to {known_days[-1]}, so it cannot "
                f"convert the price of {dates[-1]}: update it, or give --until"
            )
        return aligned

    last_day = calendar.get_date_extents(dates[-1:], frequency)[1][0]
    rate, notes = read_exchange_rate(panel, config, last_day)
    factors = np.ones((2, 1, len(dates)))
    if rate:
        factors = align_rate(rate)
        notes.append(
            f"Prices are converted at each period's exchange rate, {rate.name}. The latest is "
            f"{np.nanmean(factors[0, :, -1]):,.5g}."
        )
    if "deflate" in config:
        index = _read_rate_series(panel, config, "deflate")
        levels = align_rate(index)
        last_known = (~np.isnan(levels[0])).cumsum(axis=1).argmax(axis=1)[:, None]
        factors = factors * np.take_along_axis(levels[0], last_known, axis=1) / levels
        notes.append(
            f"Prices are in real terms: in the money of {dates[-1]}, by the index {index.name!r}."
        )
    is_lost = (np.isnan(factors[0]) & ~np.isnan(prices[:, priced_days])).any(axis=0)
    if len(lost := dates[is_lost]):
        notes.append(
            f"{len(lost):,} date(s) from {lost[0]} to {lost[-1]} are left out, as they have no "
            "rate or index to convert with."
        )
    scattered = np.full((*factors.shape[:2], len(panel.days)), np.nan)
    scattered[..., priced_days] = factors
    return Conversion(PeriodValues(*scattered), notes)


def _find_rate_column(table: SourceTable, config: Mapping[str, Any], key: str) -> int:
    name = str(config[key]).removeprefix(INVERSE_PREFIX)
    try:
        return table.find_column(name)
    except DataError as error:
        flag = key.replace("_", "-")
        raise ConfigError(f"--{flag} names no file, and {error}") from None


def _read_rate_series(panel: Panel, config: Mapping[str, Any], key: str) -> RateSeries:
    flag = f"--{key.replace('_', '-')}"
    if (entry := get_conversion_entry(config, key)) is None:
        column = _find_rate_column(panel.table, config, key)
        rate = RateSeries(panel.table.get_name(column), panel.days, panel.read_values(column))
    else:
        external = read_external_columns(entry, panel, config.get("series"))
        names = [external.panel.table.get_name(column) for column in external.values]
        if len(names) > 1:
            raise DataError(
                f"{flag} needs a file with one column of numbers, but {external.source.label} has "
                f"{format_names(names, 6)}"
            )
        rate = RateSeries(names[0], external.panel.days, *external.values.values())
    if np.isnan(rate.values).all():
        raise DataError(f"{flag}: {rate.name!r} has no values")
    if (is_invalid := (rate.values <= 0).any(axis=0)).any():
        raise DataError(f"{flag}: {rate.name!r} is not positive on {rate.days[is_invalid][0]}")
    return rate
