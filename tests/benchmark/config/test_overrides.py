"""An override that has no effect on any job is an error."""

from pathlib import Path

import pytest

from commodax.benchmark import forecast

pytestmark = pytest.mark.usefixtures("user_directory")

FILE = ("--file", "prices.csv")
MODEL = """
class Mine(Forecaster):
    def __init__(self, window):
        self.window = window

    def predict(self, state, windows, horizon):
        return windows.prices(self.window).mean(axis=1, keepdims=True)
"""


@pytest.mark.parametrize(
    ("models", "override"),
    [
        ("dlinear,ridge", "optimizer=pso"),
        ("dlinear", "optimizer=mfo"),
        ("ridge", "train.epochs=3"),
        ("ridge", "parameters=500"),
        ("drift", "lookback=3,4"),
        ("drift", "inputs.price=false"),
        ("ridge", "select=by_category"),
        ("ridge", "validation=0.3"),
        ("ridge", "paper.levels=true"),
        ("no_change", "decomposition=vmd"),
    ],
)
def test_override_that_no_job_uses_is_refused(commodax, models, override):
    status, _, stderr = commodax("run", "-m", *FILE, f"model={models}", override)
    assert status == 2
    assert f"{override} has no effect" in stderr
    assert not Path("results").exists()


def test_forecast_refuses_unused_override():
    with pytest.raises(ValueError, match="optimizer=pso has no effect"):
        forecast("prices.csv", model="ridge", overrides=["optimizer=pso"])


@pytest.mark.parametrize(
    "overrides",
    [
        ["model=drift,ridge", "lookback=3"],
        ["model=drift", "seed=3", "repeats=2", "select=none", "parameters=null"],
        ["model=drift", "protocol=causal,paper", "paper.levels=false"],
    ],
)
def test_override_that_some_job_uses_is_accepted(commodax, overrides):
    assert commodax("run", "-m", *FILE, *overrides)[0] == 0


@pytest.mark.parametrize("lookback", [3, 10])
def test_override_used_through_interpolation_is_accepted(commodax, own_model, lookback):
    argv = own_model(MODEL, "_target_: mine.Mine\nwindow: ${lookback}")
    assert commodax("run", *argv, f"lookback={lookback}")[0] == 0
