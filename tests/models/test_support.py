"""Prediction intervals on series that are not ordinary positive prices."""

import numpy as np
import pytest
from histories import create_history, generate_walk_panel, get_windows_since
from scipy.stats import norm

from commodax.models.calibration import calibrate_quantiles, get_interval_revision
from commodax.models.support import apply_soft_floor, infer_support

pytestmark = pytest.mark.filterwarnings("error")


def get_last_interval(prices, horizon=1):
    """No-change's P10 and P90 (2, horizon) from the last date."""
    history = create_history(prices)
    windows = get_windows_since(history, len(history) // 2)
    forecasts = np.repeat(windows.prices(1), horizon, axis=1)[None]
    return calibrate_quantiles(windows, history, forecasts)[:, 0, -1]


def simulate_spiky_prices(length, seed):
    random = np.random.default_rng(seed)
    spikes = np.where(random.random(length) < 0.15, random.uniform(1.5, 3.2, length), 0)
    return 40 * np.exp(random.normal(0, 0.15, length) + spikes)


def test_margin_near_zero_has_an_interval_that_crosses_it():
    lower_bounds = []
    for seed in range(20):
        noise = np.abs(np.random.default_rng(seed).normal(0, 6, 120))
        margin = np.append(np.linspace(80, 1, 119) + noise[1:], 2)
        lower_bounds.append(get_last_interval(margin)[0, 0])
    assert max(lower_bounds) < 0


@pytest.mark.parametrize("size", [0.02, 0.1, 0.3])
def test_lognormal_walk_stays_positive(size):
    assert (
        infer_support(create_history(generate_walk_panel(200, 240, size=size))).positive.mean()
        > 0.999
    )


def test_steady_fall_is_not_taken_for_a_margin():
    fall = np.linspace(100, 5, 60) + np.random.default_rng(0).normal(0, 0.4, 60)
    assert infer_support(create_history(fall)).positive.all()


@pytest.mark.parametrize("outlier", [0, -37.63])
@pytest.mark.parametrize("index", [0, 5, 100])
def test_isolated_nonpositive_price_does_not_change_the_scale(outlier, index):
    prices = generate_walk_panel(1, 120)[0]
    with_outlier = np.where(np.arange(120) == index, outlier, prices)
    assert np.flatnonzero(~infer_support(create_history(with_outlier)).positive).tolist() == [index]
    widths = [np.diff(np.log(get_last_interval(each)), axis=0) for each in (with_outlier, prices)]
    np.testing.assert_allclose(*widths, rtol=0.1)


def test_spread_that_has_crossed_zero_stays_signed():
    spread = np.array([9, 7, 4, 1, -2, 1, 5, 9, 14, 20, 25, 31.0])
    assert infer_support(create_history(spread)).signed[0].tolist() == [False] * 4 + [True] * 8


def test_change_of_unit_does_not_set_the_width_of_later_intervals():
    widths = []
    for prices in generate_walk_panel(20, 120, size=0.05):
        prices[:56] /= 62
        widths.append(np.diff(np.log(get_last_interval(prices)[:, 0])))
    assert np.mean(widths) == pytest.approx(2 * norm.ppf(0.9) * 0.05, rel=0.12)


def test_spiky_prices_get_intervals_near_their_range_that_still_cover():
    covered = []
    for seed in range(100):
        past, future = np.split(simulate_spiky_prices(36, seed), [24])
        low, high = get_last_interval(past, 12)
        assert low.min() > past.min() / 10
        assert high.max() < past.max() * 6
        covered.append((low <= future) & (future <= high))
    assert 0.75 < np.mean(covered) < 0.92


def test_soft_floor_keeps_order_and_leaves_other_values_alone():
    paths = np.array([[20, 8, 4, 0, -1e6], [20, 8, 4, 0, -1e6]])
    bounded = apply_soft_floor(paths, np.array([8, np.nan]))
    np.testing.assert_allclose(bounded[0], [20, 8, 64 / 12, 4, 64 / 1_000_016])
    np.testing.assert_array_equal(bounded[1], paths[1])


def test_only_unusual_data_has_the_new_interval_revision():
    def get_revision(prices):
        history = create_history(prices)
        return get_interval_revision(get_windows_since(history, 60), history)

    prices = generate_walk_panel(1, 120)[0]
    assert get_revision(prices) == 1
    assert get_revision(np.where(np.arange(120) == 5, 0, prices)) == 2
    assert get_revision(np.where(np.arange(120) < 5, 62 * prices, prices)) == 2
    assert get_revision(simulate_spiky_prices(120, 0)) == 2
