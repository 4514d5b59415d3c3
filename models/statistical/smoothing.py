"""Exponential smoothing, and the Theta method that is built on it.

Each model is fitted as the ARIMA process that it equals, from a level at the first price and a
trend of 0. Under that initialization, least squares is maximum likelihood.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from commodax.models.statistical.arma import compute_innovations
from commodax.models.statistical.least_squares import minimize_squares
from commodax.models.statistical.process import Processes, ProcessForecaster, compute_aicc

# Each parameter's start, lower bound and upper bound.
ALPHA = (0.8, 0.05, 0.9999)  # below 0.05, the initial level would dominate the forecast
BETA_OVER_ALPHA = (0.125, 0.0001, 0.9999)
PHI = (0.9, 0.8, 0.98)

Polynomials = tuple[np.ndarray, np.ndarray]  # ar and ma


@dataclass(frozen=True)
class Ets(ProcessForecaster):
    """ETS(A,N,N) or ETS(A,Ad,N), whichever has the lower AICc (Hyndman et al. 2008)."""

    def estimate(self, values: np.ndarray) -> Processes:
        simple, simple_aicc = _fit_smoothing(values, _to_simple_arima, [ALPHA])
        damped, damped_aicc = _fit_smoothing(
            values, _to_damped_arima, [ALPHA, BETA_OVER_ALPHA, PHI]
        )
        is_simple = simple_aicc <= damped_aicc
        damped.assign_rows(
            is_simple, Processes(*(each[is_simple] for each in vars(simple).values()))
        )
        return damped


@dataclass(frozen=True)
class Theta(ProcessForecaster):
    """Simple smoothing that drifts at half the slope of the trend (Hyndman and Billah 2003)."""

    def estimate(self, values: np.ndarray) -> Processes:
        slope = np.polyfit(np.arange(values.shape[1]), values.T, 1)[0]
        simple, _ = _fit_smoothing(values, _to_simple_arima, [ALPHA])
        return replace(simple, mean=slope / 2, parameter_count=simple.parameter_count + 1)


def _to_simple_arima(alpha: np.ndarray) -> Polynomials:
    """ETS(A,N,N) is an ARIMA(0,1,1)."""
    one = np.ones_like(alpha)
    return one[..., None], np.stack([one, alpha - 1], axis=-1)


def _to_damped_arima(alpha: np.ndarray, beta_ratio: np.ndarray, phi: np.ndarray) -> Polynomials:
    """ETS(A,Ad,N) is an ARIMA(1,1,2)."""
    one, beta = np.ones_like(alpha), beta_ratio * alpha
    ma = [one, alpha + phi * beta - 1 - phi, (1 - alpha) * phi]
    return np.stack([one, -phi], axis=-1), np.stack(ma, axis=-1)


def _fit_smoothing(
    values: np.ndarray,
    to_arima: Callable[..., Polynomials],
    ranges: Sequence[tuple[float, float, float]],
) -> tuple[Processes, np.ndarray]:
    """The process of each row of `values` (S, n), and its AICc."""

    def compute_residuals(parameters: np.ndarray, changes: np.ndarray) -> np.ndarray:
        return compute_innovations(*to_arima(*np.unstack(parameters, axis=-1)), changes)

    (count, length), (start, lower, upper) = values.shape, np.transpose(ranges)
    parameters, squared_error = minimize_squares(
        compute_residuals, np.diff(values), np.tile(start, (count, 1)), lower, upper
    )
    processes = Processes(
        *to_arima(*parameters.T), np.zeros(count), np.ones(count, bool), np.full(count, len(ranges))
    )
    return processes, compute_aicc(squared_error, length, len(ranges))
