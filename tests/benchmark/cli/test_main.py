"""Exit statuses, and errors that locate the user's code."""

import sys
from pathlib import Path

import pytest

from commodax.benchmark import forecast, run
from commodax.benchmark.store import Store

pytestmark = pytest.mark.usefixtures("user_directory")

TUNE = ("-m", "hydra/sweeper=tune", "hydra.sweeper.n_trials=2")
MODEL_TEMPLATE = """
import sys

def fail_at(stage):
    if stage == {stage!r}:
        {statement}

fail_at("import")

class Mine(Forecaster):
    def __init__(self, shift=0):
        fail_at("init")

    def check(self, history, task):
        fail_at("check")

    def fit(self, history, task):
        fail_at("fit")
        return Fit()

    def predict(self, state, windows, horizon):
        return np.repeat(windows.prices(1), horizon, axis=1)
"""
STATEMENT_FRAME = 'File "mine.py", line 8, in fail_at'


@pytest.fixture
def run_failing_model(commodax, own_model, monkeypatch):
    # Optuna's log handler keeps the captured stream of an earlier test, which is closed.
    monkeypatch.setattr("logging.raiseExceptions", False)

    def run_command(command, stage, statement):
        argv = own_model(MODEL_TEMPLATE.format(stage=stage, statement=statement))
        commands = {
            "run": ("run", *argv),
            "tune": ("run", *TUNE, *argv, "+model.shift=range(1,5)"),
            "audit": ("audit", *argv),
            "forecast": ("forecast", "prices.csv", "-cd", "conf", "--model", "mine"),
        }
        status, stdout, stderr = commodax(*commands[command])
        return status, stdout + stderr

    return run_command


@pytest.mark.parametrize("statement", ["sys.exit(0)", "{}['key']", "np.ones(2) + np.ones(3)"])
@pytest.mark.parametrize(
    ("command", "stage"),
    [
        *(("run", stage) for stage in ("import", "init", "check", "fit")),
        *((command, "fit") for command in ("tune", "audit", "forecast")),
    ],
)
def test_error_in_users_model_prints_its_frames(run_failing_model, command, stage, statement):
    status, stdout = run_failing_model(command, stage, statement)
    assert status == 2
    assert stdout.count(STATEMENT_FRAME) == 1
    assert statement in stdout
    assert f'fail_at("{stage}")' in stdout
    assert stdout.count('File "') == 2


def test_syntax_error_in_users_model_prints_its_line(run_failing_model):
    status, stdout = run_failing_model("run", "import", "x = = 1")
    assert status == 2
    assert 'File "mine.py", line 8' in stdout


def test_installed_plugin_counts_as_users_code(commodax, own_model):
    argv = own_model(MODEL_TEMPLATE.format(stage="fit", statement="1 / 0"))
    Path("site-packages").mkdir()
    Path("mine.py").rename("site-packages/mine.py")
    sys.path.append(str(Path("site-packages").resolve()))
    assert 'mine.py", line 8, in fail_at' in commodax("run", *argv)[2]


def test_sys_exit_in_one_model_does_not_stop_the_others(commodax, own_model):
    argv = own_model(MODEL_TEMPLATE.format(stage="fit", statement="sys.exit(0)"))
    assert commodax("run", "-m", *argv, "model=mine,drift")[0] == 2
    stderr = {record.model: record.error for record in Store("results").read_records()}
    assert (stderr["drift"], stderr["no_change"]) == (None, None)
    assert "sys.exit(0)" in stderr["mine"]
    assert str(Path.cwd()) not in stderr["mine"]


@pytest.mark.parametrize("function", [run, forecast])
@pytest.mark.parametrize("stage", ["import", "fit"])
def test_sys_exit_in_model_raises_value_error_in_python(own_model, function, stage):
    own_model(MODEL_TEMPLATE.format(stage=stage, statement="sys.exit(0)"))
    with pytest.raises(ValueError, match=r"sys\.exit\(0\)"):
        function("prices.csv", config_dir="conf", model="mine")


@pytest.mark.parametrize(("argv", "expected_status"), [(["--help"], 0), (["--unknown"], 2)])
def test_argparse_exit_is_not_reported_as_model_error(commodax, argv, expected_status):
    status, stdout, stderr = commodax("run", *argv)
    assert status == expected_status
    assert "usage: commodax run" in stdout + stderr
    assert "sys.exit" not in stderr


def test_traceback_variable_keeps_exit_status_2(commodax, monkeypatch):
    monkeypatch.setenv("COMMODAX_TRACEBACK", "1")
    status, _, stderr = commodax("run", "horizon=0")
    assert status == 2
    assert "Traceback" in stderr


def test_value_error_from_commodax_itself_is_reported_as_unexpected(commodax, monkeypatch):
    monkeypatch.setattr("commodax.benchmark.sweep.execution.plan_jobs", lambda sweep: "")
    monkeypatch.setattr("commodax.benchmark.sweep.execution.merge_jobs", float)
    status, _, stderr = commodax("run")
    assert status == 2
    assert "unexpected ValueError(" in stderr
    assert "COMMODAX_TRACEBACK=1" in stderr


def test_value_error_from_users_check_is_a_plain_message(run_failing_model):
    status, text = run_failing_model("run", "check", "raise ValueError('needs daily data')")
    assert status == 2
    assert text.splitlines()[0].endswith("horizon 1): needs daily data")
    assert "unexpected" not in text
