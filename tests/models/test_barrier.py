"""Touch probabilities, against simulated paths."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from commodax.models.barrier import compute_touch_probabilities, estimate_step_correlation


@pytest.mark.parametrize("persistence", [1, 0.3])
def test_touch_probability_matches_the_frequency_in_simulated_paths(persistence):
    shocks = np.random.default_rng(0).standard_normal((40_000, 8))
    paths, levels = lfilter([1], [1, -persistence], shocks), np.array([0.5, 2])[:, None, None]
    expected = np.logical_or.accumulate(paths >= levels, axis=2).mean(axis=1)
    correlation = estimate_step_correlation(paths[:2000])
    actual = compute_touch_probabilities((paths < levels).mean(axis=1), correlation)
    assert_allclose(actual, expected, atol=0.015)


def test_without_complete_errors_the_steps_correlate_as_a_random_walks():
    correlation = estimate_step_correlation(np.full((5, 4), np.nan))
    assert_allclose(correlation[0], np.sqrt(1 / np.arange(1, 5)))
