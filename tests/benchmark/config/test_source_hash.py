"""Editing a user's model invalidates its stored runs."""

import importlib
import sys
import types

import pytest

from commodax.benchmark import leaderboard, run

pytestmark = pytest.mark.usefixtures("user_directory")

SHIFTED_MODEL = """
from mine_helper import SHIFT

class Mine(Forecaster):
    def predict(self, state, windows, horizon):
        return np.repeat(windows.prices(1) + SHIFT + {}, horizon, axis=1)
"""


def get_rmse():
    return leaderboard("results").set_index("model").loc["mine", "rmse"]


def test_editing_model_or_its_imports_invalidates_runs(commodax, own_model, user_directory):
    def rerun(own_shift, imported_shift):
        (user_directory / "mine_helper.py").write_text(f"SHIFT = {imported_shift}")
        stderr = commodax("run", *own_model(SHIFTED_MODEL.format(own_shift)))[2]
        return "0 to do" in stderr, round(get_rmse(), -2)

    assert rerun(100, 0) == (False, 100)
    assert rerun(100, 0) == (True, 100)
    assert rerun(200, 0) == (False, 200)
    assert rerun(200, 100) == (False, 300)
    assert rerun(100, 0) == (True, 100)


def test_editing_class_in_main_module_invalidates_runs(own_model, user_directory, monkeypatch):
    own_model("", "_target_: __main__.Mine")
    code = (user_directory / "mine.py").read_text() + SHIFTED_MODEL.replace(
        "from mine_helper import SHIFT", ""
    )
    monkeypatch.setitem(sys.modules, "__main__", script := types.ModuleType("__main__"))
    for own, constant in ((100, 0), (200, 0), (200, 100)):
        exec(f"SHIFT = {constant}\n" + code.format(own), vars(script))
        run("prices.csv", config_dir="conf", model="mine")
        assert round(get_rmse(), -2) == own + constant


def test_code_imported_before_an_edit_is_not_stored_as_the_edit(
    commodax, own_model, user_directory
):
    (user_directory / "mine_helper.py").write_text("SHIFT = 0")
    argv = own_model(SHIFTED_MODEL.format(100))
    sys.path.append(str(user_directory))
    importlib.import_module("mine")
    (user_directory / "mine.py").write_text(
        (user_directory / "mine.py").read_text().replace("100", "200")
    )
    commodax("run", *argv)
    assert round(get_rmse(), -2) == 100
    commodax("run", *own_model(SHIFTED_MODEL.format(200)))
    assert round(get_rmse(), -2) == 200


def test_function_resolved_by_get_method_is_hashed(commodax, own_model):
    yaml = """
    _target_: sklearn.compose.TransformedTargetRegressor
    check_inverse: false
    func: {_target_: hydra.utils.get_method, path: numpy.asarray}
    inverse_func: {_target_: hydra.utils.get_method, path: mine.back}
    """
    scores = []
    for factor in (1, 9):
        commodax("run", *own_model(f"def back(y): return {factor} * y", yaml))
        scores.append(get_rmse())
    assert scores[0] < scores[1]
