import numpy as np
import pytest
from arch.bootstrap import MCS
from scipy import fft, stats
from statsmodels.api import OLS
from statsmodels.stats.multitest import multipletests
from statsmodels.tsa.stattools import acovf, diebold_mariano_test

from commodax.benchmark.scoring import (
    adjust_holm,
    clark_west,
    compute_ratio_interval,
    diebold_mariano,
)
from commodax.benchmark.scoring.confidence_set import choose_block_length, compute_mcs_p_values
from commodax.benchmark.scoring.ranks import compute_friedman_p, compute_nemenyi_distance
from commodax.benchmark.scoring.significance import compute_seed_margin


def simulate_errors(rng, rows, n, horizon):
    """The errors of forecasting random walks `horizon` steps ahead."""
    walks = rng.normal(size=(rows, n + horizon)).cumsum(1)
    return walks[:, horizon:] - walks[:, :-horizon]


def test_diebold_mariano_agrees_with_statsmodels_at_one_step():
    a, b = simulate_errors(np.random.default_rng(0), 2, 60, 1)
    expected = diebold_mariano_test(np.zeros(60), a, b, lags=0, harvey_adj=True)
    assert diebold_mariano(a**2, b**2) == pytest.approx((expected.statistic, expected.pvalue))


@pytest.mark.parametrize("horizon", [2, 10])
def test_diebold_mariano_corrects_for_overlap_as_harvey_leybourne_and_newbold_do(horizon):
    n = 150
    a, b = simulate_errors(np.random.default_rng(1), 2, n, horizon) ** 2
    covariances = acovf(a - b, nlag=horizon - 1, fft=False)
    assert covariances[1:] @ np.arange(1, horizon) > 0  # or Bartlett's sum would be the larger
    uncorrected = np.mean(a - b) / np.sqrt((covariances[0] + 2 * covariances[1:].sum()) / n)
    statistic = uncorrected * np.sqrt((n + 1 - 2 * horizon + horizon * (horizon - 1) / n) / n)
    p_value = 2 * stats.t.sf(abs(statistic), (n - 1) / horizon)
    assert diebold_mariano(a, b, horizon) == pytest.approx((statistic, p_value))


def test_negative_variance_falls_back_to_the_bartlett_kernel():
    gap = np.resize([1.0, -1.0], 40) + 0.1
    loss, other = 2 + gap, np.full(40, 2)
    peer = diebold_mariano_test(
        0 * gap, loss, other, lags=1, criterion="mae", harvey_adj=True, horizon=2
    )
    assert diebold_mariano(loss, other, 2).statistic == pytest.approx(peer.statistic)


def test_clark_west_is_the_regression_of_its_paper():
    actual, forecast = np.random.default_rng(2).normal(size=(2, 90)) * [[1], [0.3]]
    adjusted = actual**2 - ((actual - forecast) ** 2 - forecast**2)
    fit = OLS(adjusted, np.ones(90)).fit()
    expected = fit.tvalues[0], stats.t.sf(fit.tvalues[0], 89)
    assert clark_west(actual - forecast, actual) == pytest.approx(expected)


@pytest.mark.parametrize(("horizon", "n"), [(1, 80), (1, 460), (10, 80), (10, 140), (10, 460)])
def test_diebold_mariano_has_its_nominal_size(horizon, n):
    rng = np.random.default_rng(3)
    shared, a, b = (simulate_errors(rng, 4000, n, horizon) for _ in range(3))
    result = diebold_mariano((shared + a / 2) ** 2, (shared + b / 2) ** 2, horizon)
    print(rate := np.mean(result.p_value < 0.05))
    assert 0.03 < rate < 0.065


@pytest.mark.parametrize(("horizon", "n"), [(1, 80), (1, 460), (10, 80), (10, 140), (10, 460)])
@pytest.mark.parametrize("refit", [False, True])
def test_clark_west_has_its_nominal_size_on_random_walks(refit, horizon, n):
    """The model regresses the future_change change on the last one, over the 120 dates before."""
    walks = np.random.default_rng(4).normal(size=(4000, 121 + n + 2 * horizon)).cumsum(1)
    last, future_change = (
        np.diff(walks)[:, :-horizon],
        walks[:, 1 + horizon :] - walks[:, 1:-horizon],
    )
    products, squares = (last * future_change).cumsum(1), (last**2).cumsum(1)
    slope = (products[:, 120:] - products[:, :-120]) / (squares[:, 120:] - squares[:, :-120])
    actual, forecast = future_change[:, -n:], slope[:, : n if refit else 1] * last[:, -n:]
    print(rate := np.mean(clark_west(actual - forecast, actual, horizon).p_value < 0.05))
    assert 0.025 < rate < 0.075


@pytest.mark.parametrize("horizon", [1, 10])
def test_both_tests_have_power_against_a_better_forecaster(horizon):
    rng = np.random.default_rng(5)
    noise, signal = (simulate_errors(rng, 200, 460, horizon) for _ in range(2))
    result = diebold_mariano(noise**2, (noise + signal) ** 2, horizon)
    assert np.mean((result.p_value < 0.05) & (result.statistic < 0)) > 0.9
    assert np.mean(clark_west(noise, noise + signal, horizon).p_value < 0.05) > 0.9


@pytest.mark.parametrize(
    ("loss", "other", "horizon"),
    [
        (np.arange(50.0), np.arange(50.0), 1),
        (np.arange(50.0) * (1 - 1e-7), np.arange(50.0), 1),
        (np.zeros(50), np.zeros(50), 1),
        (np.full(50, 0.1), np.full(50, 0.3), 1),
        ([1.0], [2.0], 1),
        ([], [], 1),
        (np.arange(10.0), np.arange(10.0) ** 2, 10),
    ],
    ids=["same", "rounding", "no errors", "no variance", "one date", "none", "n = h"],
)
def test_degenerate_losses_give_nan(loss, other, horizon):
    assert np.isnan(diebold_mariano(loss, other, horizon)).all()


def test_holm_agrees_with_statsmodels_and_skips_nan():
    p_values = np.random.default_rng(6).random(12) ** 3
    adjusted = adjust_holm([np.nan, *p_values])
    assert np.isnan(adjusted[0])
    assert adjusted[1:] == pytest.approx(multipletests(p_values, method="holm")[1])


def test_the_interval_uses_the_cosine_transform_of_the_log_ratio():
    a, b = simulate_errors(np.random.default_rng(7), 2, 125, 1) ** 2
    cosines = fft.dct((a / a.mean() - b / b.mean()) / 2, norm="ortho")[1:11]
    margin = stats.t.ppf(0.975, 10) * np.sqrt(np.mean(cosines**2) / 125)
    expected = np.sqrt(a.mean() / b.mean()) * np.exp([-margin, margin])
    assert compute_ratio_interval(a, b) == pytest.approx(expected)


@pytest.mark.parametrize(("horizon", "n", "seed_sd"), [(1, 80, 0), (10, 460, 0), (1, 460, 0.1)])
def test_the_interval_covers_the_true_ratio_over_time_and_seeds(horizon, n, seed_sd):
    rng, hits = np.random.default_rng(8), []
    for noise, signal in simulate_errors(rng, 2000, n, horizon).reshape(-1, 2, n):
        errors, benchmark = 2 * noise, 2 * noise + signal
        quality = 1 + seed_sd * rng.normal(size=5)
        by_seed = quality * np.sqrt(np.mean(errors**2) / np.mean(benchmark**2))
        low, high = compute_ratio_interval(
            (quality.mean() * errors) ** 2, benchmark**2, horizon, compute_seed_margin(by_seed)
        )
        hits.append(low < np.sqrt(4 / 5) < high)
    print(np.mean(hits))
    assert 0.925 < np.mean(hits) < 0.975


def test_diverged_model_does_not_change_other_mcs_p_values():
    losses = np.random.default_rng(0).normal(size=(60, 200)) ** 2
    losses[0] *= 1e40
    p_values = compute_mcs_p_values(losses)
    np.testing.assert_allclose(p_values[1:], compute_mcs_p_values(losses[1:]), atol=0.002)


def test_the_confidence_set_agrees_with_arch():
    gaps = [[0], [0.02], [0.05], [0.08], [0.12], [0.3]]
    losses = simulate_errors(np.random.default_rng(9), 6, 3000, 1) ** 2 + gaps
    peer = MCS(losses.T, 0.1, 2000, choose_block_length(3000, 1), "R", "circular", seed=0)
    peer.compute()
    expected = peer.pvalues["Pvalue"].sort_index().to_numpy()
    assert np.any((expected > 0.1) & (expected < 0.9))
    assert compute_mcs_p_values(losses) == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize(("horizon", "n"), [(1, 24), (1, 460), (10, 140)])
def test_confidence_set_has_its_nominal_coverage(horizon, n):
    losses = simulate_errors(np.random.default_rng(10), 2000, n, horizon).reshape(-1, 5, n) ** 2
    print(rate := np.mean([compute_mcs_p_values(each, horizon).min() >= 0.1 for each in losses]))
    assert rate > 0.87


def test_identical_losses_have_equal_membership():
    good, bad = simulate_errors(np.random.default_rng(11), 2, 200, 1) ** 2 * [[1], [3]]
    p_values = compute_mcs_p_values(np.stack([bad, good, good, bad, bad * 1e30]))
    assert list(p_values >= 0.1) == [False, True, True, False, False]
    assert list(compute_mcs_p_values(np.zeros((3, 50)))) == [1, 1, 1]


def test_friedman_agrees_with_scipy_under_ties():
    scores = np.random.default_rng(12).integers(4, size=(14, 5)) + np.array([0, 0, 0, 1, 1])
    expected = stats.friedmanchisquare(*scores.T).pvalue
    assert compute_friedman_p(stats.rankdata(scores, axis=1)) == pytest.approx(expected)


def test_nemenyi_gives_the_critical_difference_of_demsars_example():
    assert compute_nemenyi_distance(case_count=14, model_count=4) == pytest.approx(1.25, abs=0.005)
