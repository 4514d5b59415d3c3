"""Loading a saved model runs only commodax's code, or that of the directory given with -cd."""

import importlib.util
import sys
from pathlib import Path

import pandas as pd
import pytest

from commodax.benchmark import forecast
from commodax.benchmark.forecasting import archive

FLAGS = {"target": "Price", "covariates": "all"}
MARKER_MODULE = "import pathlib\npathlib.Path('imported').touch()\ndef identity(y): return y\n"

pytestmark = pytest.mark.usefixtures("released_project")


def edit_saved_model(name, edit):
    content = archive.read_archive(Path("saved", f"{name}.npz"))
    edit(content)
    archive.write_archive(content, Path("edited.npz"))
    return "edited.npz"


@pytest.mark.parametrize("override", ["hydra.searchpath=[conf]", "++hydra.searchpath=[conf]"])
def test_saved_search_path_is_refused_before_any_import(override):
    Path("released_reverting.py").write_text(MARKER_MODULE)
    path = edit_saved_model("own-reverting", lambda content: content["overrides"].append(override))
    with pytest.raises(ValueError, match=r"saved commodax model|cannot build") as error:
        forecast("monthly.csv", **FLAGS, load=path)
    assert not Path("imported").exists(), error.value


@pytest.mark.parametrize("override", ["experiment=quick", "model=drift", "hydra.job.name=x"])
def test_saved_override_must_be_a_model_setting(override):
    path = edit_saved_model("arima", lambda content: content["overrides"].append(override))
    with pytest.raises(ValueError, match="is not a saved commodax model"):
        forecast("monthly.csv", **FLAGS, load=path)


def test_saved_override_cannot_redirect_a_function_lookup():
    Path("released_marker.py").write_text(MARKER_MODULE)
    Path("conf/model/reverting.yaml").write_text(
        "_target_: sklearn.compose.TransformedTargetRegressor\n"
        "func: {_target_: hydra.utils.get_method, path: numpy.asarray}\n"
    )
    override = "model.func.path=released_marker.identity"
    path = edit_saved_model("own-reverting", lambda content: content["overrides"].append(override))
    with pytest.raises(ValueError, match="never names code"):
        forecast("monthly.csv", **FLAGS, load=path, config_dir="conf")
    assert not Path("imported").exists()


def test_loading_does_not_make_the_working_directory_importable():
    # Libraries try to import optional modules, and would run a file that has such a name.
    Path("released_marker.py").write_text(MARKER_MODULE)
    sys.path[:] = [entry for entry in sys.path if entry not in ("", ".")]
    forecast("monthly.csv", **FLAGS, load="saved/arima.npz")
    assert importlib.util.find_spec("released_marker") is None


def test_released_own_model_is_refused_after_an_edit_that_changes_its_forecasts():
    Path("released_helper.py").write_text("RATE = 0.5\n")
    with pytest.raises(ValueError, match="no longer reproduces its saved forecast"):
        forecast("monthly_newer.csv", **FLAGS, load="saved/own-reverting.npz", config_dir="conf")


def test_released_own_model_loads_with_a_warning_when_covariates_were_revised(caplog):
    revised = pd.read_csv("monthly_newer.csv")
    revised.loc[58, ["x0", "x1", "x2"]] *= 1.1
    assert len(forecast(revised, **FLAGS, load="saved/own-dense.npz", config_dir="conf")) == 2
    assert "dense does not reproduce its saved forecast" in caplog.text


def test_own_model_is_refused_after_any_edit():
    flags = FLAGS | {"config_dir": "conf"}
    forecast("monthly.csv", 2, **flags, model="reverting", save="new.npz")
    Path("released_helper.py").write_text("RATE = 0.1001\n")
    with pytest.raises(ValueError, match="its source differs"):
        forecast("monthly.csv", **flags, load="new.npz")


def test_saved_model_with_another_revision_and_unknown_fields_loads():
    def edit(content):
        content["added"] = 1
        content["models"]["arima"]["identity"] |= {"revision": 7, "added": 1}
        del content["per"]

    expected = forecast("monthly_newer.csv", **FLAGS, load="saved/arima.npz")
    actual = forecast("monthly_newer.csv", **FLAGS, load=edit_saved_model("arima", edit))
    pd.testing.assert_frame_equal(actual, expected)


@pytest.mark.parametrize(
    ("identity", "message"),
    [
        ({"state_versions": {"scaling": 99}}, "version 99.*upgrade commodax"),
        ({"settings": {"model.max_p": 9}}, "settings have changed"),
    ],
)
def test_saved_state_that_this_code_cannot_read_is_refused(identity, message):
    path = edit_saved_model("arima", lambda c: c["models"]["arima"]["identity"].update(identity))
    with pytest.raises(ValueError, match=message):
        forecast("monthly.csv", **FLAGS, load=path)


def test_saved_model_holds_no_absolute_path(released_project):
    Path("conf/model/cached.yaml").write_text(
        f"_target_: released_parts.Shifted\npart: {{_target_: types.SimpleNamespace, shift: 1, "
        f"cache: '{released_project / 'cache'}'}}"
    )
    flags = FLAGS | {"config_dir": "conf"}
    expected = forecast(released_project / "monthly.csv", **flags, model="cached", save="new.npz")
    assert released_project.name not in repr(archive.read_archive(Path("new.npz")))
    assert forecast("monthly.csv", **flags, load="new.npz").equals(expected)
