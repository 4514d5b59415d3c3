"""Composition gives what Hydra's own does."""

from pathlib import Path

import hydra
import pytest
from omegaconf import OmegaConf

from commodax import benchmark
from commodax.benchmark.config.composer import Composer

pytestmark = pytest.mark.usefixtures("user_directory")


def test_composition_equals_hydras():
    composer = Composer()
    cases = [
        [f"{group}={name}"]
        for group in ("data", "experiment")
        for name in composer.list_options(group)
    ]
    cases += [["model=metl", "train.epochs=7", "decomposition.modes=3"], ["model=metl"]]
    cases += [["~train.patience", "++lookback=4"], ["inputs={price:false}"]]
    cases += [["model=mlp", "optimizer=pso", "select=none", "+model.extra=[1,2]"], ["model=mlp"]]
    with hydra.initialize_config_module("commodax.conf", version_base="1.3"):
        for overrides in cases:
            expected = OmegaConf.to_container(hydra.compose("config", overrides), resolve=True)
            assert composer.compose(overrides).values == expected


@pytest.mark.parametrize(
    ("yaml", "extra", "message"),
    [
        ("a: [1", [], "mine.yaml"),
        (
            "_target_: commodax.models.networks.DLinear",
            ["+train.decay=1"],
            "no setting train.decay",
        ),
    ],
)
def test_invalid_configuration_is_named(commodax, own_model, yaml, extra, message):
    status, _, stderr = commodax("run", *own_model("", yaml), *extra)
    assert (status, message in stderr, "TRACEBACK" in stderr) == (2, True, False)


def test_users_files_shadow_and_extend_the_built_in_ones(user_directory):
    (user_directory / "conf" / "model").mkdir(parents=True)
    (user_directory / "conf" / "model" / "ridge.yaml").write_text("_target_: mine.Ridge")
    derived = "# @package _global_\ndefaults:\n  - lstm\n  - override /select: none\nlookback: 7"
    (user_directory / "conf" / "model" / "derived.yaml").write_text(derived)
    composer = Composer("conf")
    assert composer.compose([]).values["model"] == {"_target_": "mine.Ridge"}
    expected = Composer().compose(["model=lstm", "select=none", "lookback=7"]).values
    assert composer.compose(["model=derived"]).values == expected


def test_search_path_override_is_honoured(user_directory):
    (user_directory / "extra" / "model").mkdir(parents=True)
    (user_directory / "extra" / "model" / "other.yaml").write_text("cwd: ${hydra:runtime.cwd}")
    config = Composer().compose(["model=other", "hydra.searchpath=[file://extra]"])
    assert config.values["model"] == {"cwd": str(user_directory)}


def test_callbacks_receive_sweep_and_job_events(commodax, own_model):
    code = """
    from hydra.experimental.callback import Callback

    class Recorder(Callback):
        def on_multirun_start(self, config, **kwargs):
            print("sweep starts")

        def on_job_end(self, config, job_return, **kwargs):
            print("job ends")

        def on_multirun_end(self, config, **kwargs):
            print("sweep ends")
    """
    own_model(code)
    callback = "+hydra.callbacks.recorder._target_=mine.Recorder"
    status, stdout, _ = commodax("run", "-m", "--file", "prices.csv", "model=drift", callback)
    assert status == 0
    assert stdout.splitlines()[:3] == ["sweep starts", "job ends", "sweep ends"]


def test_no_module_imports_hydras_internals():
    sources = list(Path(benchmark.__file__).parent.rglob("*.py"))
    assert len(sources) > 50
    assert [path.name for path in sources if b"hydra._internal" in path.read_bytes()] == []
