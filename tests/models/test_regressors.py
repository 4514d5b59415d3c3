import numpy as np
import pytest
from generated import create_dataset, generate_walk

from commodax.benchmark.config.model_factory import compose_model
from commodax.benchmark.data import build_data_config, load_dataset
from commodax.benchmark.evaluation.backtest import Backtest, run_backtest
from commodax.benchmark.store.components import get_revisions
from commodax.models.preprocessing.scaling import MAX_INPUT, shrink_rows

WHOLE_SERIES = ("whole_scaling", "whole_decomposition", "whole_selection")


def compute_relative_rmse(name, backtest, *overrides):
    forecaster = compose_model(name, ["decomposition=vmd", *overrides]).forecaster
    forecasts = run_backtest(forecaster, backtest).forecasts[0, :, -1]
    actual, last = backtest.actual[:, -1], backtest.windows.prices(1)[:, 0]
    return np.sqrt(np.mean((forecasts - actual) ** 2) / np.mean((last - actual) ** 2))


@pytest.mark.parametrize(
    ("name", "horizon"), [("ridge", 1), ("ridge", 4), ("ridge", 10), ("linear", 4)]
)
def test_regression_on_whole_series_components_survives_a_volatile_test_span(name, horizon):
    """With the future in its inputs, it must beat no-change even where they exceed `MAX_INPUT`."""
    steps = np.diff(np.log(generate_walk(401))) * np.where(np.arange(400) < 320, 0.5, 1.5)
    backtest = Backtest(
        create_dataset(100 * np.exp(steps.cumsum())), 0.8, horizon, switches=WHOLE_SERIES
    )
    assert compute_relative_rmse(name, backtest, "lookback=16") < 0.7


def test_ridge_on_trailing_components_has_no_skill_on_random_walks():
    ratios = [
        compute_relative_rmse(
            "ridge", Backtest(create_dataset(generate_walk(150, seed)), horizon=4)
        )
        for seed in range(4)
    ]
    assert 0.98 < np.mean(ratios) < 1.1


@pytest.mark.parametrize(("horizon", "expected"), [(1, 0.03), (4, 0.19), (7, 0.26), (10, 0.24)])
def test_whole_series_ridge_has_its_documented_error_on_dataset_b(real_data, horizon, expected):
    data = load_dataset(build_data_config("iron_ore_weekly", lag="1d"))
    backtest = Backtest(data, 0.7, horizon, switches=WHOLE_SERIES)
    actual = compute_relative_rmse("ridge", backtest, "decomposition.modes=6")
    assert actual == pytest.approx(expected, abs=0.015)


def test_shrink_rows_keeps_directions_and_leaves_bounded_rows_unchanged():
    rows = np.array([[[1.0, -2], [3, np.nan]], [[24, -12], [6, 0]]])
    expected = [[[1, -2], [3, 0]], np.array([[24, -12], [6, 0]]) * MAX_INPUT / 24]
    np.testing.assert_array_equal(shrink_rows(rows), expected)


@pytest.mark.parametrize(
    ("name", "decomposition", "switches", "is_revised"),
    [
        ("ridge", "vmd", (), True),
        ("ridge", "vmd", ("levels",), False),
        ("ridge", "none", (), False),
        ("dlinear", "vmd", (), False),
        ("drift", "vmd", (), False),
    ],
)
def test_only_flat_learners_of_component_changes_are_revised(
    name, decomposition, switches, is_revised
):
    settings = compose_model(name, [f"decomposition={decomposition}"]).settings
    assert ("component_regression" in get_revisions(settings, switches)) == is_revised
