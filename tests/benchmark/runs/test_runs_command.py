import io
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from generated import generate_walk
from released import extract_project, read_manifest

from commodax.benchmark import leaderboard, run
from commodax.benchmark.api.runs import export_run
from commodax.benchmark.store import Audit, Store
from commodax.models.vmd import decompose

LEAD = np.random.default_rng(0).normal(size=100)
FRAME = pd.DataFrame(
    {
        "Date": pd.date_range("2005-01-01", periods=100, freq="MS"),
        "Price": (generate_walk(100) + 3 * np.r_[0, LEAD[:-1]].cumsum()).round(2),
        "=Lead": LEAD.round(3),
        "Noise": np.random.default_rng(1).normal(size=100).round(3),
    }
)
FLAGS = {"target": "Price", "covariates": "all", "lag": "0"}


@pytest.fixture(scope="module")
def template_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("project")
    FRAME.to_csv(directory / "prices.csv", index=False)
    options = FLAGS | {"store": directory / "results"}
    run(directory / "prices.csv", ["select.k=1", "lookback=2"], model="ridge", **options)
    run(directory / "prices.csv", ["model.max_trials=3"], model="ransac", repeats=3, **options)
    run(directory / "prices.csv", model="drift", horizon=2, **options)
    return directory


@pytest.fixture(autouse=True)
def project(template_directory, tmp_path, monkeypatch):
    shutil.copytree(template_directory, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def get_record(model, store="results"):
    return next(record for record in Store(store).read_records() if record.model == model)


def list_files():
    return set(Path("results").rglob("*.parquet"))


def test_list_has_a_line_for_each_key(commodax):
    status, output, _ = commodax("runs", "list", "results")
    lines = [line.split() for line in output.splitlines()]
    assert (status, output.count("(board b")) == (0, 2)
    assert [get_record("ransac").key[:8], "ransac", "0-2"] in [line[:3] for line in lines]
    assert sum(line[-1:] == ["ok"] for line in lines) == 5


def test_show_prints_the_settings_and_the_audit_as_yaml(commodax):
    key = get_record("ransac").key
    Store("results").add_audit(Audit(key, True, "it moved"))
    shown = yaml.safe_load(commodax("runs", "show", "results", f"{key[:6]}-2")[1])
    assert (shown["run"], shown["audit"]) == (f"{key}-2", "looks ahead: it moved")
    assert shown["settings"]["model.max_trials"] == 3


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["list", "missing"], "is not a directory"),
        (["show", "results"], "5 keys match"),
        (["show", "results", "ridge"], "not a run id"),
        (["show", "results", "00000000"], "no keys start with"),
        (["list", "results", "--model", "lstm"], "there are drift, no_change, ransac, ridge"),
        (["delete", "results", "--yes"], "name the runs to delete"),
        (["delete", "results", "--failed", "--yes"], "no run meets"),
        (["delete", "results", "--model", "no_change", "--yes"], "is a benchmark"),
        (["list", "results", "--yes"], "applies only to delete"),
        (["export", "results", "--model", "ridge", "--out", "."], "holds files"),
        (["export", "results", "--model", "ridge", "--out", "prices.csv"], "that is a file"),
    ],
)
def test_invalid_request_is_refused_and_removes_nothing(commodax, argv, message):
    before = list_files()
    status, _, errors = commodax("runs", *argv)
    assert (status, list_files()) == (2, before)
    assert message in errors


@pytest.mark.parametrize(("answer", "is_deleted"), [("y\n", True), ("\n", False), ("", False)])
def test_delete_shows_the_runs_and_needs_a_yes(commodax, monkeypatch, answer, is_deleted):
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    key, before = get_record("ransac").key, list_files()
    status, output, errors = commodax("runs", "delete", "results", f"{key}-1")
    assert "This removes 1 run: 1 file," in output
    assert "Delete 1 run? [y/N]" in errors
    assert before - list_files() == (
        {Path(f"results/runs/{key}-1.parquet")} if is_deleted else set()
    )
    assert status == (0 if is_deleted else 2)


def test_deleting_a_model_keeps_the_other_rows_and_its_leak(commodax):
    key = get_record("ransac").key
    Store("results").add_audit(Audit(key, True, "it moved"))
    assert commodax("runs", "delete", "results", "--model", "ransac", "--yes")[0] == 0
    assert set(leaderboard("results")["model"]) == {"no_change", "ridge", "drift"}
    assert Store("results").read_audits()[key].leaks


def test_deleting_every_board_of_a_dataset_removes_its_prices(commodax):
    assert commodax("runs", "delete", "results", "--board", "prices", "--yes")[0] == 0
    assert list_files() == set()


def test_superseded_runs_are_listed_and_can_be_deleted(commodax):
    old_key = get_record("drift").key
    run("prices.csv", ["revision=2"], model="drift", horizon=2, **FLAGS)
    before = list_files()
    assert "superseded" in commodax("runs", "list", "results", old_key)[1]
    commodax("runs", "delete", "results", "--superseded", "--yes")
    assert before - list_files() == {Path(f"results/runs/{old_key}-0.parquet")}


def test_exported_weights_reproduce_the_stored_forecast(commodax):
    assert commodax("runs", "export", "results", "--model", "ridge", "--out", "out")[0] == 0
    weights, forecasts = np.load("out/weights.npz"), pd.read_csv("out/forecasts.csv")
    prices, lead = FRAME["Price"].to_numpy()[77:80], FRAME["=Lead"].to_numpy()[78:80]
    scaling = {name: weights[f"features/scaling/{name}"][0] for name in ("centre", "spread")}
    unit = prices[-1] * weights["features/scaling/volatility"][0]
    inputs = np.r_[np.diff(prices) / unit, (lead - scaling["centre"]) / scaling["spread"]]
    expected = prices[-1] + unit * inputs @ weights["learner/slopes"][0]
    assert forecasts["forecast"][0] == pytest.approx(expected)
    predictors = pd.read_csv("out/predictors.csv").set_index("predictor")["selected"]
    assert predictors.to_dict() == {"'=Lead": True, "Noise": False}
    assert yaml.safe_load(Path("out/config.yaml").read_text())["select"]["k"] == 1
    assert yaml.safe_load(Path("out/run.yaml").read_text())["refit_max_difference"] == 0


def test_export_refits_the_requested_seed():
    key = get_record("ransac").key
    for seed in (1, 2):
        export_run("results", f"{key}-{seed}", str(seed))
    name = "learner/estimators/0/0/estimator_/coef_"
    assert (np.load("1/weights.npz")[name] != np.load("2/weights.npz")[name]).any()


def test_export_has_the_curves_and_trailing_modes_of_a_dataframe_run():
    overrides = ["decomposition=vmd", "optimizer=pso", "model.iterations=3", "refit=8"]
    key = run(FRAME, overrides, model="mlp", target="Price").set_index("model")["key"]["mlp-pso"]
    with pytest.raises(ValueError, match="name it with --file"):
        export_run("results", key, "out")
    export_run("results", key, "out", file=FRAME)
    modes = pd.read_csv("out/modes.csv").filter(like="mode_")
    expected = decompose(FRAME["Price"].to_numpy()[-26:], modes=5, alpha=7000).modes[:, -1]
    np.testing.assert_allclose(modes.iloc[-1], expected, atol=1e-3)
    assert pd.read_csv("out/curves.csv")["best"].is_monotonic_decreasing


def test_changed_data_is_refused_and_a_moved_file_is_accepted(commodax):
    Path("prices.csv").rename("original.csv")
    FRAME[:-1].to_csv("prices.csv", index=False)
    argv = ["runs", "export", "results", "--model", "ridge", "--out", "out"]
    assert "not the data that the run used" in commodax(*argv)[2]
    assert not Path("out").exists()
    assert commodax(*argv, "--file", "original.csv")[0] == 0


def test_weights_are_refused_if_the_refit_gives_other_forecasts(commodax):
    store, record = Store("results"), get_record("ridge")
    table = store.read_forecasts(record).to_pandas()
    store.add_run(record, table.assign(forecast=table["forecast"] + 0.5))
    argv = ["runs", "export", "results", record.key, "--out", "out"]
    assert "up to 0.5 from the stored ones" in commodax(*argv)[2]
    assert "Wrote config.yaml, forecasts.csv, run.yaml" in commodax(*argv, "--stored-only")[1]


def test_stored_configuration_cannot_name_other_code(commodax):
    store, record = Store("results"), get_record("ridge")
    config = record.config | {"model": {"_target_": "os.mkdir", "path": "created"}}
    store.add_run(replace(record, config=config), store.read_forecasts(record).to_pandas())
    assert "names the code os.mkdir" in commodax("runs", "export", "results", record.key)[2]
    assert not Path("created").exists()


@pytest.mark.parametrize(
    "name", ["ridge-sliding", "ridge-paper", "ridge-panel", "drift-vmd", "ets"]
)
def test_run_of_the_first_release_is_exported(tmp_path, monkeypatch, name):
    monkeypatch.chdir(extract_project(tmp_path / "released"))
    paths = export_run("results", read_manifest("runs")[name]["key"], "out")
    assert "weights.npz" in [path.name for path in paths]
