"""Damaged files are recomputed, mixed environments are shown, and no absolute path is stored."""

import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from stores import BoardBuilder

from commodax.benchmark import audit, leaderboard, run
from commodax.benchmark.store import Audit, Store

FLAGS = {"target": "Price", "covariates": "all", "config_dir": "conf"}
READER_MODEL = """
import numpy as np
from commodax.models.forecaster import Forecaster

class Reader(Forecaster):
    def __init__(self, file):
        self.file = file

    def predict(self, state, windows, horizon):
        return np.repeat(windows.prices(1) + np.loadtxt(self.file), horizon, axis=1)
"""

pytestmark = pytest.mark.usefixtures("released_project")


def truncate_file(path):
    path.write_bytes(path.read_bytes()[:-20])


def test_resuming_restores_damaged_and_missing_prices():
    expected = run("monthly.csv", **FLAGS, store="new")["mase"]
    (path,) = Path("new/data").iterdir()
    for damage in (truncate_file, Path.unlink):
        damage(path)
        assert run("monthly.csv", **FLAGS, store="new")["mase"].tolist() == expected.tolist()


def test_resuming_repeats_a_damaged_audit():
    audit("monthly.csv", **FLAGS, store="new")
    for path in Path("new/audits").iterdir():
        truncate_file(path)
    assert set(run("monthly.csv", **FLAGS, store="new")["audit"]) == {"passed"}


def test_damaged_leak_still_bars_its_row_and_survives_a_later_pass(tmp_path, caplog):
    bench = BoardBuilder(tmp_path / "bench")
    key = bench.add("oracle", bench.skilled(0.9)).key
    bench.store.add_audit(Audit(key, True, "forecasts changed"))
    truncate_file(bench.store.path / "audits" / f"{key}-leak.parquet")
    assert leaderboard(bench.store).set_index("model").loc["oracle", "audit"] == "leaks"
    bench.store.add_audit(Audit(key, False, "no forecast changed"))
    caplog.clear()
    assert (bench.store.read_audits()[key].leaks, caplog.text) == (True, "")


def test_successful_run_removes_its_damaged_failure(tmp_path, caplog):
    bench = BoardBuilder(tmp_path / "bench")
    bench.add("net", error="out of memory")
    truncate_file(*(bench.store.path / "failures").iterdir())
    bench.add("net", bench.skilled(0.5))
    assert (len(bench.store.read_records()), caplog.text) == (2, "")


def test_row_names_the_devices_and_versions_that_it_mixes(tmp_path):
    bench = BoardBuilder(tmp_path / "bench")
    environments = [("cpu", "0.10.2"), ("cpu", "0.10.2"), ("NVIDIA H100", "0.12.2")]
    for seed, (device, version) in enumerate(environments):
        forecast, versions = bench.skilled(0.5, 1, seed), {"jax": version, "numpy": "2.6.0"}
        bench.add("mixed", forecast, seed, device=device, versions=versions)
        bench.add("uniform", forecast, seed, device="cpu", versions={"jax": "0.12.2"})
    remarks = leaderboard(bench.store).set_index("model")["remarks"]
    assert remarks["uniform"] == ""
    assert remarks["mixed"] == (
        "mixes device cpu, jax 0.10.2 (seeds 0-1) with device NVIDIA H100, jax 0.12.2 (seed 2)"
    )


def test_store_holds_no_absolute_path(released_project, tmp_path_factory):
    outside = tmp_path_factory.mktemp("private") / "client name"
    files = [outside / name / "shift.txt" for name in ("up", "down", "missing")]
    for file, shift in zip(files, ("1", "-1"), strict=False):
        file.parent.mkdir(parents=True)
        file.write_text(shift)
    Path("released_reader.py").write_text(READER_MODEL)
    Path("conf/model/reader.yaml").write_text("_target_: released_reader.Reader\nfile: ???")
    overrides = ["model=reader", "model.file=" + ",".join(f"'{file}'" for file in files)]
    store = released_project / "new"
    with pytest.raises(ValueError, match="client name"):  # The terminal shows the whole path.
        run(released_project / "monthly.csv", overrides, **FLAGS, store=store)
    for path in store.rglob("*.parquet"):
        metadata = json.dumps(
            [value.decode() for value in pq.read_metadata(path).metadata.values()]
        )
        for private in (released_project.name, outside.parent.name, "client"):
            assert private not in metadata
    board = leaderboard(store)
    assert (len(board), board["rmse"].nunique()) == (4, 3)


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ("No such file: '/home/Ann Lee/my data/a b.csv'", "No such file: 'a b.csv'"),
        ("/srv/Ann Lee/weights.npy not found.", "weights.npy not found."),
        (r"cannot open C:\Users\ann\w.npy or \\host\share\v.npy", "cannot open w.npy or v.npy"),
        ("cannot copy /srv/a/x.csv to /srv/b/y.csv", "cannot copy x.csv to y.csv"),
        ('File "models/mine.py", line 3\n  x = a / b / c', None),
        ("no column 'USD/CAD' or '$/t' in https://example.org/a/b.csv", None),
    ],
)
def test_stored_error_keeps_only_file_names(tmp_path, error, expected):
    BoardBuilder(tmp_path / "bench").add("net", error=error)
    stored = {record.model: record.error for record in Store(tmp_path / "bench").read_records()}
    assert stored["net"] == (expected or error)
