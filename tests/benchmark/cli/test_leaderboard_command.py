import subprocess
import sys
from pathlib import Path

import pytest
from stores import BoardBuilder, generate_price_frame

from commodax.benchmark.report.leaderboard.terminal import print_boards


def test_the_terminal_fits_80_columns_without_truncation(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    bench = BoardBuilder(tmp_path, generate_price_frame(start=1e6), synthetic=True)
    bench.add(name := "[bold]" + "long" * 15, bench.skilled(0.2), band=1e4)
    bench.add("clear\x1b[2J", bench.skilled(-300))
    print_boards(bench.store)
    out = capsys.readouterr().out
    assert max(map(len, out.splitlines())) <= 80
    assert f"1 {name}\n" in out
    assert "301.000" in out
    assert "\x1b" not in out
    assert "walk (synthetic)" in out
    assert "On synthetic data" in out


def test_printing_a_board_imports_no_slow_library(tmp_path):
    bench = BoardBuilder(tmp_path)
    bench.add("model", bench.skilled(0.2))
    code = (
        "import sys; from commodax.benchmark.cli.main import main; main(sys.argv[1:]); "
        "slow = {'jax', 'statsmodels', 'arch', 'plotly', 'matplotlib', 'scipy.stats'}; "
        "print(slow & set(sys.modules))"
    )
    out = subprocess.check_output([sys.executable, "-c", code, "leaderboard", tmp_path], text=True)
    assert "model beats no-change" in out
    assert out.endswith("set()\n")


def test_a_reader_that_closes_the_pipe_gets_no_error(tmp_path):
    BoardBuilder(tmp_path)
    argv = [Path(sys.executable).with_name("commodax"), "leaderboard", tmp_path]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(
    ("name", "cause"), [(".", "holds no runs"), ("absent", "is not a directory")]
)
def test_a_missing_or_empty_store_is_an_error(commodax, tmp_path, name, cause):
    status, _, error = commodax("leaderboard", tmp_path / name, "--out", tmp_path / "out")
    assert status == 2
    assert cause in error
    assert not list(tmp_path.iterdir())


def test_boards_are_selected_by_whole_words(commodax, tmp_path):
    BoardBuilder(tmp_path), BoardBuilder(tmp_path, horizon=10)
    assert commodax("leaderboard", tmp_path, "--board", "horizon 1")[1].count("horizon") == 1
    assert (
        "no board matches horizon 2" in commodax("leaderboard", tmp_path, "--board", "horizon 2")[2]
    )
