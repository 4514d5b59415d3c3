"""The classical baselines, fitted to each series alone: ARIMA, exponential smoothing and Theta."""

from commodax.models.statistical.arima import Arima
from commodax.models.statistical.smoothing import Ets, Theta

__all__ = ["Arima", "Ets", "Theta"]
