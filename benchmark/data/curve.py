"""The futures curve: `--curve` columns, as quoted at the end of each of the target's periods."""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from commodax.benchmark.data import calendar
from commodax.benchmark.data.config import to_list
from commodax.benchmark.data.limits import check_limit
from commodax.benchmark.data.panel import Panel
from commodax.benchmark.data.reading.names import format_names
from commodax.benchmark.data.reading.table import SourceTable
from commodax.benchmark.data.target import Target
from commodax.benchmark.data.zeros import find_stray_zeros
from commodax.optimizers.errors import ConfigError, DataError

MAX_PRICE_RATIO = 1.5  # between the nearest contract and the price, before a note suspects units
MAX_LISTED_GAPS = 3


def find_curve_columns(table: SourceTable, config: Mapping[str, Any]) -> list[int]:
    """The columns that `curve` names. Raises ConfigError unless they are consecutive contracts."""
    columns = [table.find_column(str(name)) for name in to_list(config.get("curve"))]
    for index, column in enumerate(columns):
        if column in columns[:index]:
            raise ConfigError(f"--curve names {table.get_name(column)!r} twice")
    for nearer, later in pairwise(map(table.get_name, columns)):
        if _get_number_increment(nearer, later) not in (None, 1):
            raise ConfigError(
                f"--curve has a gap or is out of order: {later!r} follows {nearer!r}. The k-th "
                "--curve is the contract k - 1 months ahead, so give every month, nearest first"
            )
    return columns


def read_curve(
    panel: Panel, target: Target, columns: list[int]
) -> tuple[np.ndarray | None, list[str]]:
    """The curve (S, T, K), or None without `columns`, and notes on its gaps.

    A step takes all its contracts from one day: the last in its period with a price and a quote.
    """
    if not columns:
        return None, []
    if len(target.columns) > 1:
        raise ConfigError("--curve goes with one --target; a panel of curves needs --series")
    check_limit("cells", len(columns) * len(panel.series) * len(panel.days))
    daily = np.stack([panel.read_values(column) for column in columns])
    daily = (daily * target.close_factors)[:, target.is_kept]  # (K, S, D)
    for contract in daily:
        contract[find_stray_zeros(contract)] = np.nan
    is_usable = ~np.isnan(daily).all(axis=0)
    is_usable &= ~np.isnan(panel.read_values(target.columns[0])[target.is_kept])
    latest_days = np.maximum.accumulate(np.where(is_usable, np.arange(len(panel.days)), -1), axis=1)

    steps = target.steps
    day_periods = calendar.get_period_indices(panel.days, steps.frequency)
    step_periods = calendar.get_period_indices(steps.dates, steps.frequency)
    days = latest_days[:, np.searchsorted(day_periods, step_periods, side="right") - 1]  # (S, T)
    curve = np.moveaxis(np.take_along_axis(daily, days[None], axis=2), 0, -1).copy()
    curve[(days < 0) | (day_periods[days] != step_periods) | np.isnan(steps.prices)] = np.nan

    names = [panel.table.get_name(column) for column in columns]
    if empty := [name for k, name in enumerate(names) if np.isnan(curve[..., k]).all()]:
        raise DataError(
            f"the curve has a gap: {format_names(empty, 6)} has no value on any date with a price"
        )
    return curve, [*_describe_gaps(curve, names, target), *_describe_units(curve, names, target)]


def _get_number_increment(first: str, second: str) -> int | None:
    """How far the one number in which two names differ rises, or None if they differ otherwise."""
    first_parts, second_parts = (re.split(r"(\d{1,9})", name) for name in (first, second))
    if first_parts[::2] != second_parts[::2]:
        return None
    pairs = zip(first_parts[1::2], second_parts[1::2], strict=True)
    increments = [int(b) - int(a) for a, b in pairs if a != b]
    return increments[0] if len(increments) == 1 else None


def _describe_gaps(curve: np.ndarray, names: list[str], target: Target) -> list[str]:
    dates = target.steps.dates
    is_missing = (np.isnan(curve) & ~np.isnan(target.steps.prices)[..., None]).any(axis=0)  # (T, K)
    if not is_missing.any():
        return []
    gaps = []
    for name, is_gap in zip(names, is_missing.T, strict=True):
        if len(missing := dates[is_gap]) == 1:
            gaps.append(f"{name!r} on {missing[0]}")
        elif len(missing):
            gaps.append(f"{name!r} on {len(missing):,} dates from {missing[0]} to {missing[-1]}")
    remaining = len(gaps) - MAX_LISTED_GAPS
    notes = [
        f"The curve has gaps: no value for {'; '.join(gaps[:MAX_LISTED_GAPS])}"
        + f"; and {remaining} more" * (remaining > 0)
        + ". A missing contract is filled from its neighbours, and a date without any takes the "
        "last price."
    ]
    if is_missing[-1].any():
        latest = format_names(np.array(names, object)[is_missing[-1]], 6)
        notes.append(f"The latest curve, of {dates[-1]}, lacks {latest}.")
    return notes


def _describe_units(curve: np.ndarray, names: list[str], target: Target) -> list[str]:
    both = ~np.isnan(curve[..., 0])
    nearest, price = (
        np.median(np.abs(each[both])) for each in (curve[..., 0], target.steps.prices)
    )
    if max(nearest, price) <= MAX_PRICE_RATIO * min(nearest, price):
        return []
    return [
        f"The curve may be in another unit than the price: the median of {names[0]!r} is "
        f"{nearest:,.4g}, and the price's is {price:,.4g}."
    ]
