"""The actual prices that a board's forecasts are scored against."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from commodax.benchmark.scoring.comparison import compute_relative_rmse


class StepErrors:
    """Sums errors over all of a run's table rows, by forecast step and series."""

    def __init__(
        self, series_index: np.ndarray, step: np.ndarray, actual: np.ndarray, no_change: np.ndarray
    ) -> None:
        self.shape = int(step.max()), int(series_index.max()) + 1  # (steps, series)
        self.actual = actual
        self._cell_index = (step - 1) * self.shape[1] + series_index
        self.counts = self._sum_by_cell(np.ones(len(actual)))
        self._no_change_error = self._sum_by_cell((actual - no_change) ** 2)

    def compute_relative_rmse(self, forecast: np.ndarray) -> np.ndarray:
        """(steps, series), from a run's whole `forecast` column."""
        with np.errstate(over="ignore"):
            squared_error = self._sum_by_cell((self.actual - forecast) ** 2)
            return compute_relative_rmse(squared_error, self._no_change_error)

    def _sum_by_cell(self, values: np.ndarray) -> np.ndarray:
        size = self.shape[0] * self.shape[1]
        return np.bincount(self._cell_index, values, size).reshape(self.shape)


@dataclass(frozen=True, eq=False)
class Targets:
    """A board's n targets at its last step, ordered by series and then by date."""

    series: tuple[str, ...]
    series_index: np.ndarray  # (n,) into `series`
    table_index: np.ndarray  # (n,) into the rows of a run's table
    origin: np.ndarray  # (n,)
    date: np.ndarray  # (n,)
    first_step_date: np.ndarray  # (n,) the board's first date after `origin`
    actual: np.ndarray  # (n,)
    no_change: np.ndarray  # (n,) the no-change forecast, or NaN if its record is missing
    min_price: np.ndarray  # (series,) over the whole series
    price_range: np.ndarray  # (series,) the maximum minus `min_price`
    mase_scale: np.ndarray  # (series,) the mean absolute change over the training span
    steps: StepErrors

    @classmethod
    def from_table(
        cls, table: pa.Table, no_change: np.ndarray, horizon: int, prices: pd.DataFrame
    ) -> Self:
        """From any run's `table`, no-change's forecasts of its rows, and the whole series."""
        step, origin, date, actual = (
            table[name].to_numpy() for name in ("step", "origin", "date", "actual")
        )
        table_series, names = pd.factorize(table["series"].to_pandas(), sort=True)
        index = np.flatnonzero(step == horizon)
        index = index[np.argsort(table_series[index], kind="stable")]
        present, starts, series_index = np.unique(
            table_series[index], return_index=True, return_inverse=True
        )
        series, calendar = tuple(names[present]), np.union1d(origin, date)
        min_price, price_range, mase_scale = _compute_scales(prices, series, origin[index][starts])
        return cls(
            series=series,
            series_index=series_index,
            table_index=index,
            origin=origin[index],
            date=date[index],
            first_step_date=calendar[np.searchsorted(calendar, origin[index], "right")],
            actual=actual[index],
            no_change=no_change[index],
            min_price=min_price,
            price_range=price_range,
            mase_scale=mase_scale,
            steps=StepErrors(table_series, step, actual, no_change),
        )

    def select(self, mask: np.ndarray) -> Self:
        """The targets where `mask` (n,) is true. A series that has none is dropped."""
        present, series_index = np.unique(self.series_index[mask], return_inverse=True)
        by_target = ("table_index", "origin", "date", "first_step_date", "actual", "no_change")
        by_series = ("min_price", "price_range", "mase_scale")
        return replace(
            self,
            series=tuple(self.series[index] for index in present),
            series_index=series_index,
            **{name: getattr(self, name)[mask] for name in by_target},
            **{name: getattr(self, name)[present] for name in by_series},
        )

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of targets of each series."""
        return np.bincount(self.series_index)

    @cached_property
    def dates(self) -> np.ndarray:
        """The distinct dates, which are the observations of the significance tests."""
        return np.unique(self.date)

    @cached_property
    def no_change_mse(self) -> np.ndarray:
        """(series,)."""
        return self.average_by_series((self.actual - self.no_change) ** 2)

    @cached_property
    def variance(self) -> np.ndarray:
        """(series,). The shift makes it exactly 0 for a constant series."""
        shifted = self.actual - self.actual[self._series_starts][self.series_index]
        centered = shifted - self.average_by_series(shifted)[self.series_index]
        return self.average_by_series(centered**2)

    def average_by_series(self, values: np.ndarray) -> np.ndarray:
        """(..., n) to (..., series)."""
        return np.add.reduceat(values, self._series_starts, axis=-1, dtype=float) / self.counts

    def sum_by_date(self, values: np.ndarray) -> np.ndarray:
        """(rows, n) to (rows, dates)."""
        return np.stack([np.bincount(self._date_index, row) for row in values])

    @cached_property
    def _series_starts(self) -> np.ndarray:
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def _date_index(self) -> np.ndarray:
        return np.searchsorted(self.dates, self.date)


def _compute_scales(
    prices: pd.DataFrame, series: tuple[str, ...], training_ends: np.ndarray
) -> np.ndarray:
    """(3, series): the minimum, the range and the MASE scale. NaN if `prices` lacks a series."""
    scales = np.full((3, len(series)), np.nan)
    row_indices = prices.groupby("series").indices
    dates, values = prices["date"].to_numpy(), prices["value"].to_numpy()
    for i, name in enumerate(series):
        if (index := row_indices.get(name)) is not None:
            changes = np.abs(np.diff(values[index][dates[index] <= training_ends[i]]))
            mase_scale = changes.mean() if len(changes) else np.nan
            scales[:, i] = values[index].min(), np.ptp(values[index]), mase_scale
    return scales
