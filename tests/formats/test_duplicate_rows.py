"""Each distinct result is one row: none is hidden, and none is counted twice."""

from pathlib import Path

import pytest
from stores import BoardBuilder

from commodax.benchmark import leaderboard, run
from commodax.benchmark.store import Audit

pytestmark = pytest.mark.usefixtures("released_project")


def run_overrides(*overrides, store="new"):
    flags = {"target": "Price", "covariates": "all", "config_dir": "conf"}
    return run("monthly.csv", overrides, **flags, store=store)


def test_released_store_shows_hidden_rows_and_merges_duplicates():
    assert sorted(leaderboard("faulty")["model"]) == [
        *("dlinear", "drift", "mlp-adam", "no_change", "ridge"),
        "shifted (model.part._target_=released_parts.Down)",
        "shifted (model.part._target_=released_parts.Up)",
    ]


def test_sweep_over_own_targets_keeps_every_row(commodax):
    run_overrides("model=shifted", "model.part._target_=released_parts.Up,released_parts.Down")
    assert leaderboard("new")["rmse"].nunique() == 3
    assert "other code" not in commodax("leaderboard", "new")[1]


def test_sweep_over_optimizers_keeps_every_row_of_a_model_that_refers_to_them():
    Path("conf/model/swept.yaml").write_text(
        "_target_: released_parts.Shifted\n"
        "part: {_target_: types.SimpleNamespace, shift: '${oc.select:optimizer.inertia,5}'}"
    )
    assert run_overrides("model=swept", "optimizer=mfo,pso")["rmse"].nunique() == 3


def test_sweep_over_looked_up_functions_keeps_every_row():
    Path("released_functions.py").write_text(
        "def half(y): return y / 2\ndef twice(y): return 2 * y"
    )
    Path("conf/model/scaled.yaml").write_text(
        "_target_: sklearn.compose.TransformedTargetRegressor\ncheck_inverse: false\n"
        "func: {_target_: hydra.utils.get_method, path: numpy.asarray}\n"
        "inverse_func: {_target_: hydra.utils.get_method, path: released_functions.half}\n"
    )
    paths = "released_functions.half,released_functions.twice"
    run_overrides("model=scaled", f"model.inverse_func.path={paths}")
    assert leaderboard("new")["rmse"].nunique() == 3


@pytest.mark.parametrize(
    ("model", "single", "swept"),
    [
        ("ridge", "model.alpha=2", "model.alpha=2,2.0"),
        ("ridge", "refit=null", "refit=null,500"),
        ("ridge", "select.k=5", "select.k=5,6"),  # The data has three covariates.
        ("huber", "model.epsilon=2", "model.epsilon=2,2.0"),
        ("linear", "+model.n_jobs=1", "+model.n_jobs=1,2"),
    ],
)
def test_equivalent_settings_give_the_board_of_a_single_run(model, single, swept):
    run_overrides(f"model={model}", single, store="single")
    run_overrides(f"model={model}", swept, store="swept")
    columns = ["model", "rmse", "dm_p_holm", "cw_p_holm", "mcs_p"]
    assert leaderboard("swept")[columns].equals(leaderboard("single")[columns])


def test_run_returns_its_row_when_the_store_holds_a_duplicate():
    for k in (5, 6, 7):
        assert sorted(run_overrides(f"select.k={k}")["model"]) == ["no_change", "ridge"]
    assert "identical forecasts" in leaderboard("new").set_index("model").loc["ridge", "remarks"]


def test_seeds_stored_under_two_spellings_form_one_row(tmp_path):
    bench = BoardBuilder(tmp_path / "bench")
    for seed, rate in enumerate((2, 2.0, 2.0)):
        forecast = bench.skilled(0.5, noise=1, seed=seed)
        bench.add("net", forecast, seed, settings={"train.learning_rate": rate}, random=True)
    row = leaderboard(bench.store).set_index("model").loc["net"]
    assert (row["seeds"], row["missing_seeds"]) == (3, 0)


def test_rows_that_agree_on_only_some_seeds_stay_separate(tmp_path):
    bench = BoardBuilder(tmp_path / "bench")
    for patience, noise_seeds in ((20, (0, 1)), (30, (0, 2))):
        for seed, noise_seed in enumerate(noise_seeds):
            forecast = bench.skilled(0.5, noise=1, seed=noise_seed)
            bench.add("net", forecast, seed, settings={"train.patience": patience}, random=True)
    assert len(leaderboard(bench.store)) == 3


@pytest.mark.parametrize("leaking_index", [0, 1])
def test_merged_row_keeps_the_leak_of_either_duplicate(tmp_path, leaking_index):
    bench = BoardBuilder(tmp_path / "bench")
    records = [bench.add("net", bench.skilled(0.9), settings={"unused": n}) for n in (1, 2)]
    for index, record in enumerate(records):
        bench.store.add_audit(Audit(record.key, index == leaking_index, "detail"))
    assert leaderboard(bench.store).set_index("model").loc["net", "audit"] == "leaks"
