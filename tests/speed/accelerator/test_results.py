"""A device's results against one CPU's."""

import jax
import numpy as np
import pytest
from speed.workloads import METL, decompose_rolling, decompose_whole, fit_metl, make_samples
from swarm_problem import jax_loss, problem, weights

from commodax.benchmark import audit
from commodax.models.kernels.dispatch import MIN_SEED_COUNT
from commodax.models.networks import Network
from commodax.optimizers import minimize
from commodax.optimizers.gradient import Training


def run_on_cpu(function, *arguments):
    with jax.default_device(jax.devices("cpu")[0]):
        return function(*arguments)


@pytest.mark.parametrize(
    ("work", "tolerance"), [(decompose_whole, 1e-5), (decompose_rolling, 1e-3)]
)
def test_vmd_matches_cpu(work, tolerance):
    np.testing.assert_allclose(work(), run_on_cpu(work), atol=tolerance)


def test_swarm_mean_log_loss_matches_cpu():
    """Rounding changes a search's path, so only the distribution of losses can be compared."""
    x, y = problem(252, 9)

    def get_log_losses():
        return np.log(minimize(jax_loss, "mfo", dim=weights(x), seeds=range(30), args=(x, y)).loss)

    expected = run_on_cpu(get_log_losses)
    assert get_log_losses().mean() == pytest.approx(
        expected.mean(), abs=0.75 * float(expected.std())
    )


def test_metl_matches_cpu_at_both_precisions_and_is_deterministic(device):
    seed_count = 2 if device == "cpu" else MIN_SEED_COUNT
    expected = run_on_cpu(fit_metl, 2, 10)
    inputs = make_samples(128, seed=1).inputs
    predict = Network(METL, Training()).predict
    expected_forecasts = run_on_cpu(predict, expected.state, inputs, 1)
    for precision, tolerance in [("float32", 1e-3), ("tensorfloat32", 1e-2)]:
        fit = fit_metl(seed_count, 10, precision=precision)
        for curve, expected_curve in zip(fit.curves, expected.curves, strict=False):
            np.testing.assert_allclose(curve["train"], expected_curve["train"], rtol=tolerance)
        error = predict(fit.state, inputs, 1)[:2] - expected_forecasts
        assert np.linalg.norm(error) < 5 * tolerance * np.linalg.norm(expected_forecasts)
        np.testing.assert_equal(fit_metl(seed_count, 10, precision=precision).state, fit.state)


def test_audit_reports_only_real_leaks(device, tmp_path):
    overrides = ["model=metl,mlp", "train.epochs=3", "protocol=causal,paper", f"device={device}"]
    results = audit(overrides=overrides, store=tmp_path).query("model != 'no_change'")
    results = results.groupby("protocol")["result"].agg(list)
    assert results.to_dict() == {"causal": ["passes"] * 2, "paper": ["looks ahead"] * 2}
