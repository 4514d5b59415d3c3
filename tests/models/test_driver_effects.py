"""Same-period regressions, against statsmodels and known coefficients."""

import numpy as np
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal

from commodax.models.driver_effects import estimate_effects


def simulate(series_count=1, length=200, seed=0):
    rng = np.random.default_rng(seed)
    drivers = rng.normal(0, [0.05, 20], (series_count, length, 2)).cumsum(axis=1)
    noise = rng.normal(0.01, 0.03, (series_count, length)).cumsum(axis=1)
    return drivers @ [0.6, -0.001] + noise, drivers


def test_estimates_and_standard_errors_match_statsmodels():
    levels, drivers = simulate()
    effects = estimate_effects(levels, drivers, lag=1, window=150)
    regressors = sm.add_constant(np.diff(drivers[0], axis=0)[-150:])
    options = {"maxlags": effects.bandwidth, "use_correction": True}
    expected = sm.OLS(np.diff(levels[0])[-150:], regressors).fit(cov_type="HAC", cov_kwds=options)
    assert_allclose(effects.coefficients[0, -1], expected.params[1:])
    assert_allclose(effects.standard_errors[0], expected.bse[1:])
    assert_allclose(effects.r_squared, expected.rsquared)
    total = expected.t_test([0, 1, 100]).sd.item()
    assert_allclose(effects.compute_standard_error(np.array([[[1, 100]]])), total)


def test_coefficients_are_independent_of_later_data():
    levels, drivers = simulate()
    whole = estimate_effects(levels, drivers, lag=2, window=80).coefficients
    early = estimate_effects(levels[:, :120], drivers[:, :120], lag=2, window=80).coefficients
    assert_allclose(whole[:, :120], early)


def test_intervals_from_overlapping_changes_cover_the_true_coefficient():
    effects = estimate_effects(*simulate(500, 600), lag=4, window=600)
    scores = (effects.coefficients[:, -1, 0] - 0.6) / effects.standard_errors[:, 0]
    assert 0.73 < np.mean(np.abs(scores) < 1.2816) < 0.85


def test_collinear_constant_and_short_drivers_are_not_identified():
    levels, drivers = simulate(4)
    drivers[1, :, 1] = 3 * drivers[1, :, 0]
    drivers[2, :, 1] = 5
    drivers[3, :-15] = np.nan
    effects = estimate_effects(levels, drivers, lag=1, window=150)
    assert_array_equal(effects.is_identified, [True, False, False, False])
    assert not effects.coefficients[1:, -1].any()
