import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from commodax.benchmark.data import inspect


@pytest.fixture
def frame():
    """Four years of months with a hole, a stale run and a slipped decimal point."""
    rng = np.random.default_rng(0)
    price = (100 + rng.normal(0, 2, 48)).round(2)
    price[10:17], price[30:33], price[40] = 101, np.nan, 1003.5
    dates = pd.date_range("2020-01-01", periods=48, freq="MS")
    return pd.DataFrame({"Date": dates, "Price": price, "Freight": rng.normal(9, 1, 48).round(2)})


def test_findings_match_the_injected_anomalies(frame):
    found = inspect(frame)
    assert found.gaps.astype(str).values.tolist() == [["Price", "2022-06-01", "2022-10-01", "122"]]
    assert found.stale[["first", "n", "value"]].values.tolist() == [[frame["Date"][10], 7, 101]]
    assert sorted(found.jumps["date"]) == frame["Date"][40:42].tolist()


def test_statistics_and_correlations_agree_with_pandas(frame):
    found, price = inspect(frame), frame["Price"]
    (row,) = found.statistics.to_dict("records")
    assert [row[key] for key in ("n", "missing", "min", "max")] == [45, 3, price.min(), 1003.5]
    assert row["cv"] == pytest.approx(100 * price.std() / price.mean())
    for method in ("pearson", "kendall"):
        expected = price.corr(frame["Freight"], method)
        assert found.correlations[method].item() == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("values", [[5], [0, 0, 0], [18.27, -37.63, 0, 10.01]])
def test_degenerate_series_are_inspected_without_errors(commodax, tmp_path, values):
    rows = "".join(f"2020-04-{20 + n},{value}\n" for n, value in enumerate(values))
    (tmp_path / "odd.csv").write_text("Date,Price\n" + rows)
    status, out, _ = commodax("inspect", tmp_path / "odd.csv")
    assert (status, f"{len(values)} steps" in out) == (0, True)


def test_the_clean_file_is_ascending_iso_without_missing_values(commodax, tmp_path):
    path, out = tmp_path / "in.csv", tmp_path / "clean.csv"
    path.write_text("Datum;Kurs\n15.03.2021;1.234,5\n15.02.2021;-\n15.01.2021;7\n15.12.2020;8\n")
    assert commodax("inspect", path, "--out", out)[0] == 0
    assert out.read_text().splitlines() == [
        "date,series,value",
        "2020-12-15,Kurs,8.0",
        "2021-01-15,Kurs,7.0",
        "2021-03-15,Kurs,1234.5",
    ]
    before = path.read_bytes()
    status, _, error = commodax("inspect", path, "--out", path)
    assert (status, "would overwrite" in error, path.read_bytes()) == (2, True, before)


def test_markup_in_names_is_printed_literally(commodax, tmp_path):
    path, out = tmp_path / "in.csv", tmp_path / "clean.csv"
    path.write_text("Date,Id,Price\n2021-01-04,[/b]\x1b[2J,1\n2021-01-04,=1+1,2\n")
    status, shown, _ = commodax("inspect", path, "--series=Id", "--encoding=utf8", "--out", out)
    assert (status, "[/b]" in shown, "\x1b" in shown) == (0, True, False)
    assert "'=1+1" in out.read_text()


def test_inspect_does_not_import_jax():
    script = (
        "import sys; from commodax.benchmark.cli.main import main;"
        "sys.exit(main(['inspect', 'stone_mines']) or 'jax' in sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert b"stone_mines (synthetic)" in run.stdout
