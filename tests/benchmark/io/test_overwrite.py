"""No command overwrites user data, and a failed report leaves the previous one intact."""

import errno
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from generated import write_prices
from matplotlib.figure import Figure

from commodax.benchmark import forecast
from commodax.benchmark.report.leaderboard import figures

FORECAST = ("forecast", "--model", "drift", "--horizon", 2)
DECOMPOSE = ("decompose", "--modes", 2, "--max-iterations", 5)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(figures, "MAX_FIGURES", 1)
    write_prices(tmp_path / "prices.csv", length=60)
    Path("report").mkdir()


def read_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def assert_refused(commodax):
    def check(*argv, message="would overwrite"):
        files_before = read_files()
        status, _, stderr = commodax(*argv)
        assert read_files() == files_before
        assert status == 2
        assert message in stderr

    return check


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_leaderboard_does_not_overwrite_imported_file(commodax, assert_refused, link):
    commodax("run", "--file", "prices.csv", "model=drift")
    commodax("leaderboard", "--out", "report")
    imported_file = "report/forecasts.csv"
    if link:
        link(imported_file, imported_file := "link.csv")
    assert_refused("leaderboard", "--import", imported_file, "--out", "report")


@pytest.mark.parametrize("name", ["series.csv", "forecasts.csv", "ranks.csv", "leaderboard.csv"])
def test_leaderboard_does_not_overwrite_price_file(commodax, assert_refused, name):
    shutil.copy("prices.csv", name)
    commodax("run", "--file", name, "model=drift")
    assert_refused("leaderboard", "--out", ".")


@pytest.mark.parametrize("argv", [("inspect", "--out"), (*FORECAST, "--save")])
@pytest.mark.parametrize("output", ["ds.yaml", "other.csv", "new/../prices.csv"])
def test_named_output_does_not_overwrite_yaml_or_other_prices(assert_refused, argv, output):
    Path("ds.yaml").write_text("file: prices.csv\n")
    write_prices("other.csv", seed=1)
    assert_refused(*argv, output, "ds.yaml")


@pytest.mark.parametrize(
    ("argv", "name"),
    [(FORECAST, "forecast.csv"), (FORECAST, "forecast.xlsx"), (DECOMPOSE, "summary.csv")],
)
def test_report_does_not_overwrite_unrelated_table(assert_refused, argv, name):
    prices = pd.read_csv("prices.csv")
    (prices.to_csv if name.endswith("csv") else prices.to_excel)(f"report/{name}", index=False)
    assert_refused(*argv, "prices.csv", "--out", "report")


def test_output_does_not_overwrite_linked_covariate_file(commodax, assert_refused):
    commodax("inspect", write_prices("other.csv", seed=1), "--out", "clean.csv")
    Path("link.csv").symlink_to("clean.csv")
    argv = ("inspect", "prices.csv", "--with", "link.csv", "--out", "clean.csv")
    assert_refused(*argv, message="the input file link.csv")


def test_forecast_function_does_not_save_over_price_file():
    files_before = read_files()
    with pytest.raises(ValueError, match=r"would overwrite prices\.csv"):
        forecast(pd.read_csv("prices.csv"), 2, model="drift", save="prices.csv")
    assert read_files() == files_before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--out", "prices.csv/report"), "the directory prices.csv, but that is a file"),
        (("--save", "report"), "that is a directory"),
        (("--out", "new", "--save", "new"), "part of the report"),
        (("--out", "new", "--save", "new/forecast.csv"), "part of the report"),
    ],
)
def test_unusable_output_path_is_refused_before_writing(assert_refused, flags, message):
    assert_refused(*FORECAST, "prices.csv", *flags, message=message)


def run_report_command(commodax, command):
    if command == "leaderboard":
        commodax("run", "--file", "prices.csv", "model=drift")
    argv = {
        "leaderboard": ("leaderboard",),
        "forecast": (*FORECAST, "prices.csv", "--save", "model.npz"),
        "decompose": (*DECOMPOSE, "prices.csv"),
    }
    return commodax(*argv[command], "--out", "report")[0]


def read_report():
    return {path: content for path, content in read_files().items() if path.parts[0] == "report"}


@pytest.mark.parametrize(
    ("command", "locked_name"),
    [("leaderboard", "series.csv"), ("forecast", "forecast.xlsx"), ("decompose", "summary.csv")],
)
def test_report_is_replaced_completely_or_not_at_all(commodax, monkeypatch, command, locked_name):
    notes = Path("report/notes.txt")
    notes.write_text("mine")
    assert run_report_command(commodax, command) == 0
    previous_report = read_report()
    write_prices("prices.csv", length=60, seed=1)
    locked_file, replace = Path("report", locked_name), os.replace

    def replace_unless_locked(source, destination):
        """Windows can neither rename nor replace a file that a spreadsheet has open."""
        if locked_file in (Path(source), Path(destination)):
            raise PermissionError(errno.EACCES, "The file is in use")
        replace(source, destination)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace_unless_locked)
        assert run_report_command(commodax, command) == 2
    assert read_report() == previous_report
    assert run_report_command(commodax, command) == 0
    changed_files = {path for path, old in previous_report.items() if path.read_bytes() != old}
    assert locked_file in changed_files
    assert notes.read_text() == "mine"
    assert not list(Path("report").rglob(".*"))


def test_interrupted_leaderboard_keeps_previous_report(commodax, monkeypatch):
    run_report_command(commodax, "leaderboard")
    previous_report = read_report()
    write_prices("prices.csv", length=60, seed=1)

    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    monkeypatch.setattr(Figure, "savefig", interrupt)
    assert run_report_command(commodax, "leaderboard") == 2
    assert read_report() == previous_report
