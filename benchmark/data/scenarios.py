"""Scenario files: future values of named drivers, in any format that price files can have."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from commodax.benchmark.data import calendar
from commodax.benchmark.data.calendar import Frequency
from commodax.benchmark.data.dataset import Dataset
from commodax.benchmark.data.panel import Panel, select_panel
from commodax.benchmark.data.reading.date_candidates import get_precision
from commodax.benchmark.data.reading.grid import to_text
from commodax.benchmark.data.reading.names import CALENDAR, COUNTER
from commodax.benchmark.data.reading.table import read_table
from commodax.benchmark.data.sources import label_errors, locate_source
from commodax.optimizers.errors import DataError

_FORMAT_KEYS = ("date_format", "decimal", "encoding")
_TABLE_KEYS = (*_FORMAT_KEYS, "sheet", "date", "time_zone", "where")


@dataclass(frozen=True, eq=False)
class ScenarioColumn:
    """One driver's values after the data's last date. A value covers a day or a longer period."""

    name: str
    first_days: np.ndarray  # (n,), ascending
    last_days: np.ndarray  # (n,)
    values: np.ndarray  # (n,)
    has_percent_signs: bool

    def interpolate(
        self, dates: np.ndarray, frequency: Frequency, latest_value: float
    ) -> np.ndarray:
        """The values at `dates[1:]`, given `latest_value` at `dates[0]`.

        Values that share a step are averaged, steps between values are interpolated linearly, and
        steps after the last value repeat it.
        """
        periods = calendar.get_period_indices(dates, frequency)
        days = np.concatenate([self.first_days, self.last_days])
        indices = np.maximum(calendar.get_period_indices(days, frequency), periods[0] + 1)
        knots = pd.Series(np.tile(self.values, 2)).groupby(indices).mean()
        return np.interp(periods[1:], [periods[0], *knots.index], [latest_value, *knots])


@dataclass(frozen=True, eq=False)
class Scenario:
    """A scenario file as read."""

    name: str
    label: str  # the file, for messages
    columns: list[ScenarioColumn]
    is_data_file: bool  # whether it is the price file itself


def read_scenario(
    name: str, file: str | Path | pd.DataFrame, dataset: Dataset, config: Mapping[str, Any]
) -> Scenario:
    """The columns of `file` that have values after the last date of `dataset`.

    Earlier rows are ignored, so the price file itself can be a scenario. `config` is the dataset's.
    """
    source, data_file = locate_source({"file": file}), locate_source(config).file
    label = f"scenario {source.label if isinstance(source.file, Path) else name}"
    is_data_file = source.file is data_file or (
        isinstance(source.file, Path)
        and isinstance(data_file, Path)
        and source.file.samefile(data_file)
    )
    keys = _TABLE_KEYS if is_data_file else _FORMAT_KEYS
    options = {key: config[key] for key in keys if config.get(key) is not None}
    # The price file's own later prices, such as an unfinished month's, are no assumptions.
    ignored = (*dataset.series, dataset.target) if is_data_file else ()
    with label_errors(label):
        columns = None
        if options and not is_data_file:
            # The data's format flags only settle what the scenario's own cells leave ambiguous.
            with suppress(DataError):
                columns = _read_columns(source.file, {}, dataset, ignored)
        columns = columns or _read_columns(source.file, options, dataset, ignored)
    return Scenario(name, label, columns, is_data_file)


def _read_columns(
    file: Path | pd.DataFrame,
    options: Mapping[str, Any],
    dataset: Dataset,
    ignored: tuple[str, ...],
) -> list[ScenarioColumn]:
    table = read_table(file, options)
    panel = select_panel(table, options)
    first_days, last_days = _get_covered_days(panel)
    last_date = dataset.history.dates[-1]
    last_period = calendar.get_period_indices(dataset.history.dates[-1:], dataset.frequency)
    is_future = calendar.get_period_indices(last_days, dataset.frequency) > last_period
    if not is_future.any():
        raise DataError(
            f"its dates, {first_days[0]} to {last_days[-1]}, are not after the last price "
            f"({last_date}): a scenario gives future values"
        )
    # Every column with a future number is read strictly, so that no typo drops a driver silently.
    others = set(range(len(table.layout.names))) - {table.layout.date_column, *table.date_parts}
    others -= {*table.filter_by_name(CALENDAR | COUNTER, others), *table.layout.other_date_columns}
    columns = []
    for column in sorted(others):
        if table.get_name(column) in ignored or not table.layout.is_named[column]:
            continue
        if np.isnan(panel.read_values_leniently(column)[0][0, is_future]).all():
            continue
        values = panel.read_values(column)[0]
        rows = is_future & ~np.isnan(values)
        has_percent_signs = any("%" in label for label in table.read_labels(column)[0])
        columns.append(
            ScenarioColumn(
                table.get_name(column),
                first_days[rows],
                last_days[rows],
                values[rows],
                has_percent_signs,
            )
        )
    if not columns:
        raise DataError(f"no column has a number after the last price ({last_date})")
    return columns


def _get_covered_days(panel: Panel) -> tuple[np.ndarray, np.ndarray]:
    """The first and last day of each row's date as written: `2027` covers the whole year."""
    text = to_text(panel.table.date_cells)[int(panel.rows[0])].as_py()
    frequency = calendar.FREQUENCY_BY_PRECISION.get(get_precision(text) or "", "daily")
    return calendar.get_date_extents(panel.days, frequency)
