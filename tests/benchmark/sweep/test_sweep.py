"""Which jobs a sweep expands to, and what they store."""

import pandas as pd
import pytest
from generated import write_prices
from snapshots import read_store_contents

from commodax.benchmark.evaluation.backtest import run_backtest
from commodax.benchmark.sweep.sweep import Sweep, merge_jobs
from commodax.optimizers.runtime import progress

pytestmark = pytest.mark.usefixtures("user_directory")

FILE = ("--file", "prices.csv")


def test_stored_no_change_forecasts_equal_lagged_prices(commodax):
    commodax("run", *FILE, "model=no_change", "horizon=2")
    stored = pd.read_parquet("results/runs").query("step == 2")
    prices = pd.read_csv("prices.csv", parse_dates=["Date"])
    assert stored["forecast"].tolist() == prices["Price"][95:-2].tolist()
    assert stored["actual"].tolist() == prices["Price"][97:].tolist()
    assert stored["date"].tolist() == prices["Date"][97:].tolist()


def test_finished_sweep_trains_nothing(commodax, monkeypatch):
    argv = ("run", "-m", *FILE, "model=ridge,ransac", "repeats=2")
    first = commodax(*argv)[1]
    monkeypatch.delattr("commodax.benchmark.sweep.runs.run_backtest")
    assert commodax(*argv) == (0, first, "4 runs: 4 in the store, 0 to do\n")


def test_changed_data_file_invalidates_runs(commodax):
    commodax("run", *FILE)
    write_prices("prices.csv", seed=1)
    assert "0 in the store" in commodax("run", *FILE)[2]


def test_unused_settings_do_not_change_the_key(commodax):
    commodax("run", "-m", *FILE, "model=ridge,drift")
    more = ("optimizer=pso,hho", "train.epochs=3", "seed=4,5", "select=by_category")
    jobs = merge_jobs(Sweep(["model=ridge,drift", *more], file="prices.csv").plan_grid())
    assert sorted((job.key, *job.seeds) for job in jobs) == sorted(read_store_contents("results"))
    assert (
        "2 in the store, 1 to do"
        in commodax("run", "-m", *FILE, "model=ridge,drift", "lookback=3")[2]
    )


@pytest.mark.parametrize("model", ["mlp", "dlinear", "ransac"])
def test_record_is_identical_whether_swept_batched_or_resumed(commodax, model):
    argv = (*FILE, f"model={model}", *(["train.epochs=3"] if model == "dlinear" else []))
    commodax("run", *argv, "seed=3", "repeats=3", "store=batched")
    commodax("run", "-m", *argv, "seed=5,3,4", "store=swept")
    commodax("run", *argv, "seed=4", "store=resumed")
    commodax("run", *argv, "seed=3", "repeats=3", "store=resumed")
    assert len(read_store_contents("batched")) == 4
    assert (
        read_store_contents("batched")
        == read_store_contents("swept")
        == read_store_contents("resumed")
    )


@pytest.mark.parametrize("model", ["mlp", "dlinear"])
def test_refits_compile_no_additional_program(commodax, model):
    class ProgramCounter(progress.Monitor):
        program_count = 0

        def count(self, name, amount):
            self.program_count += name == "programs"

    def count_programs(*overrides):
        job = merge_jobs(
            Sweep([f"model={model}", "train.epochs=2", *overrides], file="prices.csv").plan_grid()
        )[1]
        with progress.use_monitor(counter := ProgramCounter()):
            run_backtest(job.model.forecaster, job.backtest)
        return counter.program_count

    assert count_programs("lookback=7") > 0
    assert count_programs("lookback=7", "refit=2") == 0


@pytest.mark.parametrize(
    ("experiment", "models", "boards"), [("metl", 19, 8), ("swarm", 20, 2), ("stone", 11, 2)]
)
def test_experiment_plans_its_papers_grid(real_data, experiment, models, boards):
    jobs = merge_jobs(
        Sweep([f"experiment={experiment}", "protocol=paper"], multirun=False).plan_grid()
    )
    assert len({job.model.name for job in jobs}) == models
    assert len({job.board for job in jobs}) == boards


def test_shared_data_is_read_only(commodax, own_model):
    code = """
    class Mine(Forecaster):
        def fit(self, history, task):
            history.covariates[0] -= 1
            return Fit()

        def predict(self, state, windows, horizon):
            return windows.prices(1)
    """
    status, _, stderr = commodax("run", *own_model(code)[2:])
    assert (status, "read-only" in stderr) == (2, True)
