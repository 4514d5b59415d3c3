from dataclasses import replace

import numpy as np
import pytest
from histories import (
    compute_relative_rmse,
    create_history,
    generate_ragged_prices,
    generate_walk_panel,
    get_windows_since,
)
from scipy.stats import multivariate_normal

from commodax.models.auto import Auto, shrinkage
from commodax.models.forecaster import Task
from commodax.models.naive import Futures


def simulate_averages(count, length, seed=0):
    """Monthly means of daily random walks, and each month's last day."""
    days = generate_walk_panel(count, length * 21, seed, size=0.012).reshape(count, length, 21)
    return days.mean(axis=2), days[..., -1]


def test_hierarchical_regression_equals_the_joint_normal_posterior(monkeypatch):
    monkeypatch.setattr(shrinkage, "PRIOR_STRENGTH", 1e12)
    monkeypatch.setattr(shrinkage, "NOISE_PRIOR_ROWS", 1e7)
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 30, 3)), rng.normal(size=(2, 30))
    prior = shrinkage.Prior(*rng.uniform(0.1, 0.4, (3, 3)), np.arange(3))
    xx, xy = np.einsum("snf,sng->sfg", x, x), np.einsum("snf,sn->sf", x, y)
    posterior = shrinkage.fit_hierarchical_regression(
        shrinkage.Moments(xx, xy, (y**2).sum(1), np.full(2, 30), 1), prior
    )

    design = np.block([[x[0], 0 * x[0]], [0 * x[1], x[1]]])
    covariance = np.kron(np.ones((2, 2)), np.diag(prior.common_std**2)) + np.diag(
        np.tile(prior.series_std**2, 2)
    )
    mean, noise = np.tile(prior.mean, 2), shrinkage.NOISE_VARIANCE * np.eye(60)
    marginal = design @ covariance @ design.T + noise
    expected = mean + covariance @ design.T @ np.linalg.solve(marginal, y.ravel() - design @ mean)
    np.testing.assert_allclose(posterior.coefficients.ravel(), expected, atol=1e-5)
    null = multivariate_normal(cov=noise).logpdf(y.ravel())
    evidence = multivariate_normal(design @ mean, marginal).logpdf(y.ravel()) - null
    assert posterior.log_bayes_factor == pytest.approx(evidence, abs=1e-3)


@pytest.mark.parametrize(
    ("unit", "season", "length"), [("M", 12, 60), ("M", 12, 240), ("D", 1, 500)]
)
def test_rmse_is_within_2_percent_of_no_change_on_random_walks(unit, season, length):
    histories = [
        create_history(walk, season=season, unit=unit) for walk in generate_walk_panel(40, length)
    ]
    scores = [compute_relative_rmse(Auto(), history, length * 2 // 3, 3) for history in histories]
    np.testing.assert_allclose(np.mean(scores, axis=0), 1, atol=0.02)


def test_autocorrelation_of_averages_lowers_the_rmse():
    # A random walk's averages have changes with autocorrelation 0.25, worth 3.5% of the RMSE.
    assert (
        compute_relative_rmse(Auto(), create_history(simulate_averages(20, 240)[0]), 120, 1) < 0.98
    )


@pytest.mark.parametrize("split", [6, 120])
def test_forecast_starts_from_the_close_even_with_few_rows(split):
    # The close halves the variance of the next average, which gives 0.71.
    assert (
        compute_relative_rmse(Auto(), create_history(*simulate_averages(10, 240)), split, 1) < 0.75
    )


@pytest.mark.parametrize("lead", [1, 3])
def test_screening_selects_one_leading_covariate_among_many(lead):
    covariates = generate_walk_panel(30, 300 + lead, seed=2)
    prices = covariates[17, :-lead] * generate_walk_panel(1, 300, size=0.015)
    history = create_history(prices, covariates=covariates.T[None, lead:])
    assert Auto().fit(history, Task(1)).state["design"]["covariates"] == [17]
    assert (compute_relative_rmse(Auto(), history, 200, lead) < 0.5).all()


def test_screening_rejects_uninformative_covariates():
    covariates = generate_walk_panel(30, 200, seed=2).T[None]
    covariates[0, :50, :5], covariates[0, :, 5], covariates[0, :, 6] = np.nan, 1, np.nan
    fits = [
        Auto().fit(create_history(w, covariates=covariates), Task(1))
        for w in generate_walk_panel(10, 200)
    ]
    assert sum(len(fit.state["design"]["covariates"]) for fit in fits) <= 1


def test_a_new_series_gets_the_common_seasonal_coefficients():
    prices = generate_walk_panel(8, 200, size=0.01) * (
        1 + 0.1 * np.sin(2 * np.pi * np.arange(200) / 12)
    )
    prices[0, :150] = np.nan
    history = create_history(prices)
    state = Auto().fit(history.span(0, 150), Task(1)).state
    windows = history.windows((np.arange(8) == 0)[:, None] & (np.arange(200) > 165))[:-1]
    actual = history.future(windows, 1)
    errors = actual - Auto().predict(state, windows, 1)
    assert np.std(errors) < 0.8 * np.std(actual - windows.prices(1))


@pytest.mark.parametrize("horizon", [3, 60])
def test_contributions_sum_to_the_forecast_change(horizon):
    prices = generate_ragged_prices()
    history = create_history(prices, closes=prices * 1.01)
    state, windows = Auto().fit(history, Task(horizon)).state, get_windows_since(history, 100)
    contributions = Auto().explain(state, windows, horizon)
    expected = Auto().predict(state, windows, horizon) - windows.prices(1)
    assert {"last close", "momentum", "seasonality"} < set(contributions)
    np.testing.assert_allclose(sum(contributions.values()), expected, atol=1e-10)


def test_a_leading_covariate_is_named_and_gets_the_change_that_it_causes():
    covariates = generate_walk_panel(3, 301, seed=2)
    prices = covariates[1, :-1] * generate_walk_panel(1, 300, size=0.01)
    names = ("noise", "momentum", "currencies")
    history = create_history(prices, covariates=covariates.T[None, 1:] / 1e4, names=names)
    state, windows = Auto().fit(history, Task(1)).state, get_windows_since(history, 200)
    contributions = Auto().explain(state, windows, 1)
    expected = prices[0, 200:] * (covariates[1, 201:] / covariates[1, 200:-1] - 1)
    assert {"momentum", "momentum of the price", "currencies"} < set(contributions)
    assert "noise" not in contributions
    assert np.std(contributions["momentum"][:, 0] - expected) < 0.35 * np.std(expected)


def simulate_informative_curve(length=240):
    """Contract k is the expected price k months ahead. It knows 3/4 of each move's variance."""
    expected, unexpected = (
        generate_walk_panel(1, length + 3, 0, 0.03 * 3**0.5)[0],
        generate_walk_panel(1, length, 1, 0.03)[0],
    )
    curve = np.column_stack([expected[k : k + length] * unexpected for k in range(4)])
    return replace(create_history(curve[:, 0].copy()), curve=curve[None])


@pytest.mark.parametrize("split", [4, 120])
def test_an_informative_curve_is_used_even_with_few_rows(split):
    history = simulate_informative_curve()
    expected = compute_relative_rmse(Futures(), history, split, 3)
    assert (expected < 0.6).all()
    np.testing.assert_allclose(
        compute_relative_rmse(Auto(), history, split, 3), expected, atol=0.05
    )


@pytest.mark.parametrize(("basis", "noise"), [(1.5, 0), (1, 0.1)])
def test_an_uninformative_curve_is_discounted(basis, noise):
    prices = generate_walk_panel(1, 360)
    curve = basis * prices[..., None] * np.random.default_rng(1).lognormal(0, noise, (360, 4))
    history = replace(create_history(prices), curve=curve)
    assert (compute_relative_rmse(Futures(), history, 180, 3) > 1.3).all()
    assert (compute_relative_rmse(Auto(), history, 180, 3) < 1.04).all()


def test_the_curve_is_a_driver_only_at_origins_that_have_a_quote():
    history = simulate_informative_curve()
    history.curve[0, -1] = np.nan
    state, windows = Auto().fit(history, Task(60)).state, get_windows_since(history, 238)
    contributions = Auto().explain(state, windows, 60)
    expected = Auto().predict(state, windows, 60) - windows.prices(1)
    np.testing.assert_array_equal(contributions["futures curve"].any(axis=1), [True, False])
    np.testing.assert_allclose(sum(contributions.values()), expected, atol=1e-8)


@pytest.mark.parametrize("dates", [slice(150, 151), slice(0, 151)], ids=["typo", "unit"])
def test_a_tenfold_jump_barely_changes_later_errors(dates):
    prices = simulate_averages(40, 170)[0]
    expected = compute_relative_rmse(Auto(), create_history(prices), 153, 3)
    prices[:, dates] *= 10
    np.testing.assert_allclose(
        compute_relative_rmse(Auto(), create_history(prices), 153, 3), expected, atol=0.03
    )
