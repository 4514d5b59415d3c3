"""Models that are passed to `run` as Python objects."""

import sys
import threading
import types
from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from snapshots import read_store_contents

from commodax.benchmark import audit, leaderboard, run
from commodax.benchmark.config.instances import ModelInstance
from commodax.benchmark.store import Store
from commodax.models.forecaster import Forecaster
from commodax.optimizers.errors import ConfigError

pytestmark = pytest.mark.usefixtures("user_directory")

HEADER = """
import functools
import flax.linen as nn
import jax
import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from commodax.models.forecaster import Forecaster

class Base(Forecaster):
    def __init__(self, argument=None):
        self.argument = argument

    def predict(self, state, windows, horizon):
        return np.repeat(windows.prices(1) + self.get_shift(), horizon, axis=1)
"""
METHOD = "class Mine(Base):\n def get_shift(self): return {}\n"
NETWORK = """
class Net(nn.Module):
    argument: object = None

    @nn.compact
    def __call__(self, sequence, static, horizon, train):
        return nn.Dense(horizon)(sequence[:, -1]) * {}
"""
# Each cell defines `model`. `VALUE` marks what an edit changes.
CELLS = {
    "method": METHOD.format("VALUE") + "model = Mine()",
    "attribute": "model = Base(VALUE)",
    "array attribute": "model = Base(np.r_[np.zeros(5000), VALUE, np.zeros(5000)])",
    "frame attribute": "model = Base(pd.DataFrame({'a': ['x'], 'b': [VALUE]}))",
    "set attribute": "model = Base({'a', 'b', VALUE})",
    "lambda attribute": "model = Base(lambda x: x * VALUE)",
    "partial attribute": "model = Base(functools.partial(np.multiply, VALUE))",
    "JAX array": "model = Base(jax.numpy.array([VALUE]))",
    "nested object": "model = Base([Base({'a': VALUE})])",
    "global list": "shifts = [VALUE]\n" + METHOD.format("shifts[0]") + "model = Mine()",
    "global array": "shifts = np.array([VALUE])\n" + METHOD.format("shifts") + "model = Mine()",
    "jitted helper": "f = jax.jit(lambda: VALUE)\n" + METHOD.format("f()") + "model = Mine()",
    "default argument": "def f(x=VALUE): return x\n" + METHOD.format("f()") + "model = Mine()",
    "function attribute": "def f(): pass\nf.scale = VALUE\nmodel = Base(f)",
    "custom derivative": "f = jax.custom_jvp(lambda x: x)\nf.defjvp(lambda p, t: VALUE)\n"
    "model = Base(f)",
    "decorator's state": "class Scaled:\n def __call__(self): pass\n"
    "f = functools.update_wrapper(Scaled(), abs)\nf.scale = VALUE\nmodel = Base(f)",
    "jitted special method": "class Mine(Base): __call__ = jax.jit(lambda: VALUE)\nmodel = Mine()",
    "base class": "Base.shift = [VALUE]\n" + METHOD.format("self.shift") + "model = Mine()",
    "closure": "def create(x):\n class Mine(Base):\n  def get_shift(self): return x\n"
    " return Mine()\nmodel = create(VALUE)",
    "slot": "class Mine(Base): __slots__ = ('x',)\nmodel = Mine()\nmodel.x = VALUE",
    "Flax method": NETWORK.format("VALUE") + "model = Net()",
    "Flax submodule": NETWORK.format(1) + "model = Net(nn.Dense(VALUE))",
    "Flax initializer": NETWORK.format(1) + "model = Net(nn.initializers.normal(VALUE))",
    "pipeline step": "model = make_pipeline(Ridge(alpha=VALUE))",
    "estimator's function": "model = TransformedTargetRegressor(func=lambda y: y * VALUE)",
}


@pytest.fixture
def execute_cell(monkeypatch):
    """Runs code as a new notebook kernel would, with no source file, and returns its `model`."""

    def execute(code):
        monkeypatch.setitem(sys.modules, "__main__", module := types.ModuleType("__main__"))
        exec(HEADER + code, vars(module))
        return module.model

    return execute


@dataclass
class Shifted(Forecaster):
    shift: object = 0

    def predict(self, state, windows, horizon):
        return np.repeat(windows.prices(1) + self.shift, horizon, axis=1)


def get_rmse(board, model):
    return board.set_index("model").loc[model, "rmse"]


@pytest.mark.parametrize("cell", CELLS)
def test_identity_changes_with_an_edit_and_only_then(execute_cell, cell, caplog):
    def get_identity(value):
        instance = ModelInstance.from_model(execute_cell(CELLS[cell].replace("VALUE", value)))
        return instance.node, instance.source

    assert get_identity("100") == get_identity("100") != get_identity("200")
    assert caplog.messages == []


def test_edited_class_replaces_its_row_and_an_unchanged_one_is_reused(execute_cell, caplog):
    caplog.set_level("INFO", "commodax")
    for shift, pending_count in ((100, 2), (100, 0), (200, 1), (100, 0)):
        caplog.clear()
        run("prices.csv", model=execute_cell(CELLS["global list"].replace("VALUE", str(shift))))
        assert caplog.messages[0].endswith(f" {pending_count} to do")
        assert round(get_rmse(leaderboard("results"), "Mine"), -2) == shift


def test_edit_of_a_lazily_imported_module_changes_the_identity(execute_cell, user_directory):
    sys.path.append(str(user_directory))
    sources = set()
    for shift in (1, 2):
        (user_directory / "lazy_helper.py").write_text(f"SHIFT = {shift}")
        code = "class Mine(Base):\n def get_shift(self):\n  import lazy_helper\nmodel = Mine()"
        sources.add(ModelInstance.from_model(execute_cell(code)).source)
    assert len(sources) == 2


def test_model_that_reads_an_unhashable_object_is_never_reused(execute_cell, caplog):
    code = "import threading\nlock = threading.Lock()\n" + METHOD.format("lock") + "model = Mine()"
    model = execute_cell(code)
    assert ModelInstance.from_model(model).source != ModelInstance.from_model(model).source
    assert "never reused" in caplog.text


def test_estimator_gives_the_forecasts_of_its_yaml(own_model):
    own_model("", "_target_: sklearn.linear_model.Ridge\nalpha: 30.0")
    models = ["mine", Ridge(alpha=30.0), {"scaled": make_pipeline(StandardScaler(), Ridge())}]
    board = run("prices.csv", config_dir="conf", model=models)
    assert get_rmse(board, "mine") == get_rmse(board, "Ridge") != get_rmse(board, "scaled")


def test_flax_module_trains_and_its_second_run_is_reused(execute_cell):
    model = execute_cell(NETWORK.format(1) + "model = Net()")
    board = run("prices.csv", ["train.epochs=2"], model=model, repeats=2).set_index("model")
    assert board.loc["Net", ["seeds", "parameters"]].tolist() == [2, 2]
    stored = read_store_contents("results")
    run("prices.csv", ["train.epochs=2"], model=model, repeats=2)
    assert read_store_contents("results") == stored


def test_instances_with_one_name_get_separate_rows(execute_cell):
    closures = [execute_cell(CELLS["closure"].replace("VALUE", value)) for value in ("100", "200")]
    board = run("prices.csv", model=[*closures, Shifted(300), Shifted(400)])
    assert board.set_index("model")["rmse"].round(-2).to_dict() == {
        "no_change": 0,
        "Mine": 100,
        "Mine_2": 200,
        "Shifted (model.shift=300)": 300,
        "Shifted (model.shift=400)": 400,
    }


def test_overrides_change_a_copy_of_the_instance():
    model = Shifted(np.array([5.0]))
    assert (
        round(get_rmse(run("prices.csv", ["model.shift=300"], model=model), "Shifted"), -2) == 300
    )
    assert model.shift.tolist() == [5]


def test_error_in_a_cell_is_located(execute_cell):
    with pytest.raises(ValueError, match=r"ZeroDivisionError(.|\n)*in get_shift"):
        run("prices.csv", model=execute_cell(METHOD.format("1 / 0") + "model = Mine()"))


def test_audit_takes_an_instance(execute_cell):
    code = """
class Leaking(Forecaster):
    batched = True

    def predict(self, state, windows, horizon):
        return np.roll(windows.prices(1), -1, axis=0)

model = Leaking()
"""
    results = audit("prices.csv", model=[execute_cell(code), Shifted()]).set_index("model")[
        "result"
    ]
    assert results[["Leaking", "Shifted"]].tolist() == ["looks ahead", "passes"]


@pytest.mark.parametrize(
    ("model", "overrides", "message"),
    [
        (Shifted, [], r"pass Shifted\(\.\.\.\)"),
        (3, [], "not an object of type int"),
        ([], [], "model is empty"),
        ({"no_change": Shifted()}, [], "reserved"),
        (Shifted(threading.Lock()), [], "cannot copy"),
        (Shifted(), ["+model.absent=1"], "absent"),
        (Shifted(), ["lookback=3"], "no effect on any job of model=Shifted"),
    ],
)
def test_invalid_instance_is_refused(model, overrides, message):
    with pytest.raises(ConfigError, match=message):
        run("prices.csv", overrides, model=model)
    assert not Store("results").path.exists()
