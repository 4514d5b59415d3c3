"""A point forecast with the model's own predictive distribution, if it has one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any

import numpy as np

from commodax.optimizers.errors import ConfigError

DECILES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


@dataclass(frozen=True, eq=False)
class Forecast:
    """What `predict` returns in place of an array when the model has quantiles or sample paths."""

    point: np.ndarray  # (..., N, horizon)
    quantiles: Mapping[float, np.ndarray] = field(default_factory=dict)  # by level, as `point`
    samples: np.ndarray | None = None  # (paths, *point.shape)

    @property
    def has_distribution(self) -> bool:
        return bool(self.quantiles) or self.samples is not None

    def map_arrays(self, function: Callable[[np.ndarray], np.ndarray]) -> "Forecast":
        """Apply `function` to every array. It must accept the extra leading axis of `samples`."""
        return combine_forecasts([self], lambda arrays: function(arrays[0]))

    def compute_quantiles(self, levels: Sequence[float] = DECILES) -> np.ndarray:
        """(levels, *point.shape), from `quantiles` if there are any, and otherwise `samples`.

        Crossed quantiles are sorted (Chernozhukov et al. 2010). Other levels are interpolated and
        extrapolated linearly in the normal score, which is exact for a normal distribution.
        """
        if not self.quantiles:
            return np.quantile(self.samples, levels, axis=0)
        values = np.sort(np.stack(list(self.quantiles.values())), axis=0)
        known, requested = (
            np.array([NormalDist().inv_cdf(round(float(level), 6)) for level in each])
            for each in (sorted(self.quantiles), levels)
        )
        lower = np.clip(np.searchsorted(known, requested, side="right") - 1, 0, len(known) - 2)
        weight = (requested - known[lower]) / (known[lower + 1] - known[lower])
        weight = weight.reshape(-1, *[1] * self.point.ndim)
        return (1 - weight) * values[lower] + weight * values[lower + 1]


def to_forecast(prediction: Any) -> Forecast:
    """The return value of a `predict`, as a validated `Forecast` of float64 arrays."""
    if not isinstance(prediction, Forecast):
        return Forecast(np.asarray(prediction, np.float64))
    forecast = prediction.map_arrays(lambda array: np.asarray(array, np.float64))
    shape, levels = forecast.point.shape, sorted(forecast.quantiles)
    if len(levels) == 1 or not all(0 < level < 1 for level in levels):
        raise ConfigError(
            "Forecast.quantiles needs two or more levels between 0 and 1, such as 0.1 and 0.9, "
            f"not {levels}"
        )
    for level, values in forecast.quantiles.items():
        if values.shape != shape:
            raise ConfigError(
                f"Forecast.quantiles[{level}] must have the shape of `point`, {shape}, "
                f"not {values.shape}"
            )
    if (samples := forecast.samples) is not None and (
        samples.shape[1:] != shape or not len(samples)
    ):
        raise ConfigError(
            f"Forecast.samples must have the shape (paths, *{shape}), not {samples.shape}"
        )
    return forecast


def combine_forecasts(
    forecasts: Sequence[Forecast], function: Callable[[list[np.ndarray]], np.ndarray]
) -> Forecast:
    """Apply `function`, such as a concatenation, to each list of corresponding arrays."""
    first = forecasts[0]
    for other in forecasts[1:]:
        if _describe_layout(other) != _describe_layout(first):
            raise ConfigError(
                f"predict returned {_describe_layout(first)} in one call, and "
                f"{_describe_layout(other)} in another"
            )
    return Forecast(
        function([each.point for each in forecasts]),
        {
            level: function([each.quantiles[level] for each in forecasts])
            for level in first.quantiles
        },
        None if first.samples is None else function([each.samples for each in forecasts]),
    )


def _describe_layout(forecast: Forecast) -> str:
    path_count = 0 if forecast.samples is None else len(forecast.samples)
    return f"quantile levels {sorted(forecast.quantiles)} and {path_count} sample paths"
