"""A regression for each series, shrunk toward the panel's, which is shrunk toward a prior.

    coefficients of series s = prior mean + common effect + effect of series s

Both effects are normal with mean 0 and one variance for each group of features. The variances are
estimated by evidence maximization (MacKay 1992) under a hyperprior, so a group that predicts
nothing stays near its prior mean, and one that clearly does is barely shrunk.
"""

from dataclasses import dataclass

import numpy as np

ITERATION_COUNT = 8
INITIAL_VARIANCE = 0.25  # large, because the iteration cannot escape from a small variance
PRIOR_STRENGTH = 5.0  # the hyperprior's weight, in well-determined coefficients
# The prior variance of a scaled move, and its weight in rows.
NOISE_VARIANCE, NOISE_PRIOR_ROWS = 1.5, 10


@dataclass(frozen=True)
class Moments:
    """The sufficient statistics of S series with F features."""

    xx: np.ndarray  # (S, F, F)
    xy: np.ndarray  # (S, F)
    yy: np.ndarray  # (S,)
    row_count: np.ndarray  # (S,), weighted
    design_effect: float  # the variance inflation from errors that correlate across series

    def compute_squared_error(self, coefficients: np.ndarray) -> np.ndarray:
        """(S,) for coefficients (S, F) or (F,)."""
        return self.yy - np.vecdot(coefficients, 2 * self.xy - np.matvec(self.xx, coefficients))


@dataclass(frozen=True)
class Prior:
    """The coefficients' means, and the standard deviations of the two effects."""

    mean: np.ndarray  # (F,)
    common_std: np.ndarray  # (F,)
    series_std: np.ndarray  # (F,)
    group: np.ndarray  # (F,), equal for features that share their variances


@dataclass(frozen=True)
class Posterior:
    """The result of the regression."""

    coefficients: np.ndarray  # (S, F)
    log_bayes_factor: float  # against all coefficients being 0


def fit_hierarchical_regression(moments: Moments, prior: Prior) -> Posterior:
    """Alternate between the coefficients and the variances."""
    same_group = (prior.group[:, None] == prior.group).astype(float)
    common_variance = np.full(len(same_group), INITIAL_VARIANCE)
    series_variance = np.full(moments.xy.shape, INITIAL_VARIANCE)
    noise = null_noise = _estimate_noise(moments.yy, moments.row_count)
    for _ in range(ITERATION_COUNT):
        common, own = _infer_effects(moments, prior.mean, noise, common_variance, series_variance)
        coefficients = prior.mean + common.mean + own.mean
        squared_error = moments.compute_squared_error(coefficients)
        noise = _estimate_noise(squared_error, moments.row_count - own.determination.sum(axis=1))
        common_variance = common.update_variance(prior.common_std, same_group)
        series_variance = own.update_variance(prior.series_std, same_group)
    noise_ratio = null_noise / _estimate_noise(squared_error, moments.row_count)
    log_likelihood_ratio = (moments.row_count + NOISE_PRIOR_ROWS) * np.log(noise_ratio) / 2
    evidence = (log_likelihood_ratio - own.compute_occam_penalty()).sum() / moments.design_effect
    return Posterior(coefficients, float(evidence - common.compute_occam_penalty()))


@dataclass(frozen=True)
class _Effect:
    """A normal posterior, or one for each series, and the variances of its prior."""

    mean: np.ndarray  # (..., F)
    covariance: np.ndarray  # (..., F, F)
    prior_variance: np.ndarray  # (..., F)

    @property
    def determination(self) -> np.ndarray:
        """MacKay's gamma: 0 for a coefficient set by its prior, and 1 for one set by the data."""
        return 1 - np.diagonal(self.covariance, axis1=-2, axis2=-1) / self.prior_variance

    def update_variance(self, hyperprior_std: np.ndarray, same_group: np.ndarray) -> np.ndarray:
        squares = self.mean**2 @ same_group + PRIOR_STRENGTH * hyperprior_std**2
        return squares / (self.determination @ same_group + PRIOR_STRENGTH)

    def compute_occam_penalty(self) -> np.ndarray:
        """The negative log of the Occam factor."""
        log_determinant = np.linalg.slogdet(self.covariance)[1]
        log_volume_ratio = np.log(self.prior_variance).sum(axis=-1) - log_determinant
        return ((self.mean**2 / self.prior_variance).sum(axis=-1) + log_volume_ratio) / 2


def _infer_effects(
    moments: Moments,
    prior_mean: np.ndarray,
    noise: np.ndarray,
    common_variance: np.ndarray,
    series_variance: np.ndarray,
) -> tuple[_Effect, _Effect]:
    """The posteriors of the common effect and of each series' effect."""
    diagonal = np.arange(len(prior_mean))
    xy = (moments.xy - moments.xx @ prior_mean) / noise[:, None]
    precision = moments.xx / noise[:, None, None]
    precision[:, diagonal, diagonal] += 1 / series_variance
    covariance = np.linalg.inv(precision)
    # With D = diag(1 / series_variance) and C = covariance, a series whose own effect is
    # marginalized adds D - D C D to the common effect's precision, and D C xy to its score.
    gain = covariance / series_variance[:, None, :]  # C D
    common_precision = np.diag((1 / series_variance).sum(axis=0))
    common_precision -= np.einsum("sf,sfg->fg", 1 / series_variance, gain)
    common_covariance = np.linalg.inv(
        common_precision / moments.design_effect + np.diag(1 / common_variance)
    )
    common_mean = common_covariance @ np.vecmat(xy, gain).sum(axis=0) / moments.design_effect
    series_mean = np.matvec(covariance, xy - moments.xx @ common_mean / noise[:, None])
    return (
        _Effect(common_mean, common_covariance, common_variance),
        _Effect(series_mean, covariance, series_variance),
    )


def _estimate_noise(squared_error: np.ndarray, row_count: np.ndarray) -> np.ndarray:
    total = squared_error + NOISE_VARIANCE * NOISE_PRIOR_ROWS
    return total / (np.maximum(row_count, 0) + NOISE_PRIOR_ROWS)
