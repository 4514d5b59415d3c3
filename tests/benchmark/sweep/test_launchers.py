import os
import subprocess
import sys
from pathlib import Path

import pytest
from snapshots import read_store_contents

pytestmark = pytest.mark.usefixtures("user_directory")

COMMODAX = str(Path(sys.executable).with_name("commodax"))
SWEEP = [
    "run",
    "-m",
    "--file",
    "prices.csv",
    "model=ridge,mlp,dlinear",
    "repeats=2",
    "train.epochs=3",
]


def run_in_subprocess(*argv):
    return subprocess.run([COMMODAX, *argv], capture_output=True, text=True)


def assert_equals_in_process_run(commodax, *launcher):
    process = run_in_subprocess(*SWEEP, *launcher)
    assert process.returncode == 0, process.stderr
    assert process.stdout.endswith(commodax(*SWEEP, "store=here")[1])
    assert read_store_contents("results") == read_store_contents("here")


def test_joblib_gives_the_same_store_and_board(commodax):
    assert_equals_in_process_run(commodax, "hydra/launcher=joblib", "hydra.launcher.n_jobs=2")


@pytest.mark.skipif(
    "COMMODAX_TEST_SLURM" not in os.environ, reason="needs Slurm: run it with .ci/with-slurm"
)
def test_slurm_gives_the_same_store_and_board(commodax):
    launcher = ("hydra/launcher=slurm", "hydra.launcher.cpus_per_task=1")
    assert_equals_in_process_run(commodax, *launcher)
    assert len(list(Path("results/logs").rglob("*_log.out"))) == 3
    assert run_in_subprocess(*SWEEP, "model=ridge,mlp,drift,dlinear", *launcher).returncode == 0
    assert len(list(Path("results/logs").rglob("*_log.out"))) == 4


def test_a_worker_that_fails_or_dies_is_listed(own_model):
    code = """
    import os

    class Mine(Forecaster):
        def predict(self, state, windows, horizon):
            if horizon == 1:
                raise ValueError("predict failed")
            return os._exit(9) if horizon == 3 else np.ones((1, horizon))
    """
    process = run_in_subprocess(
        "run", "-m", *own_model(code), "horizon=1,2,3", "hydra/launcher=submitit_local"
    )
    assert process.returncode == 2
    assert "horizon 1), seed 0: predict failed" in process.stderr
    assert "horizon 3), seed 0: its worker stopped" in process.stderr
    assert "horizon 2), seed" not in process.stderr


@pytest.mark.parametrize("launcher", ["slurm", "slurm_gpu"])
def test_the_ready_launchers_compose(commodax, launcher):
    status, stdout, _ = commodax("run", f"hydra/launcher={launcher}", "--cfg", "hydra")
    assert (status, "SlurmLauncher" in stdout, "gpu:1" in stdout) == (0, True, "gpu" in launcher)
