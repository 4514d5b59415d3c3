"""Training rows by series and date, and their sufficient statistics."""

from dataclasses import dataclass

import numpy as np

from commodax.models.auto.shrinkage import Moments
from commodax.models.history import History, Windows

HALF_LIFE_DAYS = 15 * 365  # of a row's weight


@dataclass(frozen=True)
class TrainingPanel:
    """Zeros fill the dates on which a series has no row."""

    signals: np.ndarray  # (S, D, F)
    date_weights: np.ndarray  # (D,)
    row_indices: tuple[np.ndarray, np.ndarray]  # each row's series and date

    @classmethod
    def build(cls, rows: np.ndarray, windows: Windows, history: History) -> "TrainingPanel":
        """From the signals `rows` (N, F) of `windows`."""
        dates, date_indices = np.unique(windows.dates, return_inverse=True)
        signals = np.zeros((len(history.prices), len(dates), rows.shape[1]))
        signals[windows.series, date_indices] = rows
        weights = 0.5 ** ((history.dates[-1] - dates).astype(float) / HALF_LIFE_DAYS)
        return cls(signals, weights, (windows.series, date_indices))

    def compute_moments(
        self, target: np.ndarray, prior_mean: np.ndarray, max_residual: float
    ) -> Moments:
        """For `target` (N,), clipped to within `max_residual` of the prior's forecast."""
        y = np.full(self.signals.shape[:2], np.nan)
        y[self.row_indices] = target
        weights, prior_forecast = self.date_weights * ~np.isnan(y), self.signals @ prior_mean
        residuals = np.nan_to_num(y - prior_forecast).clip(-max_residual, max_residual)
        y, weighted = prior_forecast + residuals, (self.signals * weights[..., None]).mT
        clustered, independent = (residuals.sum(axis=0) ** 2).sum(), (residuals**2).sum()
        return Moments(
            xx=weighted @ self.signals,
            xy=np.matvec(weighted, y),
            yy=(weights * y**2).sum(axis=1),
            row_count=weights.sum(axis=1),
            design_effect=clustered / independent if clustered > independent else 1.0,
        )
