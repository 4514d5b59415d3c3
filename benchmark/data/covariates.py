"""Which columns become covariates, from the target's own file and from others."""

__lazy_modules__ = ["commodax.benchmark.data.currencies"]

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from commodax.benchmark.data.asof import Covariate, Lag, join_as_of
from commodax.benchmark.data.config import parse_filters, parse_lags, to_list
from commodax.benchmark.data.currencies import load_currency_gaps
from commodax.benchmark.data.limits import check_limit
from commodax.benchmark.data.panel import Panel, select_panel
from commodax.benchmark.data.publication import get_default_lag
from commodax.benchmark.data.reading import names
from commodax.benchmark.data.reading.table import SourceTable, read_table
from commodax.benchmark.data.sources import Source, label_errors, locate_source
from commodax.benchmark.data.steps import Steps
from commodax.optimizers.errors import ConfigError, DataError

_WITH_FILE_ADVICE = "this file's reading options go under `with` in a dataset's YAML"


class ExternalColumns(NamedTuple):
    """Columns of another file than the target's."""

    source: Source
    panel: Panel
    values: dict[int, np.ndarray]  # by column: (S or 1, D), in the order of the target's series
    prefix: str | None  # the entry's `name`
    notes: list[str]

    def get_name(self, column: int) -> str:
        name = self.panel.table.get_name(column)
        if self.prefix is None:
            return name
        return self.prefix if len(self.values) == 1 else f"{self.prefix} {name}"


class Lags:
    """A dataset's `lag`: a delay for all, and delays by a covariate's or a file's name."""

    def __init__(self, value: Any) -> None:
        self._by_name = {name: Lag.parse(delay) for name, delay in parse_lags(value).items()}
        self._unused = set(self._by_name)

    def get_lag(self, *keys: str) -> Lag | None:
        """The delay stated for the first of `keys` that has one; the key '' stands for all."""
        stated = [key for key in map(names.normalize_name, keys) if key in self._by_name]
        self._unused -= set(stated)
        return self._by_name[stated[0]] if stated else None

    def check_used(self, covariates: Sequence[str]) -> None:
        advice = "Add covariates with --covariates COLUMN or --with FILE"
        for name in self._unused:
            if name:
                hint = names.format_suggestions(name, covariates) if covariates else advice
                raise ConfigError(f"--lag names no covariate {name!r}. {hint}")
            raise ConfigError(f"--lag has no covariate to delay. {advice}")


def read_own_covariates(
    panel: Panel, reserved_columns: list[int], config: Mapping[str, Any], steps: Steps, lags: Lags
) -> tuple[list[Covariate], list[str]]:
    """The columns that `covariates` names, or all usable ones, and notes on the excluded ones."""
    table = panel.table
    requested = [str(name) for name in to_list(config.get("covariates", "all"))]
    if not requested:
        return [], _describe_unused_columns(table, reserved_columns, config)
    if requested == ["all"]:
        columns, notes = _read_usable_columns(panel, reserved_columns)
    else:
        named = [] if requested == ["none"] else [table.find_column(name) for name in requested]
        columns, notes = {n: panel.read_values(n) for n in named if n not in reserved_columns}, []
    covariates = []
    for column, values in columns.items():
        lag = lags.get_lag(table.get_name(column), "") or Lag()
        covariates.append(
            join_as_of(table.get_name(column), panel.days, values, lag, steps, "the same file")
        )
    return covariates, notes


def read_external_covariates(
    entry: Mapping[str, Any],
    target_panel: Panel,
    series_column: str | None,
    steps: Steps,
    lags: Lags,
) -> tuple[list[Covariate], list[str]]:
    """The covariates of one `with` entry. With the panel's id column, each series has its own."""
    if entry.get("builtin") == "currencies":
        return _load_currencies(steps)
    external = read_external_columns(entry, target_panel, series_column)
    source, days = external.source, external.panel.days
    with label_errors(source.label, _WITH_FILE_ADVICE):
        covariates = []
        for column, values in external.values.items():
            name = external.get_name(column)
            stated = Lag.parse(entry["lag"]) if "lag" in entry else None
            lag = lags.get_lag(name, *source.names) or stated or lags.get_lag("")
            lag = lag or get_default_lag(external.panel.table.get_name(column))
            covariates.append(join_as_of(name, days, values, lag, steps, source.label))
        if all(np.isnan(covariate.same_period).all() for covariate in covariates):
            raise DataError(
                f"it has no value ({days[0]} to {days[-1]}) for any of the target's "
                f"dates ({steps.dates[0]} to {steps.dates[-1]})"
            )
    return covariates, external.notes


def read_external_columns(
    entry: Mapping[str, Any], target_panel: Panel, series_column: str | None
) -> ExternalColumns:
    """The columns that a `with` entry selects, before any join."""
    source = locate_source(entry)
    with label_errors(source.label, _WITH_FILE_ADVICE):
        table = read_table(source.file, entry, to_list(entry.get("columns")))
        if series_column and names.find_matches(series_column, table.layout.names):
            entry = {"series": series_column, **entry}
        panel = select_panel(table, entry)
        columns, notes = _read_selected_columns(panel, entry)
        values = {
            column: _reindex_series(own_values, panel.series, target_panel.series)
            for column, own_values in columns.items()
        }
    return ExternalColumns(source, panel, values, entry.get("name"), notes)


def deduplicate_covariate_names(
    covariates: list[Covariate], targets: Sequence[str]
) -> list[Covariate]:
    """A second `Price` becomes `Price (2)`: a file's name must not reach the data's digest."""
    unique = names.deduplicate_names([*targets, *(covariate.name for covariate in covariates)])
    return [replace(c, name=n) for c, n in zip(covariates, unique[len(targets) :], strict=True)]


def assign_categories(
    stated: Any, covariates: Sequence[str], table: SourceTable
) -> tuple[str, ...]:
    """Each covariate's category, from a mapping of categories to names."""
    if not isinstance(stated, Mapping):
        raise ConfigError("`covariate_categories` maps each category to a list of covariates")
    result = [""] * len(covariates)
    for category, members in stated.items():
        for member in map(str, to_list(members)):
            matches = names.find_matches(member, [(name,) for name in covariates])
            if not matches and not names.find_matches(member, table.layout.names):
                raise ConfigError(
                    f"`covariate_categories` names {member!r}. "
                    + names.format_suggestions(member, covariates)
                )
            for index in matches:
                result[index] = str(category)
    return tuple(result)


def stack_covariates(arrays: list[np.ndarray], length: int) -> np.ndarray:
    """(S or 1, T, C) from C arrays that are each (S, T) or (1, T)."""
    check_limit("cells", max(map(len, arrays), default=0) * length * len(arrays))
    if not arrays:
        return np.empty((1, length, 0))
    return np.moveaxis(np.stack(np.broadcast_arrays(*arrays)), 0, -1)  # each stays contiguous


def get_candidate_columns(table: SourceTable, reserved_columns: list[int]) -> list[int]:
    """The numeric columns outside `reserved_columns`, other than date parts and row counters."""
    skipped = {
        *reserved_columns,
        *table.filter_by_name(names.CALENDAR | names.COUNTER, table.numeric_columns),
    }
    return [column for column in table.numeric_columns if column not in skipped]


def _describe_unused_columns(
    table: SourceTable, reserved_columns: list[int], config: Mapping[str, Any]
) -> list[str]:
    filtered = [table.find_column(name) for name in parse_filters(config.get("where"))]
    unused = [
        table.get_name(column)
        for column in get_candidate_columns(table, reserved_columns + filtered)
    ]
    if not unused:
        return []
    return [
        f"Columns not used: {names.format_names(unused, 6)}. To forecast from one, add "
        "--covariates COLUMN, and --lag if it is published later than the price."
    ]


def _read_usable_columns(
    panel: Panel, reserved_columns: list[int]
) -> tuple[dict[int, np.ndarray], list[str]]:
    """The time-varying numeric columns outside `reserved_columns`, and notes on unreadable ones."""
    table = panel.table
    candidates = get_candidate_columns(table, reserved_columns)
    check_limit("cells", len(candidates) * len(panel.series) * len(panel.days))
    columns, notes = {}, []
    for column in candidates:
        try:
            table.check_own_dates(column)
            values, invalid_rows = panel.read_values_leniently(column)
        except DataError as error:
            notes.append(f"{table.get_name(column)!r} is not a covariate: {error}.")
            continue
        if not (np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)).any():
            continue
        columns[column] = values
        if len(invalid_rows):
            cell = table.describe_cell(column, invalid_rows[0])
            notes.append(
                f"Text counts as missing in {len(invalid_rows):,} cell(s), such as {cell}."
            )
    return columns, notes


def _read_selected_columns(
    panel: Panel, entry: Mapping[str, Any]
) -> tuple[dict[int, np.ndarray], list[str]]:
    """The entry's `columns`; by default the price column of an OHLC file, or else all columns."""
    table = panel.table
    columns = [table.find_column(name) for name in to_list(entry.get("columns"))]
    if not columns and table.filter_by_name(names.HIGH, table.numeric_columns):
        columns = table.filter_by_name(names.PRICE, table.numeric_columns)
    if not columns and len(table.numeric_columns) == 1:
        columns = table.numeric_columns
    if columns:
        return {column: panel.read_values(column) for column in columns}, []
    usable, notes = _read_usable_columns(
        panel, [table.find_column(entry["series"])] if "series" in entry else []
    )
    if not usable:
        raise DataError(" ".join(["it has no column of numbers that change with time.", *notes]))
    return usable, notes


def _reindex_series(
    values: np.ndarray, source_series: tuple[str, ...], target_series: tuple[str, ...]
) -> np.ndarray:
    """Another file's rows in the order of the target's series; NaN for those that it lacks."""
    if source_series == ("",):
        return values
    index_by_name = {names.normalize_name(name): n for n, name in enumerate(source_series)}
    rows = np.array([index_by_name.get(names.normalize_name(name), -1) for name in target_series])
    if (rows < 0).all():
        raise DataError(
            f"none of its series ({names.format_names(source_series, 5)}) is one of the target's"
        )
    return np.where(rows[:, None] < 0, np.nan, values[rows])


def _load_currencies(steps: Steps) -> tuple[list[Covariate], list[str]]:
    gaps, notes = load_currency_gaps(steps)
    description = "from the European Central Bank's rates, lag 0 days"
    return [Covariate("currencies", gaps[None], gaps[None], description)], notes
