"""Edits to a user's code that must, and must not, make its runs stale."""

import importlib
import sys
import textwrap
from pathlib import Path

import pytest

from commodax.benchmark import leaderboard, run
from commodax.benchmark.config import model_factory

MODEL_TEMPLATE = """
import importlib, importlib.util, pathlib, runpy
from dataclasses import dataclass
from importlib import import_module as load

import numpy as np
from commodax.models.forecaster import Forecaster

def load_file(path):
    spec = importlib.util.spec_from_file_location("helper", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module

@dataclass
class Mine(Forecaster):
    helper: str = ""

    def predict(self, state, windows, horizon):
        return np.repeat(windows.prices(1) + {expression}, horizon, axis=1)
"""

pytestmark = pytest.mark.usefixtures("released_project")


def write_file(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(textwrap.dedent(text))


def write_model(expression, helper="unused", template=MODEL_TEMPLATE):
    write_file("released_mine.py", template.format(expression=expression))
    write_file("conf/model/mine.yaml", f"_target_: released_mine.Mine\nhelper: {helper}")


def unload_modules():
    """As at the start of a new process."""
    for name in [name for name in sys.modules if name.startswith("released_")]:
        del sys.modules[name]
    importlib.invalidate_caches()


def run_model(*overrides):
    """The shift that the model added, to the nearest hundred."""
    flags = {"target": "Price", "covariates": "none", "config_dir": "conf", "store": "new"}
    board = run("monthly.csv", ["model=mine", *overrides], **flags)
    return board["rmse"].max().round(-2)


@pytest.mark.parametrize(
    ("expression", "helper", "helper_file"),
    [
        ("importlib.import_module('released_shift').SHIFT", "unused", "released_shift.py"),
        ("load('released_' + 'shift').SHIFT", "unused", "released_shift.py"),
        ("__import__(self.helper).SHIFT", "released_shift", "conf/released_shift.py"),
        ("load(f'released_plugins.{self.helper}').SHIFT", "a", "released_plugins/a.py"),
        ("load_file(pathlib.Path(__file__).parent / 'lib' / 'a.py').SHIFT", "unused", "lib/a.py"),
        ("runpy.run_path(self.helper)['SHIFT']", "lib/deep/a.py", "lib/deep/a.py"),
    ],
)
def test_editing_a_dynamically_loaded_helper_recomputes(expression, helper, helper_file):
    write_model(expression, helper)
    for shift in (100, 200):
        write_file(helper_file, f"SHIFT = {shift}")
        unload_modules()
        assert run_model() == shift
    assert len(leaderboard("new")) == 2


def test_helper_edited_after_its_import_is_not_stored_as_the_edit():
    write_model("load('released_shift').SHIFT")
    write_file("released_shift.py", "SHIFT = 100")
    assert run_model() == 100
    write_file("released_shift.py", "SHIFT = 200")
    assert run_model() == 100
    unload_modules()
    assert run_model() == 200


def test_sweep_over_dynamically_loaded_helpers_keeps_every_row():
    write_model("runpy.run_path(self.helper)['SHIFT']")
    for shift in (100, 200):
        write_file(f"lib{shift}/a.py", f"SHIFT = {shift}")
    run_model("model.helper=lib100/a.py,lib200/a.py")
    assert sorted(leaderboard("new")["rmse"].round(-2)) == [0, 100, 200]


def test_editing_a_helper_of_a_script_recomputes(monkeypatch):
    write_model("released_shift.SHIFT[0]")
    write_file("conf/model/mine.yaml", "_target_: __main__.Mine")
    monkeypatch.syspath_prepend(".")
    for shift in (100, 200):
        write_file("released_shift.py", f"SHIFT = [{shift}]")
        unload_modules()
        monkeypatch.setitem(sys.modules, "__main__", script := type(sys)("__main__"))
        source = "import released_shift\n" + Path("released_mine.py").read_text()
        exec(source, vars(script))
        assert run_model() == shift


def compute_source(name):
    unload_modules()
    return model_factory.compose_model(name, config_dir="conf").source


@pytest.mark.parametrize(
    ("name", "expected"), [("reverting", "2cba89dd2f3c186562df"), ("dense", "34cd71a47728d624ea9b")]
)
def test_source_hash_is_independent_of_the_python_version(name, expected):
    # Python 3.11 gave these values too.
    assert compute_source(name) == expected


def test_source_hash_ignores_line_endings_and_unrelated_files():
    expected = compute_source("reverting")
    path = Path("released_reverting.py")
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    write_file("released_unrelated.py", "VALUE = 1")
    assert compute_source("reverting") == expected


def test_script_variable_named_like_an_attribute_is_not_hashed(monkeypatch):
    """As the loop variable `helper` is, in a script that sweeps `model.helper`."""
    write_file("conf/model/mine.yaml", "_target_: __main__.Mine\nhelper: a")
    monkeypatch.setitem(sys.modules, "__main__", script := type(sys)("__main__"))
    exec(MODEL_TEMPLATE.format(expression="100 * len(self.helper)"), vars(script))
    for script.helper in ("a", "aa"):
        run_model(f"model.helper={script.helper}")
    assert sorted(leaderboard("new")["rmse"].round(-2)) == [0, 100, 200]
