import numpy as np
import pytest
from histories import create_history, generate_ragged_prices, generate_walk_panel, get_windows_since

from commodax.models.calibration import calibrate_average_quantiles, calibrate_quantiles
from commodax.models.moves import compute_decayed_sum


def predict_no_change(windows, horizon):
    return np.repeat(windows.prices(1), horizon, axis=1)[None]


def compute_coverage(bounds, actual):
    inside = (bounds[0, 0] <= actual) & (actual <= bounds[1, 0])
    return inside.sum(axis=0) / np.isfinite(actual).sum(axis=0)


def test_decayed_sum_is_the_recursion():
    values = np.random.default_rng(0).normal(size=700)
    total, expected = 0, []
    for value in values:
        total = value + 0.9 * total
        expected.append(total)
    np.testing.assert_allclose(compute_decayed_sum(values, 0.9), expected, atol=1e-10)


@pytest.mark.parametrize(("levels", "share"), [((0.1, 0.9), 0.8), ((0.025, 0.975), 0.95)])
def test_intervals_have_nominal_coverage_at_every_step(levels, share):
    history = create_history(generate_walk_panel(40, 300) * np.logspace(-3, 3, 40)[:, None])
    windows = get_windows_since(history, 150)
    bounds = calibrate_quantiles(windows, history, predict_no_change(windows, 6), levels)
    np.testing.assert_allclose(
        compute_coverage(bounds, history.future(windows, 6)), share, atol=0.025
    )


@pytest.mark.parametrize("noise", [0.01, 0.2])
def test_width_follows_the_models_own_errors(noise):
    history = create_history(generate_walk_panel(10, 300))
    windows = get_windows_since(history, 200)[:-10]
    actual = history.future(windows, 1)
    forecasts = actual * np.exp(np.random.default_rng(1).normal(0, noise, actual.shape))
    assert compute_coverage(
        calibrate_quantiles(windows, history, forecasts[None]), actual
    ) == pytest.approx(0.8, abs=0.04)


def test_width_follows_current_volatility():
    steps = np.random.default_rng(0).normal(size=400) * np.where(np.arange(400) < 370, 0.01, 0.05)
    history = create_history(100 * np.exp(np.cumsum(steps)))
    windows = get_windows_since(history, 300)
    low, high = np.log(
        calibrate_quantiles(windows, history, predict_no_change(windows, 1))[:, 0, :, 0]
    )
    assert (high - low)[-1] > 2.5 * (high - low)[60]


def test_constant_early_prices_do_not_narrow_later_intervals():
    prices = generate_walk_panel(20, 480)
    prices[:, :360] = np.repeat(prices[:, :360:12], 12, axis=1)
    history = create_history(prices)
    windows = get_windows_since(history, 120)
    bounds, late = (
        calibrate_quantiles(windows, history, predict_no_change(windows, 3)),
        windows.origin >= 400,
    )
    coverage = compute_coverage(bounds[:, :, late], history.future(windows[late], 3))
    np.testing.assert_allclose(coverage, 0.8, atol=0.05)


@pytest.mark.parametrize("cut", [101, 120, 140])
def test_quantiles_are_independent_of_later_data(cut):
    def compute_bounds(prices):
        history = create_history(prices)
        windows = get_windows_since(history, 100)
        return calibrate_quantiles(windows, history, 1.01 * predict_no_change(windows, 4))[
            :, :, windows.origin < cut
        ]

    perturbed = generate_ragged_prices()
    perturbed[:, cut:] *= -1e3
    perturbed[:, cut + 1] = np.nan
    np.testing.assert_array_equal(
        compute_bounds(perturbed), compute_bounds(generate_ragged_prices())
    )
    np.testing.assert_array_equal(
        compute_bounds(generate_ragged_prices()[:, :cut]), compute_bounds(generate_ragged_prices())
    )


def test_quantiles_are_bitwise_independent_of_the_seed_batch():
    history = create_history(generate_ragged_prices())
    windows = get_windows_since(history, 100)
    forecasts = predict_no_change(windows, 3) + np.random.default_rng(0).normal(
        size=(7, len(windows), 3)
    )
    forecasts[5] = np.nan
    batched = calibrate_quantiles(windows, history, forecasts)
    np.testing.assert_array_equal(
        batched[:, 2:3], calibrate_quantiles(windows, history, forecasts[2:3])
    )


@pytest.mark.parametrize("first", [0, 60])
def test_negative_stale_and_new_series_get_a_finite_nonempty_interval(first):
    history = create_history(generate_ragged_prices())
    windows = get_windows_since(history, first)
    forecasts = predict_no_change(windows, 3)
    low, middle, high = calibrate_quantiles(windows, history, forecasts, (0.1, 0.5, 0.9))
    np.testing.assert_array_equal(middle, forecasts)
    assert ((low < forecasts) & (forecasts < high) & np.isfinite(high - low)).all()
    assert (low[0, windows.series != 3] > 0).all()


def test_an_average_has_the_deviation_of_a_random_walks_average():
    history = create_history(generate_walk_panel(40, 300, size=0.01))
    windows = get_windows_since(history, 150)
    bounds = calibrate_average_quantiles(
        windows, history, predict_no_change(windows, 12), np.full(12, 1 / 12)
    )
    deviation = 0.01 * np.sqrt(np.sum((np.arange(1, 13) / 12) ** 2))
    assert np.log(bounds[1] / bounds[0]).mean() == pytest.approx(2 * 1.2816 * deviation, rel=0.08)


def test_levels_outside_0_and_1_are_refused():
    history = create_history(generate_walk_panel(1, 30))
    windows = get_windows_since(history, 20)
    with pytest.raises(ValueError, match="between 0 and 1"):
        calibrate_quantiles(windows, history, predict_no_change(windows, 1), (10, 90))


def test_selected_rows_get_the_quantiles_that_they_get_among_all_rows():
    history = create_history(generate_walk_panel(3, 90))
    windows, rows = get_windows_since(history, 40), np.array([149, 3, 70])
    paths = 1.01 * np.repeat(windows.prices(1), 2, axis=1)[None]
    arguments = windows, history, paths, np.array([0.5, 0.5]), (0.05, 0.6)
    expected = calibrate_average_quantiles(*arguments)[..., rows]
    np.testing.assert_array_equal(calibrate_average_quantiles(*arguments, rows), expected)
