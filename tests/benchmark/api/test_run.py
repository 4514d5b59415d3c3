"""`run`, called from Python."""

import numpy as np
import pandas as pd
import pytest

from commodax.benchmark import leaderboard, run

pytestmark = pytest.mark.usefixtures("user_directory")


def test_run_takes_a_dataframe_and_returns_the_board():
    frame = pd.read_csv("prices.csv").rename(columns={"Price": "价格 (USD)"})
    board = run(frame, ["lookback=3"], target="价格 (USD)", model=["ridge", "drift"], store="a b")
    errors = np.diff(frame["价格 (USD)"])[95:]
    assert set(board["model"]) == {"no_change", "ridge", "drift"}
    rmse = board.set_index("model").loc["no_change", "rmse"]
    assert rmse == pytest.approx(np.sqrt(np.mean(errors**2)))


def test_holm_correction_counts_rows_already_on_the_board():
    run("prices.csv", model=["ridge", "drift", "linear"])
    single, expected = run("prices.csv", model="drift"), leaderboard("results")
    assert set(single["model"]) == {"no_change", "drift"}
    assert set(single["dm_p_holm"].dropna()) == set(expected.query("model == 'drift'")["dm_p_holm"])
    assert (single["dm_p_holm"] > single["dm_p"]).any()


def test_run_prints_nothing_and_logs_its_progress(capsys, caplog):
    with caplog.at_level("INFO", "commodax"):
        run("prices.csv", model="drift")
    assert capsys.readouterr() == ("", "")
    assert "2 runs: 0 in the store, 2 to do" in caplog.messages


def test_board_with_a_futures_curve_gets_the_futures_baseline():
    frame = pd.read_csv("prices.csv").assign(M1=lambda rows: rows["Price"] + 1)
    added = run(frame, target="Price", curve=["M1"], model="drift").set_index("model")
    requested = run(frame, target="Price", curve=["M1"], model="futures").set_index("model")
    assert added.loc["futures", "key"] == requested.loc["futures", "key"]
