"""Which tasks reach a launcher, and which resources joblib's workers get."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hydra.core.plugins import Plugins

from commodax.benchmark.store import Store

pytestmark = pytest.mark.usefixtures("user_directory")

SLURM_LAUNCHER = "hydra_plugins.hydra_submitit_launcher.submitit_launcher.SlurmLauncher"
SLURM = ("run", "-m", "--file", "prices.csv", "hydra/launcher=slurm")


@pytest.fixture
def batches(monkeypatch):
    """The tasks of each array that Slurm would get. They run in this process instead."""
    submitted = []

    def launch(self, job_overrides, initial_job_idx):
        submitted.append([dict(each.split("=", 1) for each in task) for task in job_overrides])
        classes = Plugins.instance().discover()
        launcher = next(each for each in classes if each.__name__ == "BasicLauncher")()
        launcher.setup(
            hydra_context=self.hydra_context, task_function=self.task_function, config=self.config
        )
        return launcher.launch(job_overrides, initial_job_idx)

    monkeypatch.setattr(Plugins.instance().class_name_to_class[SLURM_LAUNCHER], "launch", launch)
    monkeypatch.setenv("PATH", str(Path("bin").resolve()))
    return submitted


def write_executable(name, output):
    Path("bin").mkdir(exist_ok=True)
    Path("bin", name).write_text(f"#!/bin/sh\nprintf '{output}'\n")
    Path("bin", name).chmod(0o755)


def test_only_distinct_unfinished_jobs_are_submitted(commodax, batches):
    argv = (*SLURM, "model=ridge,drift", "lookback=2,3", "seed=0,1")
    assert commodax(*argv)[0] == 0
    assert sorted(task["model"] for task in batches[0]) == ["drift", "ridge", "ridge"]
    assert commodax(*argv, "lookback=2,3,4")[0] == 0
    assert [(task["model"], task["lookback"]) for task in batches[1]] == [("ridge", "4")]
    assert commodax(*argv)[0] == 0
    assert len(batches) == 2


def test_each_unfinished_seed_is_in_exactly_one_task(commodax, batches):
    model = ("model=ransac", "model.max_trials=3")
    commodax("run", "--file", "prices.csv", *model, "seed=4", "repeats=5")
    assert commodax(*SLURM, *model, "seed=0,2,5,8", "repeats=3")[0] == 0
    seed_ranges = [(int(task["seed"]), int(task["repeats"])) for task in batches[0]]
    assert seed_ranges == [(0, 3), (3, 1), (9, 2)]
    records = Store("results").read_records()
    assert sorted(record.seed for record in records if record.model == "ransac") == list(range(11))


def test_baselines_share_the_task_of_another_model(commodax, batches):
    argv = (*SLURM, "--resample", "quarterly:mean", "model=drift,no_change,last_close")
    assert commodax(*argv)[0] == 0
    assert [task["model"] for task in batches[0]] == ["drift"]
    assert len(Store("results").read_records()) == 3


def test_missing_baseline_alone_gets_one_task(commodax, batches):
    commodax(*SLURM[:-1], "model=ridge,drift")
    (baseline,) = (
        record for record in Store("results").read_records() if record.model == "no_change"
    )
    Path(f"results/runs/{baseline.key}-0.parquet").unlink()
    assert commodax(*SLURM, "model=ridge,drift")[0] == 0
    assert list(map(len, batches)) == [1]


@pytest.mark.parametrize(
    ("slurm_config", "overrides"),
    [
        ("MaxArraySize            = 2\\n", []),
        ("MaxArraySize = 1001\\nSchedulerParameters = max_array_tasks=2\\n", []),
        ("MaxArraySize = 1001\\n", ["hydra.sweeper.max_batch_size=2"]),
    ],
)
def test_arrays_fit_the_limit(commodax, batches, slurm_config, overrides):
    write_executable("scontrol", slurm_config)
    assert commodax(*SLURM, "model=drift", "horizon=1,2,3", *overrides)[0] == 0
    assert list(map(len, batches)) == [2, 1]


def test_arrays_fit_slurms_default_limit_without_scontrol(commodax, batches, monkeypatch):
    sizes = []

    def launch(self, job_overrides, initial_job_idx):
        sizes.append(len(job_overrides))
        raise RuntimeError("sbatch is unavailable")

    monkeypatch.setattr(Plugins.instance().class_name_to_class[SLURM_LAUNCHER], "launch", launch)
    monkeypatch.setattr("commodax.benchmark.sweep.launching.build_tasks", lambda *_: [[]] * 2880)
    status, _, stderr = commodax(*SLURM, "model=drift")
    assert sizes == [1001, 1001, 878]
    assert status == 2
    assert "sbatch is unavailable" in stderr


def test_best_trial_is_submitted_to_the_launcher(commodax, batches):
    tuning = ("hydra/sweeper=tune", "hydra.sweeper.n_trials=2", "lookback=range(2,6)")
    assert commodax(*SLURM, *tuning)[0] == 0
    assert list(map(len, batches)) == [1, 1, 1]


def test_swarm_submits_each_population_as_one_batch(commodax, batches):
    tuning = ("hydra/sweeper=swarm", "hydra.sweeper.n_trials=6", "model.alpha=interval(1,900)")
    assert commodax(*SLURM, *tuning)[0] == 0
    assert len(batches[0]) == 3
    assert batches[-1][0]["model.alpha"] in {
        task["model.alpha"] for task in batches[0] + batches[1]
    }


ENVIRONMENT_RECORDER = """
import json, os, pathlib, time

class Mine(Forecaster):
    def fit(self, history, task):
        visible_gpus = json.dumps(os.getenv("CUDA_VISIBLE_DEVICES"))
        pathlib.Path(f"worker-{os.getpid()}").write_text(visible_gpus)
        deadline = time.monotonic() + 120
        while len(list(pathlib.Path().glob("worker-*"))) < 2 and time.monotonic() < deadline:
            time.sleep(0.05)  # Block this worker until the other has taken a task.
        return Fit()

    def predict(self, state, windows, horizon):
        return np.repeat(windows.prices(1), horizon, axis=1)
"""
JOBLIB_SWEEP = """
import jax
from sklearn.linear_model import Ridge
from commodax.benchmark import run

launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
with jax.enable_x64():  # It is in the runs' keys, so the sweep fails unless workers inherit it.
    run("prices.csv", launcher, config_dir="conf", model=["mine", Ridge()], horizon=[1, 2, 3])
"""


def test_joblib_workers_get_disjoint_gpus_and_parents_jax_settings(own_model):
    own_model(ENVIRONMENT_RECORDER)
    write_executable("nvidia-smi", "GPU-a\\nGPU-b\\nGPU-c\\nGPU-d\\n")
    path = f"{Path('bin').resolve()}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "JAX_PLATFORMS": "cpu"}
    environment.pop("CUDA_VISIBLE_DEVICES", None)
    subprocess.run([sys.executable, "-c", JOBLIB_SWEEP], env=environment, check=True)
    visible_gpus = {json.loads(path.read_text()) for path in Path().glob("worker-*")}
    assert visible_gpus == {"GPU-a,GPU-c", "GPU-b,GPU-d"}


def test_workers_share_only_the_visible_gpus_evenly(monkeypatch, tmp_path):
    from commodax.benchmark.sweep.worker_resources import claim_resources

    assigned_gpus = []
    for _ in range(5):
        monkeypatch.setattr(os, "environ", {"CUDA_VISIBLE_DEVICES": "4,6"})
        claim_resources.__wrapped__(5, tmp_path)
        assigned_gpus.append(os.environ["CUDA_VISIBLE_DEVICES"])
    monkeypatch.undo()
    assert assigned_gpus == ["4", "6", "4", "6", "4"]
