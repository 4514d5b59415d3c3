"""What was known by some date, and trailing windows on it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np


@dataclass(frozen=True, eq=False)
class History:
    """S series on one calendar of T dates. Column t holds only what was known on date t."""

    dates: np.ndarray  # (T,) datetime64[D]
    prices: np.ndarray  # (S, T), NaN where there is none
    closes: np.ndarray  # (S, T), the last price inside each period; NaN without finer data
    covariates: np.ndarray  # (S, T, C), or (1, T, C) if shared; NaN where unknown
    static: np.ndarray  # (S, F)
    season: int = 1  # dates in a seasonal cycle: 12 for monthly data, 1 for none
    covariate_names: tuple[str, ...] = ()
    covariate_categories: tuple[str, ...] = ()  # "" where a covariate has none
    # (S, T, K): futures prices at each period's end. Index k is the contract k months ahead.
    curve: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.dates)

    def span(self, start: int, stop: int) -> "History":
        """Dates start..stop-1 alone."""
        return replace(
            self,
            dates=self.dates[start:stop],
            prices=self.prices[:, start:stop],
            closes=self.closes[:, start:stop],
            covariates=self.covariates[:, start:stop],
            curve=None if self.curve is None else self.curve[:, start:stop],
        )

    def windows(self, where: np.ndarray | None = None) -> "Windows":
        """A row for each observed price where `where` (S, T) holds, in order of date."""
        observed = ~np.isnan(self.prices)
        origin, series = np.nonzero((observed if where is None else observed & where).T)
        return Windows(self, series, origin)

    def future(self, windows: "Windows", horizon: int) -> np.ndarray:
        """(N, horizon): the prices after each row's origin, NaN where this history has none."""
        index = windows.origin[:, None] + np.arange(1, horizon + 1)
        prices = self.prices[windows.series[:, None], np.minimum(index, len(self) - 1)]
        return np.where(index < len(self), prices, np.nan)

    @cached_property
    def first(self) -> np.ndarray:
        """(S,): the index of each series' first price, or T if it has none."""
        observed = ~np.isnan(self.prices)
        return np.where(observed.any(axis=1), observed.argmax(axis=1), len(self))

    @cached_property
    def has_closes(self) -> bool:
        """Whether any period's close is known and differs from its price."""
        return bool((np.abs(self.closes - self.prices) > 0).any())

    @cached_property
    def filled(self) -> np.ndarray:
        """(S, T): the last price known on each date; NaN before the first."""
        latest = np.where(np.isnan(self.prices), 0, np.arange(len(self)))
        return np.take_along_axis(self.prices, np.maximum.accumulate(latest, axis=1), axis=1)


@dataclass(frozen=True, eq=False)
class Windows:
    """N rows, each one series seen from one origin. Every method looks back from that origin."""

    _history: History
    series: np.ndarray  # (N,), which series
    origin: np.ndarray  # (N,), index into the dates; the price there is always observed

    def __len__(self) -> int:
        return len(self.origin)

    def __getitem__(self, rows: slice | np.ndarray) -> "Windows":
        return Windows(self._history, self.series[rows], self.origin[rows])

    @property
    def dates(self) -> np.ndarray:
        """(N,): the date of each origin."""
        return self._history.dates[self.origin]

    @property
    def age(self) -> np.ndarray:
        """(N,): dates from the series' first price to the origin, both counted."""
        return self.origin - self._history.first[self.series] + 1

    @property
    def first_price(self) -> np.ndarray:
        """(N,): the first price of each row's series."""
        return self._history.prices[self.series, self._history.first[self.series]]

    @property
    def static(self) -> np.ndarray:
        """(N, F): each row's static attributes."""
        return self._history.static[self.series]

    @property
    def covariate_names(self) -> tuple[str, ...]:
        """The name of each column of `covariates`."""
        return self._history.covariate_names

    def to_panel(self) -> "Windows":
        """A row for every series that has a price at one of these origins, in order of date."""
        return self._history.windows(np.isin(np.arange(len(self._history)), self.origin))

    def by_origin(self, origin_count: int = 1) -> Iterator["Windows"]:
        """These rows in groups of `origin_count` origins, with the history cut at the last one."""
        starts = np.unique(self.origin, return_index=True)[1][::origin_count]
        for start, stop in pairwise([*starts, len(self)]):
            past = self._history.span(0, self.origin[stop - 1] + 1)
            yield Windows(past, self.series[start:stop], self.origin[start:stop])

    def calendar(self, length: int) -> np.ndarray:
        """(N, length): the dates of `prices(length)`."""
        return self._history.dates[np.maximum(self._get_indices(length), 0)]

    def prices(self, length: int) -> np.ndarray:
        """(N, length), the origin last. Gaps repeat the price before; early dates, the first."""
        index = np.maximum(self._get_indices(length), self._history.first[self.series, None])
        return self._history.filled[self.series[:, None], index]

    def observed(self, length: int) -> np.ndarray:
        """(N, length): which of `prices(length)` are real, not repeated."""
        return ~np.isnan(self._get_trailing(self._history.prices, length))

    def closes(self, length: int) -> np.ndarray:
        """(N, length): each period's last price, NaN where unknown."""
        return self._get_trailing(self._history.closes, length)

    def curve(self) -> np.ndarray:
        """(N, K): the futures curve at each origin, NaN where unquoted. K is 0 without a curve."""
        curve = self._history.curve
        return np.empty((len(self), 0)) if curve is None else curve[self.series, self.origin]

    def covariates(self, length: int, columns: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(N, length, columns), NaN where unknown."""
        return self._get_trailing(self._history.covariates[:, :, columns], length)

    def _get_indices(self, length: int) -> np.ndarray:
        return self.origin[:, None] + np.arange(1 - length, 1)

    def _get_trailing(self, values: np.ndarray, length: int) -> np.ndarray:
        indices = self._get_indices(length)
        series = self.series[:, None] if len(values) > 1 else 0
        trailing = values[series, np.maximum(indices, 0)]
        trailing[indices < 0] = np.nan
        return trailing
