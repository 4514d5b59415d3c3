"""The scalers between prices and a learner: of changes, of levels, and of each window's levels.

Each is fitted on a history, and then holds only arrays. A path has the shape (N, steps, ...).
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from commodax.models.history import History, Windows

MAX_INPUT = 6.0  # in standard deviations, so that an outlier cannot cause an extreme forecast
MIN_CHANGES = 8  # a series with fewer takes the panel's volatility
# A covariate is differenced if its autocorrelation is above these. Positive ones are mostly prices,
# which can look stationary for years and then leave their range permanently.
MAX_AUTOCORRELATION, MAX_POSITIVE_AUTOCORRELATION = 0.9, 0.6
MIN_WINDOW_RANGE_SHARE = 0.01  # of the series' range; a constant window has no range of its own


def compute_moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mean and standard deviation of the finite values, over all but the last axis."""
    axes = tuple(range(values.ndim - 1))
    is_finite = np.isfinite(values)
    count = np.maximum(is_finite.sum(axis=axes), 1)
    mean = values.sum(axis=axes, where=is_finite) / count
    return mean, np.sqrt(np.square(values - mean).sum(axis=axes, where=is_finite) / count)


def compute_min_and_range(
    values: np.ndarray, axis: int | tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Minimum and range, ignoring NaN. A range of 0 is replaced by 1."""
    low = np.fmin.reduce(values, axis=axis, initial=np.nan)
    high = np.fmax.reduce(values, axis=axis, initial=np.nan)
    return np.nan_to_num(low), np.where(high > low, high - low, 1.0)


class Scaler(ABC):
    """The interface of the three scalers."""

    # The attribute for each key of the saved-model format.
    STORED_FIELDS: ClassVar[dict[str, str]]

    def to_dict(self) -> dict[str, Any]:
        return {key: getattr(self, name) for key, name in self.STORED_FIELDS.items()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """Unknown keys are ignored."""
        return cls(**{name: stored[key] for key, name in cls.STORED_FIELDS.items()})

    @abstractmethod
    def scale_prices(self, windows: Windows, path: np.ndarray) -> np.ndarray:
        """(N, steps, K), from a path (N, steps + 1, K) of the price or of its components."""

    @abstractmethod
    def scale_covariates(self, windows: Windows, steps: int, columns: np.ndarray) -> np.ndarray:
        """(N, steps, columns), NaN where unknown."""

    @abstractmethod
    def scale_targets(self, windows: Windows, future: np.ndarray) -> np.ndarray:
        """Prices (N, horizon) as a learner's targets."""

    @abstractmethod
    def unscale_outputs(self, windows: Windows, outputs: np.ndarray) -> np.ndarray:
        """The inverse of `scale_targets`, over any leading axes."""

    @abstractmethod
    def fit_component_scales(self, components: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The offset and divisor (K,) that equalize the sizes of `components` (N, steps, K)."""

    @abstractmethod
    def bound_inputs(self, inputs: np.ndarray) -> np.ndarray:
        """Scaled `inputs` with NaN imputed, and with outliers clipped if this scaler clips."""


@dataclass(frozen=True, eq=False)
class ChangeScaler(Scaler):
    """Changes, in units of a series' typical one-step change at its current price.

    A model of changes can forecast outside the range that it was trained on. A random walk's
    targets have unit variance at every step.
    """

    volatility: np.ndarray  # (S,), the root mean square of one-step changes over the base price
    min_base: np.ndarray  # (S,); NaN for a series that is not positive, whose base is 1
    is_differenced: np.ndarray  # (C,), whether a covariate enters as its change
    is_positive: np.ndarray  # (C,), whether that change is taken in logs
    covariate_mean: np.ndarray  # (C,)
    covariate_deviation: np.ndarray  # (C,)

    STORED_FIELDS: ClassVar = {
        "volatility": "volatility",
        "floor": "min_base",
        "differenced": "is_differenced",
        "positive": "is_positive",
        "centre": "covariate_mean",
        "spread": "covariate_deviation",
    }

    @classmethod
    def fit(cls, history: History) -> Self:
        min_price, _ = compute_min_and_range(history.prices, axis=1)
        # A series with no price yet takes the statistics of its panel.
        is_empty = history.first == len(history)
        min_price = np.where(is_empty, min_price[~is_empty].min(), min_price)
        min_base = np.where(min_price > 0, min_price / 10, np.nan)
        base = _get_base_price(history.prices[:, :-1], min_base[:, None])
        squares = np.square(np.diff(history.prices) / base).T
        variance, pooled = compute_moments(squares)[0], compute_moments(squares[..., None])[0]
        has_estimate = (np.isfinite(squares).sum(axis=0) >= MIN_CHANGES) & (variance > 0)
        volatility = _to_divisor(np.sqrt(np.where(has_estimate, variance, pooled)))

        covariates = history.covariates
        is_positive = compute_min_and_range(covariates, axis=(0, 1))[0] > 0
        change = compute_moments(np.diff(covariates, axis=1))[1]
        limit = np.where(is_positive, MAX_POSITIVE_AUTOCORRELATION, MAX_AUTOCORRELATION)
        is_differenced = change**2 < 2 * (1 - limit) * compute_moments(covariates)[1] ** 2
        mean, deviation = compute_moments(_make_stationary(covariates, is_differenced, is_positive))
        return cls(volatility, min_base, is_differenced, is_positive, mean, _to_divisor(deviation))

    def scale_prices(self, windows: Windows, path: np.ndarray) -> np.ndarray:
        return np.diff(path, axis=1) / self._get_units(windows, 1)[..., None]

    def scale_covariates(self, windows: Windows, steps: int, columns: np.ndarray) -> np.ndarray:
        path = windows.covariates(steps + 1, columns)
        values = _make_stationary(path, self.is_differenced[columns], self.is_positive[columns])
        return (values - self.covariate_mean[columns]) / self.covariate_deviation[columns]

    def scale_targets(self, windows: Windows, future: np.ndarray) -> np.ndarray:
        return (future - windows.prices(1)) / self._get_units(windows, future.shape[-1])

    def unscale_outputs(self, windows: Windows, outputs: np.ndarray) -> np.ndarray:
        return windows.prices(1) + outputs * self._get_units(windows, outputs.shape[-1])

    def fit_component_scales(self, components: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(components.shape[-1]), _to_divisor(compute_moments(components)[1])

    def bound_inputs(self, inputs: np.ndarray) -> np.ndarray:
        return np.clip(np.nan_to_num(inputs), -MAX_INPUT, MAX_INPUT)

    def _get_units(self, windows: Windows, horizon: int) -> np.ndarray:
        """(N, horizon): a random walk's standard deviation at each step."""
        base = _get_base_price(windows.prices(1)[:, 0], self.min_base[windows.series])
        unit = base * self.volatility[windows.series]
        return unit[:, None] * np.sqrt(np.arange(1, horizon + 1))


@dataclass(frozen=True, eq=False)
class LevelScaler(Scaler):
    """Min-max scaling, as in all three papers."""

    price_min: np.ndarray  # (S,)
    price_range: np.ndarray  # (S,)
    covariate_min: np.ndarray  # (C,)
    covariate_range: np.ndarray  # (C,)

    STORED_FIELDS: ClassVar = {
        "low": "price_min",
        "range": "price_range",
        "covariate_low": "covariate_min",
        "covariate_range": "covariate_range",
    }

    @classmethod
    def fit(cls, history: History, **fields: Any) -> Self:
        is_empty = history.first == len(history)
        pooled, own = (compute_min_and_range(history.prices, axis) for axis in ((0, 1), 1))
        low, width = (np.where(is_empty, *pair) for pair in zip(pooled, own, strict=True))
        return cls(low, width, *compute_min_and_range(history.covariates, axis=(0, 1)), **fields)

    def scale_prices(self, windows: Windows, path: np.ndarray) -> np.ndarray:
        low, width = self._get_price_bounds(windows)
        scaled = path[:, 1:] / width[..., None]
        # The first channel is the price or its lowest-frequency component, which holds the level.
        scaled[..., 0] -= low / width
        return scaled

    def scale_covariates(self, windows: Windows, steps: int, columns: np.ndarray) -> np.ndarray:
        path = windows.covariates(steps, columns)
        return (path - self.covariate_min[columns]) / self.covariate_range[columns]

    def scale_targets(self, windows: Windows, future: np.ndarray) -> np.ndarray:
        low, width = self._get_price_bounds(windows)
        return (future - low) / width

    def unscale_outputs(self, windows: Windows, outputs: np.ndarray) -> np.ndarray:
        low, width = self._get_price_bounds(windows)
        return low + outputs * width

    def fit_component_scales(self, components: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return compute_min_and_range(components, axis=(0, 1))

    def bound_inputs(self, inputs: np.ndarray) -> np.ndarray:
        return np.nan_to_num(inputs, nan=0.5)

    def _get_price_bounds(self, windows: Windows) -> tuple[np.ndarray, np.ndarray]:
        """Each row's minimum and range, both (N, 1)."""
        return self.price_min[windows.series, None], self.price_range[windows.series, None]


@dataclass(frozen=True, eq=False)
class WindowScaler(LevelScaler):
    """Min-max scaling of each row by its own `lookback` dates, so that no level is out of range."""

    lookback: int = 10

    STORED_FIELDS: ClassVar = LevelScaler.STORED_FIELDS | {"lookback": "lookback"}

    def scale_covariates(self, windows: Windows, steps: int, columns: np.ndarray) -> np.ndarray:
        path = windows.covariates(max(steps, self.lookback), columns)
        low, width = compute_min_and_range(path, axis=1)
        return (path[:, -steps:] - low[:, None]) / width[:, None]

    def _get_price_bounds(self, windows: Windows) -> tuple[np.ndarray, np.ndarray]:
        prices = windows.prices(self.lookback)
        min_width = MIN_WINDOW_RANGE_SHARE * self.price_range[windows.series]
        return prices.min(axis=1)[:, None], np.maximum(np.ptp(prices, axis=1), min_width)[:, None]


def shrink_rows(inputs: np.ndarray) -> np.ndarray:
    """`inputs` (N, steps, K), with each row scaled down as a whole to at most `MAX_INPUT`.

    A regression on collinear components has large coefficients that cancel. Clipping one value
    breaks that cancellation, whereas scaling the row only shrinks the forecast toward no-change.
    """
    inputs = np.nan_to_num(inputs)
    return inputs / np.maximum(np.abs(inputs).max(axis=(1, 2), keepdims=True) / MAX_INPUT, 1)


def _to_divisor(deviation: np.ndarray) -> np.ndarray:
    return np.where(deviation > 0, deviation, 1.0)


def _get_base_price(price: np.ndarray, min_base: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(min_base), 1.0, np.maximum(np.abs(price), min_base))


def _make_stationary(
    path: np.ndarray, is_differenced: np.ndarray, is_positive: np.ndarray
) -> np.ndarray:
    """A path (N, steps + 1, C) as (N, steps, C), each column as its level or its change."""
    logs = np.log(np.where(path > 0, path, np.nan))
    return np.where(is_differenced, np.diff(np.where(is_positive, logs, path), axis=1), path[:, 1:])
