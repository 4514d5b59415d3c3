"""The percentiles of a figure: the model's own where it has them, and otherwise calibrated."""

from collections.abc import Iterable
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from commodax.benchmark.evaluation.folds import find_last_rows
from commodax.benchmark.forecasting.backtests import BacktestResults
from commodax.benchmark.scoring.benchmarks import NO_CHANGE
from commodax.models.calibration import calibrate_average_quantiles
from commodax.models.forecast import Forecast
from commodax.models.support import get_soft_floor

BASE_LEVELS = (2.5, 97.5, *range(1, 100))  # for the fan chart, and to interpolate probabilities
INTERVAL_LEVELS = np.array([10.0, 90.0])


class FigurePercentiles(NamedTuple):
    """One model's percentiles of one figure."""

    bounds: np.ndarray  # (2, N): P10 and P90 at every row of the backtest
    final: np.ndarray  # (levels, S): every level at each series' last row
    is_own: bool  # whether they come from the model's own distribution


class IntervalEstimator:
    """Caches each result, because calibration pools all series of `results`."""

    def __init__(self, results: BacktestResults, extra_levels: Iterable[float] = ()) -> None:
        self.levels = sorted({*BASE_LEVELS, *extra_levels})
        self.floor = get_soft_floor(results.windows, results.history)
        self._results, self._last_rows = results, find_last_rows(results.windows)
        self._cache: dict[tuple[str, bytes], FigurePercentiles] = {}

    def estimate(self, model: str, weights: np.ndarray) -> FigurePercentiles:
        """For the average of `model`'s paths under `weights` (steps,)."""
        key = model, weights.tobytes()
        if key not in self._cache:
            own = _get_own_distribution(self._results.by_name[model].prediction, weights)
            all_rows = np.arange(len(self._results.windows))
            bounds, final = (
                own.map_arrays(itemgetter(np.s_[..., rows])).compute_quantiles(levels / 100)
                if own
                else self._calibrate_with_floor(model, weights, levels, rows)
                for levels, rows in (
                    (INTERVAL_LEVELS, all_rows),
                    (np.array(self.levels), self._last_rows),
                )
            )
            self._cache[key] = FigurePercentiles(bounds, final, own is not None)
        return self._cache[key]

    def _calibrate_with_floor(
        self, model: str, weights: np.ndarray, levels: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        """(levels, rows), widened where the forecast is below the soft floor.

        A trend toward zero must end, and no backtest error says when. The further the forecast is
        below the floor, the closer its P90 comes to no-change's, with P10 symmetric in logs.
        """
        quantiles = self._calibrate(model, weights, levels, rows)
        forecast = self._results.by_name[model].paths[rows] @ weights
        if (is_floored := (forecast < self.floor[rows]) & (forecast > 0)).any():
            rows, forecast = rows[is_floored], forecast[is_floored]
            price = self._results.windows[rows].prices(1)[:, 0]
            distance = (levels[:, None] - 50) / 40  # -1 at P10, and 1 at P90
            naive = self._calibrate(NO_CHANGE, weights, levels, rows)
            factor = naive / price * (price / forecast) ** distance
            quantiles[:, is_floored] *= factor ** (1 - forecast / self.floor[rows])
        return quantiles

    def _calibrate(
        self, model: str, weights: np.ndarray, levels: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        results = self._results
        paths = results.by_name[model].paths[None]
        return calibrate_average_quantiles(
            results.windows, results.history, paths, weights, levels / 100, rows
        )[:, 0]


def _get_own_distribution(prediction: Forecast, weights: np.ndarray) -> Forecast | None:
    """(N,) for one figure. An average needs sample paths: quantiles cannot be summed over steps."""
    steps = np.flatnonzero(weights)
    if len(steps) == 1 and prediction.has_distribution:
        return prediction.map_arrays(itemgetter(np.s_[..., steps[0]]))
    if prediction.samples is None:
        return None
    return Forecast(prediction.point @ weights, samples=prediction.samples @ weights)
