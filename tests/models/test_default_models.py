"""What the statistical models and `auto` must all do."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from histories import (
    compute_relative_rmse,
    create_history,
    generate_ragged_prices,
    generate_walk_panel,
    get_windows_since,
)

from commodax.models.auto import Auto
from commodax.models.forecaster import Task
from commodax.models.statistical import Arima, Ets, Theta

pytestmark = pytest.mark.parametrize(
    "model", [Arima(), Ets(), Theta(), Auto()], ids=["arima", "ets", "theta", "auto"]
)


def fit_and_predict(model, prices, split=100, horizon=4):
    history = create_history(prices)
    windows = get_windows_since(history, split - 1)
    state = model.fit(history.span(0, split), Task(horizon)).state
    return windows, model.predict(state, windows, horizon)


def test_ragged_panel_gets_bounded_forecasts_and_no_warning(model):
    prices = generate_ragged_prices()
    prices[0, 130] = -37.63
    with warnings.catch_warnings(record=True, action="always") as caught:
        windows, actual = fit_and_predict(model, prices)
    assert not caught
    assert set(windows.series) == {0, 1, 2, 3, 4}
    assert (np.abs(actual - windows.prices(1)) < 0.6 * np.nanmax(np.abs(prices))).all()


def test_forecasts_are_independent_of_later_data(model):
    perturbed = generate_ragged_prices()
    perturbed[:, 140:] *= -1e4
    windows, before = fit_and_predict(model, generate_ragged_prices())
    early = windows.origin < 140
    np.testing.assert_array_equal(fit_and_predict(model, perturbed)[1][early], before[early])


def test_forecasts_scale_with_the_price_unit(model):
    np.testing.assert_allclose(
        fit_and_predict(model, generate_ragged_prices() * 1e6)[1],
        fit_and_predict(model, generate_ragged_prices())[1] * 1e6,
        rtol=1e-3,
    )


@pytest.mark.parametrize("split", [1, 2, 5, 12, 20])
def test_short_and_constant_series_are_forecast(model, split):
    prices = np.vstack([generate_walk_panel(1, 24), np.full(24, 7.0), np.zeros(24)])
    windows, actual = fit_and_predict(model, prices, split)
    np.testing.assert_allclose(actual, np.tile(windows.prices(1), 4), rtol=0.5)
    np.testing.assert_allclose(actual[windows.series == 1], 7)


def test_seasonal_pattern_is_learned(model):
    prices = generate_walk_panel(1, 200, size=0.01) * (
        1 + 0.1 * np.sin(2 * np.pi * np.arange(200) / 12)
    )
    assert (compute_relative_rmse(model, create_history(prices), 150, 4) < 0.45).all()


def test_state_applies_to_data_with_a_later_start(model):
    prices = generate_walk_panel(1, 200, size=0.01) * (
        1 + 0.1 * np.sin(2 * np.pi * np.arange(200) / 12)
    )
    history = create_history(prices)
    state = model.fit(history.span(0, 150), Task(3)).state
    whole = model.predict(state, get_windows_since(history, 190), 3)
    np.testing.assert_allclose(
        model.predict(state, get_windows_since(history.span(5, 200), 185), 3), whole
    )


def test_threads_are_bitwise_reproducible_and_keep_the_warning_filters(model):
    expected, filters = fit_and_predict(model, generate_ragged_prices())[1], list(warnings.filters)
    with ThreadPoolExecutor(2) as pool:
        for _, actual in pool.map(fit_and_predict, [model] * 2, [generate_ragged_prices()] * 2):
            np.testing.assert_array_equal(actual, expected)
    assert warnings.filters == filters
