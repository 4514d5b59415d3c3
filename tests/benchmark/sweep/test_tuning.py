"""Tuning by Optuna and by a swarm."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from commodax.benchmark import leaderboard, run
from commodax.benchmark.store import Store
from commodax.models.forecaster import Forecaster

pytestmark = pytest.mark.usefixtures("user_directory")

FILE = ("--file", "prices.csv")
SWARM = ("hydra/sweeper=swarm", "hydra.sweeper.algorithm=pso")
TUNE = ("-m", "hydra/sweeper=tune", "hydra.sweeper.n_trials=2")


@pytest.mark.parametrize("sweeper", ["tune", "swarm"])
def test_tuning_never_reads_the_test_span_and_stores_only_the_best_trial(
    commodax, own_model, user_directory, sweeper
):
    code = """
    class Mine(Forecaster):
        def __init__(self, shift):
            self.shift = shift

        def predict(self, state, windows, horizon):
            with open("seen", "a") as seen:
                print(self.shift, windows.origin[0], file=seen)
            return windows.prices(1) + self.shift
    """
    argv = own_model(code, "_target_: mine.Mine\nshift: 99")
    tuning = (f"hydra/sweeper={sweeper}", "hydra.sweeper.n_trials=8", "model.shift=choice(0,50,70)")
    assert commodax("run", "-m", *argv, *tuning)[0] == 0
    seen = [line.split() for line in (user_directory / "seen").read_text().splitlines()]
    assert max(int(origin) for shift, origin in seen if shift != "0") == 94
    assert leaderboard("results")["relative_rmse"].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["model=ridge,drift", "model.alpha=interval(0.1,2)"], "alpha"),
        (["lookback=range(2,200)"], "cannot tune with lookback=199"),
        (["lookback=2,90"], "on the validation tail"),
        (["lookback=range(2,6)", "optimizer=pso"], "optimizer=pso has no effect"),
        (["model=drift", "lookback=range(2,6)"], "has no effect"),
        (["lookback=range(2,6)", "device=tpu"], "device=tpu, but JAX can use only"),
        (["lookback=range(2,6)", "store=newer"], "store format 99"),
    ],
)
def test_tuning_checks_every_study_before_first_trial(commodax, overrides, message):
    Path("newer").mkdir()
    Path("newer/format-99").touch()
    status, _, stderr = commodax("run", *TUNE, *FILE, *overrides)
    assert list(Path().glob("*/studies")) == []
    assert status == 2
    assert message in stderr


def test_tuning_accepts_open_interval_and_quote_in_store_path(commodax):
    overrides = ("model.alpha=interval(0,1)", "lookback=range(2,6)", 'store="o\'brien"')
    assert commodax("run", *TUNE, *FILE, *overrides)[0] == 0
    assert set(leaderboard("o'brien")["model"]) == {"ridge", "no_change"}


@dataclass
class Shifted(Forecaster):
    shift: float = 0

    def predict(self, state, windows, horizon):
        return np.repeat(windows.prices(1) + self.shift, horizon, axis=1)


def get_tuned_settings():
    (record,) = (r for r in Store("results").read_records() if r.model != "no_change")
    return record.settings


def test_swarm_finds_the_validation_optimum_and_a_rerun_repeats_no_trial(monkeypatch):
    # Prices rise by 3 a month until the test span, and then fall.
    prices = 100 + np.r_[np.full(96, 3.0), np.full(24, -3.0)].cumsum()
    frame = pd.read_csv("prices.csv").assign(Price=prices)
    overrides = [*SWARM, "hydra.sweeper.n_trials=40", "model.shift=interval(-10,10)"]
    board = run(frame, overrides, model=Shifted())
    assert get_tuned_settings()["model.shift"] == pytest.approx(3, abs=0.2)
    monkeypatch.delattr("commodax.benchmark.sweep.trials.run_backtest")
    pd.testing.assert_frame_equal(run(frame, overrides, model=Shifted()), board)


def test_swarm_tunes_vmd_and_reports_the_stored_settings(commodax):
    space = ("decomposition.modes=range(2,4)", "decomposition.alpha=tag(log,interval(100,5000))")
    vmd = ("decomposition=vmd", "decomposition.window=24", "hydra.sweeper.n_trials=4")
    status, _, stderr = commodax("run", "-m", *FILE, *SWARM, *vmd, *space)
    assert status == 0
    modes, alpha = (get_tuned_settings()[f"decomposition.{key}"] for key in ("modes", "alpha"))
    assert f"decomposition.modes={modes} decomposition.alpha={alpha}" in stderr


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("hydra.sweeper.algorithm=adam", "hydra.sweeper.algorithm must be one of gbmfo"),
        ("hydra.sweeper.n_trials=2", "hydra.sweeper.n_trials must be a whole number from 3"),
        ("hydra.sweeper.population=20", "hydra.sweeper.population must be a whole number"),
        ("lookback=range(6,2)", "the range is empty"),
        ("lookback=range(2,200)", "cannot tune with lookback=199"),
        ("model.alpha=tag(log,interval(0,1))", "0 < start < end"),
        ("lookback=3", "nothing to tune"),
    ],
)
def test_swarm_refuses_invalid_settings_before_first_trial(commodax, override, message):
    status, _, stderr = commodax("run", "-m", *FILE, *SWARM, "lookback=range(2,6)", override)
    assert (status, message in stderr) == (2, True)
    assert not Path("results").exists()
