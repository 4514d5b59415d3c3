"""The target: which columns it is, and its prices at each step."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from commodax.benchmark.data import calendar
from commodax.benchmark.data.config import to_list
from commodax.benchmark.data.conversion import compute_conversion, find_conversion_columns
from commodax.benchmark.data.limits import check_limit
from commodax.benchmark.data.panel import Panel, parse_bound
from commodax.benchmark.data.period_dates import find_unfinished_due_date
from commodax.benchmark.data.reading import names
from commodax.benchmark.data.reading.table import SourceTable
from commodax.benchmark.data.steps import Steps, align_to_calendar, parse_resample, resample_prices
from commodax.benchmark.data.trading_days import parse_exchange
from commodax.benchmark.data.zeros import find_stray_zeros
from commodax.optimizers.errors import ConfigError, DataError


@dataclass(frozen=True, eq=False)
class Target:
    """One column, by series if the table is long, or several columns of a wide table."""

    columns: list[int]
    close: int | None
    series: tuple[str, ...]
    is_kept: np.ndarray  # which of the table's series have a price, and so are in `series`
    steps: Steps
    notes: tuple[str, ...]
    exchange: str | None  # the stated holiday calendar
    close_factors: np.ndarray  # (S or 1, D): the conversion of a close on each of the panel's days


def read_target(panel: Panel, config: Mapping[str, Any], curve_columns: list[int]) -> Target:
    """The prices of a config's `target`, with its `close` and `resample`."""
    table = panel.table
    columns = _find_target_columns(table, config, curve_columns)
    close = _find_close_column(table, columns, config.get("close"))
    frequency, is_mean = parse_resample(config.get("resample"))
    exchange = parse_exchange(config.get("calendar"))
    check_limit("cells", len(columns) * len(panel.days))
    daily_mean = is_mean and panel.is_intraday
    prices = np.concatenate([panel.read_values(column, daily_mean) for column in columns])
    closes = np.full_like(prices, np.nan)
    if close is not None or daily_mean:
        closes = np.concatenate([panel.read_values(column) for column in to_list(close) or columns])
    # A zero that is averaged, or taken for a close, could not be recognized afterwards.
    notes = _mask_stray_zeros(panel.days, [prices, closes] if frequency else [closes])
    notes += _mask_unfinished_period(panel, prices, config)
    if frequency and panel.is_intraday:
        notes += _mask_partial_last_day(panel, prices, columns[0])
    close_factors = np.ones((1, 1))
    if conversion := compute_conversion(panel, prices, config):
        close_factors = conversion.factors.last
        prices, closes = prices * conversion.factors.mean, closes * close_factors
        notes = conversion.notes + notes
    series = np.array(panel.series if panel.series[0] else [*map(table.get_name, columns)], object)
    is_kept, is_traded = ~np.isnan(prices).all(axis=1), ~np.isnan(prices).all(axis=0)
    if not is_kept.any():
        raise DataError(f"{table.get_name(columns[0])!r} has no price in the rows that were kept")
    days = panel.days[is_traded]
    if not (is_kept.all() and is_traded.all()):
        prices, closes = (values[is_kept][:, is_traded] for values in (prices, closes))
    closes[np.isnan(prices)] = np.nan
    if frequency:
        steps = resample_prices(days, prices, closes, frequency, is_mean, panel.cutoff, exchange)
    else:
        steps = align_to_calendar(days, prices, closes)
    if exchange and steps.frequency != "daily" and calendar.infer_frequency(days) != "daily":
        notes.append(f"--calendar has no effect on {steps.frequency} prices.")
    notes += steps.notes
    if panel.is_intraday:
        notes.append(_describe_daily_aggregation(panel, daily_mean))
    if not is_kept.all():
        notes.append(
            f"Left out, as they have no price: {names.format_names(series[~is_kept], 10)}."
        )
    return Target(
        columns,
        close,
        tuple(series[is_kept]),
        is_kept,
        steps,
        tuple(notes),
        exchange,
        close_factors,
    )


def _describe_daily_aggregation(panel: Panel, is_mean: bool) -> str:
    slots = names.format_names(map(panel.table.get_name, panel.slot_columns))
    note = f"Days have several prices{f', by {slots}' * bool(slots)}: each day's "
    if is_mean:
        return f"{note}mean is taken."
    return f"{note}last is taken." + " For the mean, give --resample daily." * (not panel.resample)


def _mask_stray_zeros(days: np.ndarray, arrays: list[np.ndarray]) -> list[str]:
    """Set stray zeros to NaN in each of `arrays` (S, D). Returns a note if there are any."""
    is_affected = np.zeros(len(days), bool)
    for values in arrays:
        is_stray = find_stray_zeros(values)
        values[is_stray] = np.nan
        is_affected |= is_stray.any(axis=0)
    dates = ", ".join(map(str, days[is_affected][:3])) + ", ..." * int(is_affected.sum() > 3)
    return (
        [f"A price of 0 far from the others is treated as missing: {dates}."]
        if is_affected.any()
        else []
    )


def _mask_partial_last_day(panel: Panel, prices: np.ndarray, column: int) -> list[str]:
    """Set `prices` (S, D) to NaN on a last day whose rows stop early. Returns a note if it does."""
    if (day := panel.find_partial_last_day(column)) is None:
        return []
    prices[:, panel.days == day] = np.nan
    return [f"{day} is left out as unfinished: it has fewer prices than the days before it."]


def _mask_unfinished_period(
    panel: Panel, prices: np.ndarray, config: Mapping[str, Any]
) -> list[str]:
    """Set `prices` (S, D) to NaN in an unfinished last period, unless `until` covers its end.

    Returns a note if it does.
    """
    days = panel.days[~np.isnan(prices).all(axis=0)]
    if len(days) < 2:
        return []
    frequency = calendar.infer_observed_frequency(panel.days, prices)
    due_date = find_unfinished_due_date(days, frequency)
    until = config.get("until")
    if due_date is None or (until is not None and parse_bound("until", until)[1] >= due_date):
        return []
    last_period = calendar.get_period_indices(days[-1:], frequency)
    prices[:, calendar.get_period_indices(panel.days, frequency) == last_period] = np.nan
    return [
        f"The price dated {days[-1]} is left out: its {calendar.UNITS[frequency]} is unfinished. "
        f"If that price is final, give --until {due_date}."
    ]


def _find_target_columns(
    table: SourceTable, config: Mapping[str, Any], curve_columns: list[int]
) -> list[int]:
    columns = list(dict.fromkeys(map(table.find_column, to_list(config.get("target")))))
    if table.layout.date_column in columns:
        name = table.get_name(table.layout.date_column)
        raise DataError(f"{name!r} holds the dates. {_describe_candidates(table)}")
    if len(columns) > 1 and "series" in config:
        raise ConfigError("a panel is several --target columns or one with --series, not both")
    if columns:
        return columns
    excluded_columns = [table.find_column(name) for name in to_list(config.get("series"))]
    excluded_columns += find_conversion_columns(table, config)
    excluded_columns += table.filter_by_name(names.CALENDAR | names.COUNTER, table.numeric_columns)
    numeric = [
        column for column in table.numeric_columns if column not in excluded_columns + curve_columns
    ]
    if curve_columns and not numeric:
        return curve_columns[:1]
    price_columns = table.filter_by_name(names.PRICE, numeric)
    if len(price_columns) == 1:
        return price_columns
    # An empty or non-numeric price column must not be replaced by the only numeric column.
    named_price_columns = table.filter_by_name(
        names.PRICE, set(range(len(table.layout.names))) - {table.layout.date_column}
    )
    if not price_columns and len(named_price_columns) == 1:
        return named_price_columns
    if len(numeric) == 1:
        return numeric
    raise DataError(
        f"the target is not obvious. {_describe_candidates(table)}{table.grid.encoding_hint}"
    )


def _describe_candidates(table: SourceTable) -> str:
    if not table.numeric_columns:
        return "No column beside the dates holds numbers"
    candidates = names.format_names(map(table.get_name, table.numeric_columns))
    return f"Choose with --target among {candidates}"


def _find_close_column(table: SourceTable, targets: list[int], stated: str | None) -> int | None:
    """The column of closing prices: as stated, or the one beside a settlement price."""
    if stated is not None and len(targets) > 1:
        raise ConfigError("--close goes with one --target")
    if stated is not None:
        return table.find_column(stated)
    if len(targets) == 1 and table.filter_by_name(names.AVERAGE, targets):
        closes = table.filter_by_name(names.CLOSE, table.numeric_columns)
        return closes[0] if len(closes) == 1 else None
    return None
