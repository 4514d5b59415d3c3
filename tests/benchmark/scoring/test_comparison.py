import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests

from commodax.benchmark.scoring.benchmarks import select_benchmark
from commodax.benchmark.scoring.comparison import LossSample, compare_models, compute_relative_rmse

pytestmark = pytest.mark.filterwarnings("error")


def create_sample(seed, error_scales=(0.5, 0.8, 1.0, 1.6)):
    errors = np.random.default_rng(seed).normal(size=(len(error_scales) + 1, 200))
    reference_loss, losses = errors[0] ** 2, (errors[1:] * np.c_[list(error_scales)]) ** 2
    ratios = compute_relative_rmse(losses.sum(1), reference_loss.sum())
    return LossSample(losses, reference_loss, 1, ratios)


def test_results_follow_the_error_scale_and_can_win():
    (unrestricted,) = compare_models([create_sample(0)])
    (restricted,) = compare_models([create_sample(0)], can_win=[False, True, True, False])
    assert unrestricted.results == ["better", "better", "cannot tell", "worse"]
    assert restricted.results == ["cannot tell", "better", "cannot tell", "worse"]


def test_holm_covers_the_counted_models_of_all_samples():
    comparisons = compare_models(
        [create_sample(1), create_sample(2)],
        is_counted=[True, True, True, False],
        is_prespecified=[True, False, False, False],
    )
    expected = np.array([comparison.p_value for comparison in comparisons])
    expected[:, 1:3] = multipletests(expected[:, :3].ravel(), method="holm")[1].reshape(2, 3)[:, 1:]
    np.testing.assert_allclose([c.adjusted_p_value for c in comparisons], expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("relative_rmse", "expected"),
    [
        ({"auto": 0.1}, "no_change"),
        ({"last_close": 1.0, "futures": np.nan}, "no_change"),
        ({"last_close": 0.9, "futures": 0.9}, "last_close"),
        ({"last_close": 0.91, "futures": 0.49}, "futures"),
        ({"last_close": np.nan, "futures": 0.99}, "futures"),
    ],
)
def test_the_benchmark_is_the_most_accurate_naive_model(relative_rmse, expected):
    assert select_benchmark(relative_rmse) == expected
