"""Failures, damaged files, concurrent sweeps and interruptions lose no finished run."""

import errno
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from snapshots import read_store_contents

from commodax.benchmark import forecast, leaderboard
from commodax.benchmark.store import Store

pytestmark = pytest.mark.usefixtures("user_directory")

FAILING_MODEL = """
import pathlib

class Mine(Forecaster):
    random = True

    def fit(self, history, task):
        if task.horizon in (2, 5) and not pathlib.Path("fixed").exists():
            raise KeyError(f"fault {task.horizon}")
        return Fit(task.seeds)

    def predict(self, seeds, windows, horizon):
        return np.array([np.full((1, horizon), np.nan if seed == 7 else 1) for seed in seeds])
"""
SWEEP = ("run", "-m", "--file", "prices.csv", "model=ridge,drift", "horizon=1,2,3")
FIXTURES = Path(__file__).parents[2] / "fixtures"
COMMAND = [str(Path(sys.executable).with_name("commodax")), "run", "-m", "--file", "prices.csv"]


def test_failed_jobs_are_listed_and_only_they_are_retried(commodax, own_model):
    argv = ("run", "-m", *own_model(FAILING_MODEL), "horizon=1,2,3,4,5,6")
    status, _, stderr = commodax(*argv)
    assert (status, "fault 2" in stderr, "fault 5" in stderr) == (2, True, True)
    Path("fixed").touch()
    status, _, stderr = commodax(*argv)
    assert (status, "10 in the store, 2 to do" in stderr) == (0, True)
    assert [record.error for record in Store("results").read_records()] == [None] * 12


def test_non_finite_forecast_is_a_failure(commodax, own_model):
    status, _, stderr = commodax("run", *own_model(FAILING_MODEL), "seed=6", "repeats=3")
    assert (status, "seed 7: its forecasts are not finite" in stderr) == (2, True)
    assert leaderboard("results").set_index("model").loc["mine", "seeds"] == 2


@pytest.mark.parametrize(("factor", "expected_seed_count"), [(10, 3), (1e4, 2), (1e100, 2)])
def test_finite_divergence_is_a_failure(commodax, own_model, factor, expected_seed_count):
    code = f"""
    class Mine(Forecaster):
        random = True

        def predict(self, state, windows, horizon):
            return windows.prices(1) * np.array([1, {factor}, 1])[:, None, None]

        def fit(self, history, task):
            return Fit()
    """
    status, _, stderr = commodax("run", *own_model(code), "repeats=3")
    assert leaderboard("results").set_index("model").loc["mine", "seeds"] == expected_seed_count
    assert status == (0 if expected_seed_count == 3 else 2)
    assert ("seed 1: its forecasts reach" in stderr) == (expected_seed_count == 2)


def test_forecast_refuses_finite_divergence(own_model):
    code = """
    class Mine(Forecaster):
        def predict(self, state, windows, horizon):
            return np.full((len(windows), horizon), 1e9)
    """
    own_model(code)
    with pytest.raises(ValueError, match="training diverged"):
        forecast("prices.csv", config_dir="conf", model="mine")


def test_corrupt_record_is_reported_and_recomputed(commodax, caplog):
    commodax("run", "--file", "prices.csv", "model=no_change")
    expected, (path,) = read_store_contents("results"), Path("results/runs").iterdir()
    record, original, generator = (
        Store("results").read_records()[0],
        path.read_bytes(),
        random.Random(0),
    )
    for position in generator.sample(range(len(original)), 300):
        flipped = bytearray(original)
        flipped[position] ^= 1 << generator.randrange(8)
        path.write_bytes(flipped)
        assert Store("results").find_run(record.key, 0) is None
    path.write_bytes(original[:-100])
    caplog.clear()
    assert commodax("run", "--file", "prices.csv", "model=no_change")[0] == 0
    assert f"{path} is damaged" in caplog.text
    assert read_store_contents("results") == expected


def test_full_disk_leaves_no_partial_file(commodax, monkeypatch):
    write, allowed_writes = Path.write_bytes, iter(range(6))

    def write_until_full(path, content):
        if next(allowed_writes, None) is not None:
            return write(path, content)
        write(path, content[:50])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_until_full)
        status, _, stderr = commodax(*SWEEP)
    assert (status, "No space left" in stderr) == (2, True)
    assert 0 < len(read_store_contents("results")) == len(list(Path("results/runs").iterdir())) < 9
    assert commodax(*SWEEP)[0] == commodax(*SWEEP, "store=reference")[0] == 0
    assert read_store_contents("results") == read_store_contents("reference")


@pytest.mark.parametrize("command", ["run", "leaderboard"])
def test_store_of_newer_format_is_refused(commodax, command):
    commodax("run")
    Path("results/format-2").touch()
    status, _, stderr = commodax(command)
    assert (status, "store format 2" in stderr, "upgrade" in stderr) == (2, True, True)


def test_store_of_format_1_is_readable():
    store = Store(FIXTURES / "store_format_1")
    records = {(record.model, record.seed): record for record in store.read_records()}
    assert sorted(records) == [("mlp-mfo", 0), ("mlp-mfo", 1), ("no_change", 0), ("ridge", 0)]
    assert len(store.read_curves(records["mlp-mfo", 1])["best"]) > 1
    assert len(store.read_fitted(records["ridge", 0])["date"]) > 1
    assert not store.read_audits()[records["ridge", 0].key].leaks
    prices = store.read_prices(records["ridge", 0].board.data)["value"]
    rmse = leaderboard(store).set_index("model").loc["no_change", "rmse"]
    assert rmse == pytest.approx((prices.diff()[48:] ** 2).mean() ** 0.5)


def test_stores_merge_by_copying(commodax):
    commodax(*SWEEP, "store=whole")
    commodax(*SWEEP, "horizon=1,2")
    commodax(*SWEEP, "horizon=2,3", "store=other")
    shutil.copytree("other", "results", dirs_exist_ok=True)
    assert read_store_contents("results") == read_store_contents("whole")


def test_concurrent_sweeps_share_a_store(commodax):
    argv = ["model=ridge,drift", "split=0.7,0.8"]
    horizons = ["1,2,3,4", "3,4,5,6", "6,5,2,1", "4,3,2,1"]
    sweeps = [subprocess.Popen([*COMMAND, *argv, f"horizon={each}"]) for each in horizons]
    assert [sweep.wait() for sweep in sweeps] == [0] * 4
    commodax(*COMMAND[1:], *argv, "horizon=1,2,3,4,5,6", "store=reference")
    assert read_store_contents("results") == read_store_contents("reference")
    assert len(list(Path("results/runs").iterdir())) == 3 * 2 * 6


def test_repeatedly_killed_sweep_produces_the_same_store(commodax):
    """Each start is a fork of one warm process, so that the kills land in work, not in imports."""
    argv = [*COMMAND[1:], "model=ransac", "horizon=1,2", "repeats=200", "model.max_trials=3"]
    script = Path(__file__).with_name("kill_repeatedly.py")
    process = subprocess.run([sys.executable, script, *argv], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    record_counts = [int(line) for line in process.stdout.split()]
    assert len(record_counts) == 20
    assert record_counts == sorted(record_counts)
    assert 0 < record_counts[10] < 402
    assert commodax(*argv)[0] == commodax(*argv, "store=reference")[0] == 0
    assert read_store_contents("results") == read_store_contents("reference")


def test_sigint_stops_training_and_keeps_finished_runs():
    argv = ["model=dlinear", "protocol=paper", "train.epochs=100000", "train.batch=1", "repeats=4"]
    # A shell's background jobs ignore SIGINT, and the sweep would inherit that.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    sweep = subprocess.Popen([*COMMAND, *argv], stderr=subprocess.PIPE, text=True)
    signal.signal(signal.SIGINT, previous_handler)
    next(line for line in sweep.stderr if line.startswith("[1/2]"))
    time.sleep(1)
    os.kill(sweep.pid, signal.SIGINT)
    assert (sweep.communicate(timeout=120)[1], sweep.returncode) == ("commodax: interrupted\n", 2)
    assert [record.model for record in Store("results").read_records()] == ["no_change"]
