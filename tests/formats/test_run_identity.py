"""Which changes give a run a new key, and which rows a board then shows."""

from dataclasses import replace

import jax
import pandas as pd
import pytest

from commodax.benchmark import leaderboard, run
from commodax.benchmark.store import Audit, Record, Store, components
from commodax.benchmark.sweep.sweep import Sweep, merge_jobs

ARIMA = "commodax.models.statistical.Arima"
RIDGE = "commodax.models.regressors.Ridge"
PSO = "commodax.optimizers.swarms.pso.PSO"
FLAGS = {"target": "Price", "covariates": "all"}

pytestmark = pytest.mark.usefixtures("released_project")


def plan_keys(overrides):
    jobs = merge_jobs(
        Sweep([*overrides.split(), "store=new"], file="monthly.csv", flags=FLAGS).plan_grid()
    )
    return [job.key for job in jobs if job.model.name != "no_change"]


def run_overrides(overrides, store="new"):
    board = run("monthly.csv", overrides.split(), **FLAGS, store=store)
    return board[board["model"] != "no_change"]


def raise_revision(monkeypatch, component_id):
    revision = components.REVISIONS[component_id] + 1
    monkeypatch.setitem(components.REVISIONS, component_id, revision)


@pytest.mark.parametrize(
    "overrides",
    [
        "model=ridge model.alpha=2,2.0",
        "model=ridge refit=null,12,500",
        "model=ridge refit=500 sliding=false,true",
        "model=mlp model.bounds=[-1,1],[-1.0,1.0] optimizer.spiral=1,1.0",
        "model=mlp optimizer=adam model.population=30,40",
        "model=mlp model.evaluations=90 model.iterations=5,100",
        "model=drift decomposition=vmd decomposition.seed=0,1 decomposition.alpha=7000,7e3",
        "model=dlinear train.plateau_factor=0.1,0.5",
    ],
)
def test_equivalent_settings_plan_one_job(overrides):
    assert len(plan_keys(overrides)) == 1


@pytest.mark.parametrize(
    "overrides",
    [
        "model=ridge model.alpha=2,2.5",
        "model=ridge refit=null,11",
        "model=mlp model.population=30,40",
        "model=drift decomposition=vmd decomposition.init=random decomposition.seed=0,1",
        "model=dlinear train.plateau_patience=2 train.plateau_factor=0.1,0.5",
        "model=ransac +model.min_samples=1,1.0",  # one sample, and all samples
    ],
)
def test_settings_that_change_results_plan_two_jobs(overrides):
    assert len(set(plan_keys(overrides))) == 2


def test_component_revision_changes_only_the_keys_that_use_it(monkeypatch):
    overrides = ["model=arima,ridge,dlinear,metl,mlp", "optimizer=mfo,pso,adam", "store=new"]
    jobs = merge_jobs(Sweep(overrides, file="monthly.csv", flags=FLAGS).plan_grid())
    keys_before = {job.model.name: job.key for job in jobs}
    for component_id, expected in {
        "training_loop": {"dlinear", "metl", "mlp-adam"},
        "search_loop": {"mlp-mfo", "mlp-pso"},
        "vmd": {"metl"},
        "scaling": set(keys_before) - {"arima", "no_change"},
        "intervals": set(keys_before),
        PSO: {"mlp-pso"},
        ARIMA: {"arima"},
    }.items():
        with monkeypatch.context() as patch:
            raise_revision(patch, component_id)
            keys = {job.model.name: replace(job).key for job in jobs}
        assert {name for name in keys if keys[name] != keys_before[name]} == expected


def test_revised_run_replaces_its_predecessor_and_other_rows_are_marked(monkeypatch):
    run_overrides("model=ridge lookback=3,4")
    raise_revision(monkeypatch, RIDGE)
    (new_key,) = run_overrides("model=ridge lookback=3")["key"]
    board = leaderboard("new").set_index("model")
    assert len(board) == 3
    assert tuple(board.loc["ridge (lookback=3)", ["key", "remarks"]]) == (new_key, "")
    assert "earlier revision of Ridge" in board.loc["ridge (lookback=4)", "remarks"]


def test_added_setting_changes_the_key_only_away_from_its_earlier_value(monkeypatch):
    huber = "sklearn.linear_model.HuberRegressor"
    monkeypatch.setitem(components.ADDED_SETTINGS, huber, {"model.max_iter": 100})
    assert plan_keys("model=huber +model.max_iter=100") == plan_keys("model=huber")
    assert plan_keys("model=huber +model.max_iter=50") != plan_keys("model=huber")
    assert plan_keys("model=theil_sen +model.max_iter=100") != plan_keys("model=theil_sen")


def test_target_alias_keeps_the_key(monkeypatch):
    alias = "commodax.models.statistical.arima.Arima"
    monkeypatch.setitem(components.TARGET_ALIASES, alias, ARIMA)
    assert plan_keys(f"model=arima model._target_={alias}") == plan_keys("model=arima")


@pytest.fixture
def enable_x64():
    yield lambda: jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_enable_x64", False)


def test_x64_recomputes_the_models_that_use_jax(enable_x64):
    overrides = "model=mlp,drift"
    float32_keys = set(run_overrides(overrides)["key"])
    enable_x64()
    rows = run_overrides(overrides)
    new_rows = rows[~rows["key"].isin(float32_keys)]
    assert list(new_rows["model"]) == ["mlp-mfo (jax_enable_x64=true)"]
    assert len(leaderboard("new")) == 4


def test_headers_ignore_unknown_fields_and_default_missing_ones():
    record = Store("results").read_records()[0]
    header = record.to_dict()
    extended = header | {"added": 1, "board": header["board"] | {"added": 1}}
    assert Record.from_dict(extended) == record
    minimal = Record.from_dict({name: header[name] for name in ("key", "seed", "board", "model")})
    assert minimal == Record(record.key, record.seed, record.board, record.model, {})
    assert Audit.from_dict({"key": "k", "leaks": True, "added": 1}) == Audit("k", True, "")


def test_new_seeds_join_a_released_row_whose_settings_were_not_canonical():
    expected = pd.read_csv("leaderboard_faulty.csv", dtype=str).set_index("model")["key"]
    overrides = ["model=mlp", "optimizer=adam", "train.epochs=2", "model.population=40"]
    run("monthly.csv", overrides, target="Price", covariates="none", repeats=2, store="faulty")
    records = [record for record in Store("faulty").read_records() if record.seed == 1]
    assert [record.key for record in records] == [expected["mlp-adam (model.population=40)"]]
