from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import pytest
from checkpoints import write_random_checkpoint
from generated import create_ragged_panel, generate_random_walks, write_prices
from histories import create_history, generate_ragged_prices, get_windows_since

from commodax.benchmark import forecast, run
from commodax.benchmark.evaluation.audit import find_leak
from commodax.benchmark.evaluation.backtest import Backtest
from commodax.models.auto import Auto
from commodax.models.ensemble import Ensemble
from commodax.models.forecaster import Fit, Forecaster, Task
from commodax.models.naive import Drift, LastClose, NoChange
from commodax.models.regressors import Ridge
from commodax.models.statistical import Theta
from commodax.optimizers.errors import ConfigError


@dataclass(frozen=True)
class Growth(Forecaster):
    """Not `batched`."""

    rate: float
    release_date: date | None = None

    def predict(self, state, windows, horizon):
        assert len(set(windows.origin)) == 1
        return windows.prices(1) * np.exp(self.rate * np.arange(1, horizon + 1))


class Memorizer(Forecaster):
    """Exact on its training span, and biased upward after it."""

    batched = True

    def fit(self, history, task):
        return Fit(history)

    def predict(self, state, windows, horizon):
        actual = state.future(windows, horizon)
        return np.where(np.isnan(actual), 1.02 * windows.prices(1), actual)


def simulate_growth(rates, length=600, volatility=0.03):
    trends = np.exp(np.outer(rates, np.arange(length)))
    return create_history(generate_random_walks((len(rates), length), 0, volatility) * trends)


def predict_log_changes(members, history, horizon=3):
    """(S, horizon), from the last date."""
    model, windows = (
        Ensemble(members, validation_dates=300),
        get_windows_since(history, len(history) - 1),
    )
    forecasts = model.predict(model.fit(history, Task(horizon)).state, windows, horizon)
    return np.log(forecasts / windows.prices(1))


def test_each_series_gets_the_mix_of_members_that_generated_it():
    rates = [0, 0.005, 0.01]
    history = simulate_growth(rates, volatility=0.005)
    changes = predict_log_changes({"a": NoChange(), "b": Growth(0.01)}, history)
    np.testing.assert_allclose(changes[:, -1] / 3, rates, atol=0.0025)


def test_weights_come_from_out_of_sample_errors():
    model = Ensemble({"flat": NoChange(), "overfit": Memorizer()}, validation_dates=300)
    assert model.fit(simulate_growth([0]), Task(1)).state["weights"][0, 0].max() < 0.15


@pytest.mark.parametrize("rate", [-0.5, 0.5])
def test_a_member_far_from_the_first_moves_the_forecast_by_under_half_a_typical_move(rate):
    changes = predict_log_changes({"a": NoChange(), "b": Growth(rate)}, simulate_growth([0]), 1)
    assert abs(changes[0, 0]) < 0.03 * np.sqrt(2 / np.pi) / 2


def test_one_member_can_set_the_level_and_another_the_later_moves():
    history = create_history([10.0, 12.0, 14.0], closes=[11.0, 13.0, 20.0])
    state = {"members": {"a": None, "b": None}, "weights": np.array([[[[0], [0]], [[1], [1]]]])}
    forecasts = Ensemble({"a": LastClose(), "b": Drift()}).predict(
        state, get_windows_since(history, 2), 3
    )
    np.testing.assert_allclose(forecasts, [[20, 22, 24]])


@pytest.mark.parametrize("length", [1, 2, 3, 160])
def test_contributions_sum_to_the_forecast_change(length):
    model = Ensemble({"auto": Auto(), "theta": Theta(), "drift": Drift()})
    history = create_history(generate_ragged_prices())
    state, windows = (
        model.fit(history.span(0, length), Task(14)).state,
        get_windows_since(history, 150),
    )
    contributions = model.explain(state, windows, 14)
    expected = model.predict(state, windows, 14) - windows.prices(1)
    assert np.isfinite(expected).all()
    assert {"theta", "drift", "auto"} & set(contributions) == {"theta", "drift"}
    np.testing.assert_allclose(sum(contributions.values()), expected, atol=1e-9)


def test_the_audit_finds_no_leak():
    model = Ensemble({"auto": Auto(), "growth": Growth(0.01)})
    assert find_leak(model, Backtest(create_ragged_panel(), horizon=2, refit=10)) is None


def test_the_release_date_is_the_latest_of_the_members():
    members = {"a": Growth(0, date(2025, 1, 1)), "b": Auto(), "c": Growth(0, date(2024, 1, 1))}
    assert Ensemble(members).release_date == date(2025, 1, 1)
    assert Ensemble({"a": Drift(), "b": Auto()}).release_date is None


@pytest.fixture
def random_weight_overrides(tmp_path, monkeypatch):
    monkeypatch.setenv("COMMODAX_CHRONOS2", str(tmp_path))
    member = "model.members.chronos2"
    return [f"{member}.sha256={write_random_checkpoint(tmp_path)}", f"{member}.context_length=16"]


def test_the_built_in_ensemble_is_marked_as_pretrained(tmp_path, random_weight_overrides):
    path, store = write_prices(tmp_path / "prices.csv"), tmp_path / "store"
    board = run(path, model="ensemble", overrides=random_weight_overrides, store=store)
    assert board.set_index("model").loc["ensemble", "release_date"] == "2025-10-20"


def test_a_saved_ensemble_gives_the_same_forecast(tmp_path, random_weight_overrides):
    path, saved = write_prices(tmp_path / "prices.csv", 40), tmp_path / "model.npz"
    expected = forecast(path, 2, model="ensemble", overrides=random_weight_overrides, save=saved)
    pd.testing.assert_frame_equal(forecast(path, load=saved), expected)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"auto": Auto()}, "two or more"),
        ([Auto(), Drift()], "two or more"),
        ({"auto": Auto(), "ridge": Ridge()}, r"model\.members\.ridge must be a Forecaster"),
    ],
)
def test_invalid_members_are_refused(members, message):
    with pytest.raises(ConfigError, match=message):
        Ensemble(members)
