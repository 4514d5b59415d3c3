"""`commodax run`: its output, and its messages for invalid input."""

import jax
import pytest
from omegaconf import OmegaConf

from commodax.benchmark.store import Store

pytestmark = pytest.mark.usefixtures("user_directory")

FILE = ("--file", "prices.csv")


def test_sweep_prints_a_board_with_no_change_for_each_horizon(commodax):
    status, stdout, _ = commodax("run", "-m", "model=ridge,drift", "horizon=1,3")
    assert status == 0
    assert stdout.count("crude_monthly, causal") == stdout.count(" no_change ") == 2


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["model=ridge,lstn"], "unknown model 'lstn'. Did you mean lstm?"),
        (["--file", "absent.csv"], "absent.csv"),
        ([*FILE, "--target", "Prise"], "Prise"),
        ([*FILE, "lookback=3,95"], "too short"),
        ([*FILE, "model=ridge,metl", "lookback=48"], "decomposition window"),
        ([*FILE, "split=0.8,2030-01-01"], "leaves nothing to test"),
        ([*FILE, "horizon=1,30"], "leaves nothing to test"),
        (["split=80_20"], "such as 0.8"),
        (["split=1.0"], "such as 0.8"),
        (["horizon=0"], "horizon must be a whole number"),
        (["repeats=2.5"], "repeats must be a whole number"),
        (["seed=range(0,999999)"], "use repeats=N"),
        (["epochs=3"], "epochs"),
        (["model=lstm", "train.epochs=-1"], "epochs"),
        (["model.alpha=-1"], "model.alpha must be"),
        (["model=metl", "decomposition.modes=0"], "modes"),
        (["prices.csv"], "A file goes after --file"),
        (["data=prices.csv"], "A file goes after --file"),
        ([*FILE, "data=wti_daily"], "not both"),
        (["+protocol.levels=true"], "protocol must be causal or paper"),
        (["store=prices.csv"], "prices.csv"),
        (["-cd", "absent"], "no configuration directory"),
    ],
)
def test_invalid_input_gets_one_message_before_any_training(
    commodax, user_directory, argv, message
):
    status, stdout, stderr = commodax("run", "-m", *argv)
    assert (status, stdout, stderr.count("\n")) == (2, "", 1)
    assert message in stderr
    assert not (user_directory / "results").exists()


def test_sweep_without_multirun_flag_is_refused(commodax):
    assert "add -m" in commodax("run", "model=ridge,drift")[2]


def test_unavailable_device_is_an_error(commodax):
    absent = "gpu" if jax.default_backend() != "gpu" else "tpu"
    status, _, stderr = commodax("run", f"device={absent}")
    assert (status, f"device={absent}, but JAX can use only" in stderr) == (2, True)
    assert Store("results").read_records() == []


def test_cfg_shows_the_composed_configuration(commodax):
    status, stdout, _ = commodax("run", "model=metl", "--cfg", "job", "--resolve")
    config = OmegaConf.create(stdout)
    assert (status, config.train.epochs, config.decomposition.modes) == (0, 1000, 5)
