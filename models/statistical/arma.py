"""The algebra of ar(B) x = ma(B) noise, for a batch of series at once.

Polynomials in the lag operator B are (..., order + 1), and start with 1. A batch is concatenated
into one banded matrix, so that LAPACK filters it in one call and no Python loop runs over time.
"""

__lazy_modules__ = ["scipy.linalg.lapack"]

import numpy as np
from scipy.linalg.lapack import dpbtrf, dtbtrs

DOUBLING_COUNT = 11  # sums 2,048 terms, which is exact for inverse roots of modulus below 0.99
MAX_VARIANCE = 1e12  # relative to the noise; rounding errors dominate above it


def multiply_polynomial(polynomial: np.ndarray, values: np.ndarray) -> np.ndarray:
    """polynomial(B) `values` (..., n), with zeros before the first value."""
    product = polynomial[..., :1] * values
    for lag in range(1, polynomial.shape[-1]):
        product[..., lag:] += polynomial[..., lag, None] * values[..., :-lag]
    return product


def compute_innovations(ar: np.ndarray, ma: np.ndarray, values: np.ndarray) -> np.ndarray:
    """ar(B) / ma(B) `values` (..., n), with zeros before the first value. `ma` is invertible."""
    filtered = multiply_polynomial(ar, values)
    if ma.shape[-1] == 1:
        return filtered
    return _solve_banded(_repeat_columns(ma, filtered.shape), filtered, is_unit_diagonal=True)


def compute_exact_residuals(ar: np.ndarray, ma: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(..., n), whose sum of squares is least where the exact Gaussian likelihood is greatest.

    ar(B) x has a banded covariance matrix, whose Cholesky factor whitens it (Ansley 1979). The
    residuals are multiplied by the n-th root of that factor's determinant. They are NaN where the
    matrix is numerically singular.
    """
    filtered = multiply_polynomial(ar, values)
    dimension = max(ar.shape[-1] - 1, ma.shape[-1])
    ar, loading = pad_polynomial(ar, dimension + 1), pad_polynomial(ma, dimension)
    autocovariances = multiply_polynomial(loading, loading[..., ::-1])[..., ::-1]
    bands = _repeat_columns(autocovariances, filtered.shape)
    # The first values also depend on the state before them, which replaces the unobserved noise.
    transition = build_transition(ar)
    weights = multiply_polynomial(loading[..., None, :], np.eye(dimension))
    with np.errstate(over="ignore", invalid="ignore"):
        state_covariance = compute_state_covariance(transition, loading)
        head = transition @ state_covariance @ transition.mT + weights.mT @ weights
    # LAPACK reports a matrix of zeros as singular, but would carry NaN into the next series.
    head = np.where((np.abs(head) < MAX_VARIANCE).all(axis=(-2, -1), keepdims=True), head, 0)
    for index in range(dimension):
        bands[..., index, : dimension - index] = head[..., index:, index]
    factor, is_singular = _factorize_banded(bands)
    scale = np.where(is_singular, np.nan, np.exp(np.log(factor[..., 0]).mean(axis=-1)))
    return _solve_banded(factor, filtered, is_unit_diagonal=False) * scale[..., None]


def pad_polynomial(polynomial: np.ndarray, length: int) -> np.ndarray:
    """(..., length), with zeros for the higher powers."""
    zeros = np.zeros((*polynomial.shape[:-1], length - polynomial.shape[-1]))
    return np.concatenate([polynomial, zeros], axis=-1)


def build_transition(ar: np.ndarray) -> np.ndarray:
    """(..., r, r): the companion matrix of `ar` (..., r + 1), in Harvey's state-space form."""
    dimension = ar.shape[-1] - 1
    return np.eye(dimension, k=1) - ar[..., 1:, None] * np.eye(1, dimension)


def compute_state_covariance(transition: np.ndarray, loading: np.ndarray) -> np.ndarray:
    """(..., r, r): the stationary covariance for noise of variance 1, by the doubling algorithm."""
    covariance = loading[..., :, None] * loading[..., None, :]
    for _ in range(DOUBLING_COUNT):
        covariance = covariance + transition @ covariance @ transition.mT
        transition = transition @ transition
    return covariance


def to_polynomial(reflections: np.ndarray) -> np.ndarray:
    """The Levinson recursion. Reflection coefficients in (-1, 1) give a stable polynomial."""
    polynomial = np.ones((*reflections.shape[:-1], 1))
    for order in range(reflections.shape[-1]):
        polynomial = pad_polynomial(polynomial, order + 2)
        polynomial = polynomial + reflections[..., order, None] * polynomial[..., ::-1]
    return polynomial


def to_reflections(polynomial: np.ndarray) -> np.ndarray:
    """The inverse of `to_polynomial`. An unstable polynomial has a value outside (-1, 1)."""
    reflections = np.empty_like(polynomial[..., 1:])
    with np.errstate(all="ignore"):
        for order in reversed(range(reflections.shape[-1])):
            reflections[..., order], last = polynomial[..., -1], polynomial[..., -1:]
            polynomial = ((polynomial - last * polynomial[..., ::-1]) / (1 - last**2))[..., :-1]
    return reflections


def has_roots_within(polynomial: np.ndarray, radius: float) -> np.ndarray:
    """(...,): whether every inverse root has a modulus below `radius` (the Schur-Cohn test)."""
    scaled = polynomial / radius ** np.arange(polynomial.shape[-1])
    return (np.abs(to_reflections(scaled)) < 1).all(axis=-1)


def _repeat_columns(column: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(*shape, k): the lower band of one Toeplitz matrix for each series, by column."""
    bands = np.repeat(column[..., None, :], shape[-1], axis=-2)
    for lag in range(1, column.shape[-1]):
        bands[..., -lag:, lag] = 0  # These entries would couple a series to the next one.
    return bands


def _solve_banded(bands: np.ndarray, values: np.ndarray, is_unit_diagonal: bool) -> np.ndarray:
    matrix, diagonal = bands.reshape(-1, bands.shape[-1]).T, "U" if is_unit_diagonal else "N"
    return dtbtrs(matrix, values.reshape(-1, 1), "L", diag=diagonal)[0].reshape(values.shape)


def _factorize_banded(bands: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The Cholesky factors, and which matrices were singular and were replaced by the identity."""
    is_singular = np.zeros(bands.shape[:-2], bool)
    while True:
        factor, failed_column = dpbtrf(bands.reshape(-1, bands.shape[-1]).T, lower=1)
        if not failed_column:
            return factor.T.reshape(bands.shape), is_singular
        index = np.unravel_index((failed_column - 1) // bands.shape[-2], is_singular.shape)
        bands[index], is_singular[index] = np.eye(1, bands.shape[-1]), True
