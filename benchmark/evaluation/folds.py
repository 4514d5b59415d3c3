"""The interface of a fold generator, and the rolling origins of `forecast`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np

from commodax.models.forecaster import Task
from commodax.models.history import History, Windows


class Fold(NamedTuple):
    """One fit."""

    history: History  # the training data
    rows: np.ndarray  # ascending indices into the generator's `windows`: the rows to forecast


class FoldGenerator(Protocol):
    """What `run_backtest` iterates over."""

    @property
    def history(self) -> History:
        """The whole data."""

    @property
    def windows(self) -> Windows:
        """A row for each forecast, in order of date."""

    def create_task(self, seeds: tuple[int, ...] = (0,)) -> Task:
        """The task of every fit."""

    def generate_folds(self) -> Iterator[Fold]:
        """The folds in order of date. Together they cover `windows`, and none is empty."""


@dataclass(frozen=True)
class RollingOrigins:
    """The folds of `forecast`: `fit_count` evenly spaced fits, and a final one on all the data.

    The final fit forecasts each series' last row, which has no outcome to be scored on.
    """

    history: History
    first_test_index: int
    horizon: int
    fit_count: int = 1

    @cached_property
    def windows(self) -> Windows:
        """A row for each price from the last training date on."""
        return self.history.windows(np.arange(len(self.history)) >= self.first_test_index - 1)

    def create_task(self, seeds: tuple[int, ...] = (0,)) -> Task:
        return Task(self.horizon, seeds, first_span=self.first_test_index)

    def generate_folds(self) -> Iterator[Fold]:
        origins, last_rows = self.windows.origin, np.sort(find_last_rows(self.windows))
        cuts = np.linspace(self.first_test_index, len(self.history), self.fit_count + 1)
        for start, stop in pairwise(np.unique(cuts.astype(int))):
            in_fold = (origins >= start - 1) & (origins < stop - 1)
            in_fold[last_rows] = False
            if in_fold.any():
                yield Fold(self.history.span(0, start), np.flatnonzero(in_fold))
        yield Fold(self.history, last_rows)


def find_last_rows(windows: Windows) -> np.ndarray:
    """The index of each series' last row, in order of series."""
    return len(windows) - 1 - np.unique(windows.series[::-1], return_index=True)[1]
