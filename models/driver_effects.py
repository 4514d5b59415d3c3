"""The same-period effect of drivers on prices, for forecasts that are conditional on a scenario.

Changes in each series are regressed on simultaneous changes in the drivers, with an intercept. Both
are in logs where they are positive, so a coefficient is then an elasticity. It measures how the two
have moved together, and is not evidence of causation.
"""

from dataclasses import dataclass

import numpy as np

MIN_CHANGE_COUNT = 20  # plus one for each driver; with fewer, the coefficients are 0


@dataclass(frozen=True)
class DriverEffects:
    """Least-squares estimates for S series and D drivers, from a trailing window at each date."""

    coefficients: np.ndarray  # (S, T, D); column t uses only the data up to t
    is_identified: np.ndarray  # (S,): enough changes in the last window, and no collinear drivers
    change_counts: np.ndarray  # (S,), in the last window
    r_squared: np.ndarray  # (S,), in the last window
    # (S, n, D): each date's first-order contribution to the last coefficients' error
    influence: np.ndarray
    bandwidth: int  # of the Newey-West estimator, in dates

    @property
    def standard_errors(self) -> np.ndarray:
        """(S, D), of the last coefficients."""
        return _compute_long_run_deviation(np.moveaxis(self.influence, 1, 0), self.bandwidth)

    def compute_standard_error(self, gradients: np.ndarray) -> np.ndarray:
        """(K,): of K functions of the last coefficients, with these `gradients` (K, S, D)."""
        terms = np.einsum("snd,ksd->nk", self.influence, gradients)
        return _compute_long_run_deviation(terms, self.bandwidth)


def estimate_effects(
    levels: np.ndarray, drivers: np.ndarray, lag: int, window: int
) -> DriverEffects:
    """Regress `lag`-step changes in `levels` (S, T) on those in `drivers` (S or 1, T, D).

    Each estimate uses the last `window` dates, skipping changes with a NaN.
    """
    response, changes = _difference(levels, lag), _difference(drivers, lag)
    changes = np.broadcast_to(changes, (*levels.shape, drivers.shape[2]))
    is_valid = np.isfinite(response) & np.isfinite(changes).all(axis=2)
    # Unit-size regressors make the rank test independent of the drivers' units.
    scale = np.abs(np.where(is_valid[..., None], changes, 0)).max(axis=1, keepdims=True)
    scale = np.where(scale > 0, scale, 1)
    design = np.where(is_valid[..., None], np.insert(changes / scale, 0, 1, axis=2), 0)
    response = np.where(is_valid, response, 0)

    gram = _sum_window(design[..., :, None] * design[..., None, :], window)
    moments = _sum_window(design * response[..., None], window)
    counts, column_count = gram[..., 0, 0].round(), design.shape[2]
    is_identified = counts >= (MIN_CHANGE_COUNT + column_count - 1) * lag
    is_identified &= np.linalg.matrix_rank(gram, hermitian=True, rtol=1e-9) == column_count
    inverse = np.linalg.inv(np.where(is_identified[..., None, None], gram, np.eye(column_count)))
    coefficients = np.einsum("stij,stj->sti", inverse, moments) * is_identified[..., None]

    design, response = design[:, -window:], response[:, -window:]
    residuals = response - np.einsum("sni,si->sn", design, coefficients[:, -1])
    count = np.maximum(counts[:, -1], column_count + 1)
    total_squares = (response**2).sum(axis=1) - response.sum(axis=1) ** 2 / count
    correction = np.sqrt(count / (count - column_count))[:, None]
    influence = (design @ inverse[:, -1]) * (residuals * correction)[..., None]
    return DriverEffects(
        coefficients=coefficients[..., 1:] / scale,
        is_identified=is_identified[:, -1],
        change_counts=counts[:, -1].astype(int),
        r_squared=1
        - (residuals**2).sum(axis=1) / np.where(total_squares > 0, total_squares, np.nan),
        influence=influence[..., 1:] / scale,
        bandwidth=2 * (lag - 1) + round(len(response[0]) ** (1 / 3) / 2),
    )


def _difference(values: np.ndarray, lag: int) -> np.ndarray:
    changes = np.full(values.shape, np.nan)
    changes[:, lag:] = values[:, lag:] - values[:, :-lag]
    return changes


def _sum_window(terms: np.ndarray, window: int) -> np.ndarray:
    """Trailing sums of `window` entries along axis 1."""
    totals = np.cumsum(terms, axis=1)
    totals[:, window:] -= totals[:, :-window].copy()
    return totals


def _compute_long_run_deviation(terms: np.ndarray, bandwidth: int) -> np.ndarray:
    """The Newey-West standard deviation of the sum of `terms` along axis 0."""
    variance = (terms**2).sum(axis=0)
    for lag in range(1, bandwidth + 1):
        variance += 2 * (1 - lag / (bandwidth + 1)) * (terms[lag:] * terms[:-lag]).sum(axis=0)
    return np.sqrt(np.maximum(variance, 0))
