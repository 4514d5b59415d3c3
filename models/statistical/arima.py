"""ARIMA with its order chosen automatically, after Hyndman and Khandakar (2008)."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from commodax.models.statistical.arma import (
    compute_exact_residuals,
    compute_innovations,
    has_roots_within,
    to_polynomial,
    to_reflections,
)
from commodax.models.statistical.least_squares import minimize_squares
from commodax.models.statistical.process import Processes, ProcessForecaster, compute_aicc
from commodax.optimizers.checks import require_count

MAX_INVERSE_ROOT = 0.99  # forecasts are unstable nearer to the unit circle
MAX_REFLECTION = 0.999  # bounds the likelihood's search to stationary, invertible processes
KPSS_CRITICAL_VALUE = 0.463  # at 5%, for a constant level (Kwiatkowski et al. 1992, table 1)
MIN_VALUES_PER_COEFFICIENT = 10
MAX_LONG_AR_ORDER = 15


@dataclass(frozen=True)
class Arima(ProcessForecaster):
    """A KPSS test decides whether to difference, and AICc picks p, q and whether there is drift.

    Every order is screened by Hannan and Rissanen's regressions, which are far cheaper than a
    likelihood fit, and only the best is fitted by exact maximum likelihood.
    """

    max_p: int = 3
    max_q: int = 2
    uses_kalman_filter = True

    def __post_init__(self) -> None:
        require_count("model.max_p", self.max_p, 0)
        require_count("model.max_q", self.max_q, 0)

    def get_max_orders(self) -> tuple[int, int]:
        return self.max_p, self.max_q

    def estimate(self, values: np.ndarray) -> Processes:
        processes = Processes.create_random_walks(len(values), self.max_p, self.max_q)
        has_unit_root = compute_kpss_statistic(values) > KPSS_CRITICAL_VALUE
        for is_integrated in np.unique(has_unit_root):
            rows = has_unit_root == is_integrated
            stationary = np.diff(values[rows], n=int(is_integrated))
            selected, orders = self._select_orders(stationary, bool(is_integrated))
            for p, q in np.unique(orders[orders.any(axis=1)], axis=0):
                _maximize_likelihood(selected, stationary, (orders == (p, q)).all(axis=1), p, q)
            processes.assign_rows(rows, selected)
        return processes

    def _select_orders(
        self, values: np.ndarray, is_integrated: bool
    ) -> tuple[Processes, np.ndarray]:
        """Each row's screened process with the lowest AICc, and its orders p and q (S, 2)."""
        count, length = values.shape
        best = Processes.create_random_walks(count, self.max_p, self.max_q)
        best_orders, best_aicc = np.zeros((count, 2), int), np.full(count, np.inf)
        max_total = length // MIN_VALUES_PER_COEFFICIENT
        max_p, max_q = min(self.max_p, max_total), min(self.max_q, max_total)
        mean = values.mean(axis=1)
        gram, covariances = _compute_screening_moments(values - mean[:, None], max_p, max_q)
        for p, q in product(range(max_p + 1), range(max_q + 1)):
            if p + q > max_total:
                continue
            columns = np.r_[:p, max_p : max_p + q]
            solution = _solve_regression(
                gram[:, columns[:, None], columns], covariances[:, columns]
            )
            ar, ma = np.insert(-solution[:, :p], 0, 1, 1), np.insert(solution[:, p:], 0, 1, 1)
            rows = np.flatnonzero(_is_stable(ar, ma))
            for has_mean in (True, False)[: 1 + is_integrated] if len(rows) else ():
                centred = values[rows] - has_mean * mean[rows, None]
                innovations = compute_innovations(ar[rows], ma[rows], centred)
                aicc = compute_aicc(np.vecdot(innovations, innovations), length, p + q + has_mean)
                is_better = aicc < best_aicc[rows]
                improved = rows[is_better]
                best_aicc[improved], best_orders[improved] = aicc[is_better], (p, q)
                flags = np.array(is_integrated), np.array(p + q + has_mean)
                candidate = Processes(ar[improved], ma[improved], has_mean * mean[improved], *flags)
                best.assign_rows(improved, candidate)
        return best, best_orders


def compute_kpss_statistic(values: np.ndarray) -> np.ndarray:
    """(S,), for the hypothesis that each row of `values` (S, n) is stationary about its mean."""
    length, centred = values.shape[1], values - values.mean(axis=1, keepdims=True)
    lag_count = int(3 * np.sqrt(length) / 13)
    long_run_sum = np.vecdot(centred, centred) + sum(
        2 * (1 - lag / (lag_count + 1)) * np.vecdot(centred[:, lag:], centred[:, :-lag])
        for lag in range(1, lag_count + 1)
    )
    return np.sum(np.cumsum(centred, axis=1) ** 2, axis=1) / (length * long_run_sum)


def _compute_screening_moments(
    centred: np.ndarray, max_p: int, max_q: int
) -> tuple[np.ndarray, np.ndarray]:
    """X'X and X'y, where X holds past values and the past residuals of a long autoregression."""
    lags = _build_lags(centred, max(min(centred.shape[1] // 5, MAX_LONG_AR_ORDER), max_p))
    coefficients = _solve_regression(lags @ lags.mT, np.matvec(lags, centred))
    residuals = centred - np.vecmat(coefficients, lags)
    regressors = np.concatenate([lags[:, :max_p], _build_lags(residuals, max_q)], axis=1)
    return regressors @ regressors.mT, np.matvec(regressors, centred)


def _build_lags(values: np.ndarray, count: int) -> np.ndarray:
    """(S, count, n): the values 1..count steps earlier, 0 before the start."""
    padded = np.pad(values, ((0, 0), (count, 0)))
    return sliding_window_view(padded, values.shape[1], axis=1)[:, -2::-1].copy()


def _solve_regression(gram: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """The small ridge keeps the equations solvable for a deterministic series."""
    return np.linalg.solve(gram + 1e-8 * np.eye(gram.shape[-1]), covariances[..., None])[..., 0]


def _is_stable(ar: np.ndarray, ma: np.ndarray) -> np.ndarray:
    return has_roots_within(ar, MAX_INVERSE_ROOT) & has_roots_within(ma, MAX_INVERSE_ROOT)


def _maximize_likelihood(
    processes: Processes, values: np.ndarray, has_order: np.ndarray, p: int, q: int
) -> None:
    """Refit the rows `has_order` in place. A row keeps its coefficients if the fit is unstable."""

    def compute_residuals(reflections: np.ndarray, centred: np.ndarray) -> np.ndarray:
        ar, ma = to_polynomial(reflections[..., :p]), to_polynomial(reflections[..., p:])
        return compute_exact_residuals(ar, ma, centred)

    rows = np.flatnonzero(has_order)
    polynomials = processes.ar[rows, : p + 1], processes.ma[rows, : q + 1]
    start = np.hstack([to_reflections(polynomial) for polynomial in polynomials])
    centred = values[rows] - processes.mean[rows, None]
    reflections, _ = minimize_squares(
        compute_residuals, centred, start, -MAX_REFLECTION, MAX_REFLECTION
    )
    ar, ma = to_polynomial(reflections[:, :p]), to_polynomial(reflections[:, p:])
    is_stable = _is_stable(ar, ma)
    processes.ar[rows[is_stable], : p + 1] = ar[is_stable]
    processes.ma[rows[is_stable], : q + 1] = ma[is_stable]
