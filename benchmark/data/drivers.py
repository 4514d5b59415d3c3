"""The past values of a scenario's drivers, from the price file or its `with` files."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from commodax.benchmark.data import calendar
from commodax.benchmark.data.alignment import align_to_periods
from commodax.benchmark.data.config import to_list, validate_data_config
from commodax.benchmark.data.conversion import RateSeries, read_exchange_rate
from commodax.benchmark.data.covariates import get_candidate_columns, read_external_columns
from commodax.benchmark.data.dataset import Dataset
from commodax.benchmark.data.panel import Panel, select_panel
from commodax.benchmark.data.reading import names
from commodax.benchmark.data.reading.table import read_table
from commodax.benchmark.data.sources import label_errors, locate_source
from commodax.benchmark.data.steps import parse_resample
from commodax.benchmark.data.zeros import find_stray_zeros
from commodax.optimizers.errors import DataError


@dataclass(frozen=True, eq=False)
class Driver:
    """A series that a scenario can set, on the dataset's dates and without any lag."""

    name: str
    values: np.ndarray  # (S, T), or (1, T) if the series share it
    series_index: int | None = None  # set if the driver is itself one of the forecast series
    unit_factor: float = 1.0  # from a scenario's values, which are in the file's unit, to `values`


class _Candidate(NamedTuple):
    aliases: Sequence[str]  # the name first
    read: Callable[[], RateSeries]


class DriverFinder:
    """Resolves driver names for one dataset, reading each of its files at most once."""

    def __init__(self, dataset: Dataset, config: Mapping[str, Any]) -> None:
        self._dataset, self._config = dataset, validate_data_config(config)

    def find_driver(self, name: str) -> Driver:
        """Raises DataError if `name` matches no driver or several."""
        series = [(each,) for each in self._dataset.series]
        if len(matches := names.find_matches(name, series)) == 1:
            return self._get_series_driver(matches[0])
        known_names = [*self._dataset.series, *(each.aliases[0] for each in self._candidates)]
        aliases = [candidate.aliases for candidate in self._candidates]
        if not names.find_matches(name, aliases):
            raise DataError(
                f"{name!r} is an unknown driver: its past values must be a column of the data or "
                f"of a --with file. {names.format_suggestions(name, [*dict.fromkeys(known_names)])}"
            )
        candidate = self._candidates[names.find_index(name, aliases, "driver")]
        if candidate.aliases[0] in self._dataset.series:
            return self._get_series_driver(self._dataset.series.index(candidate.aliases[0]))
        return self._align(candidate.read())

    def _get_series_driver(self, index: int) -> Driver:
        dataset = self._dataset
        name, prices = dataset.series[index], dataset.history.prices[index : index + 1]
        return Driver(name, prices, index, dataset.conversion_factors.get(name, 1.0))

    def _align(self, source: RateSeries) -> Driver:
        dataset, values = self._dataset, source.values
        if len(values) > 1:
            values = values[[self._panel.series.index(series) for series in dataset.series]]
        values = np.where(find_stray_zeros(values), np.nan, values)
        if np.isnan(values).all():
            raise DataError(f"the driver {source.name!r} has no past values")
        frequency = calendar.infer_observed_frequency(source.days, values)
        if calendar.DAYS[frequency] > calendar.DAYS[dataset.frequency]:
            raise DataError(
                f"the driver {source.name!r} is {frequency}, so its effect on "
                f"{dataset.frequency} prices cannot be estimated: give --resample {frequency}"
            )
        aligned = align_to_periods(source.days, values, dataset.history.dates, dataset.frequency)
        resample, is_mean = parse_resample(self._config.get("resample"))
        return Driver(source.name, aligned.last if resample and not is_mean else aligned.mean)

    @cached_property
    def _panel(self) -> Panel:
        source = locate_source(self._config)
        with label_errors(source.label):
            queries = to_list(self._config.get("target")) or to_list(self._config.get("curve"))
            return select_panel(read_table(source.file, self._config, queries), self._config)

    @cached_property
    def _candidates(self) -> list[_Candidate]:
        return list(self._generate_candidates())

    def _generate_candidates(self) -> Iterator[_Candidate]:
        panel, config = self._panel, self._config
        for column in get_candidate_columns(panel.table, []):
            yield _Candidate(panel.table.layout.names[column], partial(_read_column, panel, column))
        for entry in config["with"]:
            if entry.get("builtin") == "currencies":
                continue
            external = read_external_columns(entry, panel, config.get("series"))
            for column, values in external.values.items():
                name, table = external.get_name(column), external.panel.table
                aliases = (name, *table.layout.names[column])
                aliases += external.source.names * (len(external.values) == 1)
                yield _Candidate(aliases, partial(RateSeries, name, external.panel.days, values))
        if rate := read_exchange_rate(panel, config, self._dataset.history.dates[-1])[0]:
            aliases = (rate.name, rate.name.partition(" per ")[0], "exchange rate")
            if not names.find_matches(rate.name, panel.table.layout.names):
                yield _Candidate(aliases, partial(RateSeries, *rate))


def _read_column(panel: Panel, column: int) -> RateSeries:
    return RateSeries(panel.table.get_name(column), panel.days, panel.read_values(column))
