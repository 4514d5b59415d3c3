"""Stores written by release 0.1.0, through public interfaces only."""

from collections import defaultdict
from pathlib import Path

import pandas as pd
import pytest
from released import is_revised, read_manifest

from commodax.benchmark import leaderboard, run

RUNS = read_manifest("runs")
DEFAULT_CASES = {
    name
    for name, case in RUNS.items()
    if all(each.startswith(("model=", "optimizer=")) for each in case["arguments"]["overrides"])
    and case["arguments"] | {"overrides": []} == RUNS["drift"]["arguments"] | {"overrides": []}
}

pytestmark = pytest.mark.usefixtures("released_project")


def read_run_files(store="results"):
    return {path.name: path.read_bytes() for path in Path(store, "runs").iterdir()}


@pytest.mark.parametrize("store", ["results", "own"])
def test_leaderboard_has_every_released_row(store):
    expected = pd.read_csv(f"leaderboard_{store}.csv", dtype={"key": str}).set_index("key")
    actual = leaderboard(store).set_index("key")[expected.columns]
    pd.testing.assert_frame_equal(actual, expected, check_like=True, check_dtype=False)


def list_sweeps():
    """Each case's arguments and keys. The cases of default settings are combined, to save time."""
    cases = {name: case for name, case in RUNS.items() if not is_revised(name)}
    defaults = {name: case for name, case in cases.items() if name in DEFAULT_CASES}
    sweeps = {name: (cases[name]["arguments"], {cases[name]["key"]}) for name in cases}
    values = defaultdict(set)
    for name, case in defaults.items():
        del sweeps[name]
        for key, value in (override.split("=") for override in case["arguments"]["overrides"]):
            values[key].add(value)
    overrides = [f"{key}={','.join(sorted(options))}" for key, options in values.items()]
    keys = {case["key"] for case in defaults.values()}
    return sweeps | {"defaults": (RUNS["drift"]["arguments"] | {"overrides": overrides}, keys)}


@pytest.mark.parametrize(("arguments", "keys"), list_sweeps().values(), ids=list(list_sweeps()))
def test_released_runs_resume_with_nothing_to_do(arguments, keys):
    files_before = read_run_files()
    board = run(**arguments)
    assert keys <= set(board["key"])
    assert read_run_files().items() >= files_before.items()
    new_keys = {file.partition("-")[0] for file in read_run_files().keys() - files_before.keys()}
    # A baseline that the release did not put on the board may be added.
    assert set(board.loc[board["key"].isin(new_keys), "model"]) <= {"last_close"}


def test_released_run_of_own_code_is_replaced_when_it_is_run_again():
    before = leaderboard("own").set_index("model")
    arguments = {"target": "Price", "covariates": "none", "config_dir": "conf", "store": "own"}
    run("monthly.csv", model="reverting", **arguments)
    after = leaderboard("own").set_index("model")
    pd.testing.assert_series_equal(after["rmse"], before["rmse"])
    assert (after.loc["reverting", "remarks"], len(read_run_files("own"))) == ("", 5)
