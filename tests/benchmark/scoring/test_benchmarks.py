"""Verdicts against the best naive forecast, and on boards with a likely leak."""

import numpy as np
import pytest
from accuracy.false_wins import simulate_derived, simulate_monthly, simulate_settlement
from stores import BoardBuilder

from commodax.benchmark import leaderboard, run
from commodax.benchmark.report.leaderboard import terminal
from commodax.benchmark.scoring import diebold_mariano, score_boards
from commodax.benchmark.scoring.benchmarks import AVERAGING_CAVEAT, decide_result
from commodax.benchmark.store import Store

pytestmark = pytest.mark.filterwarnings("error")
ARIMA = {"model._target_": "commodax.models.statistical.Arima"}


def score_single_board(bench):
    (board,) = score_boards(bench.store)
    return board


def set_data_config(bench, **data):
    bench.add("no_change", bench.last, config={"data": data})


@pytest.mark.parametrize(
    ("adjusted_p", "ratio", "interval", "expected"),
    [
        (0.01, 0.9, (0.85, 0.95), "better"),
        (0.06, 0.9, (0.85, 0.95), "cannot tell"),
        (0.01, 0.9, (0.8, 1.01), "cannot tell"),
        (0.01, 0.995, (0.994, 0.996), "cannot tell"),
        (0.01, 1.1, (1.05, 1.15), "worse"),
        (np.nan, 0.5, (np.nan, np.nan), "cannot tell"),
    ],
)
def test_a_result_needs_the_test_the_interval_and_a_minimum_gap(
    adjusted_p, ratio, interval, expected
):
    assert decide_result(adjusted_p, ratio, interval) == expected


def test_rows_are_tested_against_last_close_and_show_both_ratios(tmp_path):
    bench = BoardBuilder(tmp_path)
    close, forecast = bench.skilled(0.3, 0.1), bench.skilled(0.3, 0.1, seed=1)
    bench.add("last_close", close)
    bench.add("model", forecast)
    table = leaderboard(bench.store).set_index("model")
    losses = [(bench.actual - each) ** 2 for each in (forecast, close, bench.last)]
    row = table.loc["model"]
    assert row["relative_rmse"] == pytest.approx(np.sqrt(losses[0].mean() / losses[2].mean()))
    assert row["benchmark_ratio"] == pytest.approx(np.sqrt(losses[0].mean() / losses[1].mean()))
    assert row["dm_p"] == pytest.approx(diebold_mariano(losses[0], losses[1]).p_value)
    assert row["relative_rmse_high"] < 1 < row["benchmark_ratio_high"]
    assert table["result"].to_dict() == {"model": "cannot tell", "last_close": "", "no_change": ""}
    assert set(table["benchmark"]) == {"last_close"}
    assert "vs close" in terminal.format_boards([score_single_board(bench)])

    bench.add("good", bench.skilled(0.6, 0.05, seed=2))
    assert score_single_board(bench).verdict.startswith("good beats the last close, with 4")


def test_futures_is_the_benchmark_if_it_is_the_most_accurate_naive_model(tmp_path):
    bench = BoardBuilder(tmp_path)
    set_data_config(bench, curve=["M1", "M2"])
    bench.add("model", bench.skilled(0.4))
    assert "futures, is missing" in score_single_board(bench).verdict
    bench.add("last_close", bench.skilled(0.1))
    bench.add("futures", bench.skilled(0.5))
    board = score_single_board(bench)
    assert [row.result for row in board.rows] == ["", "worse", "", ""]
    assert board.rows[1]["benchmark_ratio"] == pytest.approx(0.6 / 0.5)
    assert board.verdict.startswith("No model beats the futures curve")
    assert "vs futures" in terminal.format_boards([board]).splitlines()[4]


def test_a_close_that_is_worse_than_no_change_is_not_the_benchmark(tmp_path):
    bench = BoardBuilder(tmp_path)
    bench.add("last_close", bench.skilled(-0.5))
    bench.add("model", bench.skilled(-0.1))
    assert score_single_board(bench).benchmark == "no_change"
    assert score_single_board(bench).verdict.startswith("No model beats no-change")
    assert "vs close" not in terminal.format_boards([score_single_board(bench)])


@pytest.mark.parametrize("data", [{"resample": "monthly"}, {"close": "Close"}])
def test_a_board_of_averages_without_its_last_close_row_has_no_winner(tmp_path, data):
    bench = BoardBuilder(tmp_path)
    set_data_config(bench, **data)
    bench.add("model", bench.skilled(0.3))
    assert "last_close, is missing" in score_single_board(bench).verdict
    assert score_single_board(bench).rows[0].result == "cannot tell"


@pytest.mark.parametrize(("data", "expected"), [({}, True), ({"resample": "weekly:last"}, False)])
def test_a_gain_at_step_one_is_qualified_unless_prices_are_closes(tmp_path, data, expected):
    bench = BoardBuilder(tmp_path)
    set_data_config(bench, **data)
    bench.add("model", bench.skilled(0.3))
    assert score_single_board(bench).verdict.startswith("model beats no-change")
    assert (AVERAGING_CAVEAT in score_single_board(bench).notes) is expected


def test_a_likely_leak_bars_only_the_models_that_read_covariates(tmp_path):
    bench = BoardBuilder(tmp_path)
    bench.add("ridge", bench.skilled(0.8), config={"likely_leaks": ["Change"]})
    assert score_single_board(bench).verdict.startswith(
        "No verdict: a covariate is a likely leak (Change)"
    )
    bench.add("arima", bench.skilled(0.3), settings=ARIMA)
    board = score_single_board(bench)
    assert [row.result for row in board.rows] == ["cannot tell", "better", ""]
    assert board.verdict.startswith("arima beats no-change")
    assert "likely leak (Change)" in board.verdict


def run_board(frame, store, **options):
    return run(frame, store=store, **options).set_index("model")


def test_a_run_on_settlement_prices_adds_last_close_once_and_claims_no_win(tmp_path):
    frame, flags = simulate_settlement(0)
    board = run_board(frame, tmp_path, model="auto", **flags)
    assert set(board.index) == {"no_change", "last_close", "auto"}
    assert board.loc["auto", "relative_rmse_high"] < 1
    assert board.loc["auto", "result"] == "cannot tell"
    explicit = run_board(frame, tmp_path, model="last_close", **flags)
    assert explicit.loc["last_close", "key"] == board.loc["last_close", "key"]


def test_a_run_uses_own_columns_only_if_named_and_a_leak_earns_no_win(tmp_path, caplog):
    frame, _ = simulate_derived(0)
    default = run_board(frame, tmp_path, model="auto")
    assert "Columns not used: 'Change', 'Trend', 'Survey'" in caplog.text
    plain = run_board(frame[["Date", "Price"]], tmp_path, model="auto")
    assert default.loc["auto", "key"] == plain.loc["auto", "key"]
    named = run_board(frame, tmp_path, model="auto", covariates="Change")
    assert named.loc["auto", "relative_rmse_high"] < 0.5
    assert named.loc["auto", "result"] == "cannot tell"
    assert sum("likely leak (Change)" in each.verdict for each in score_boards(tmp_path)) == 1


def test_only_runs_on_unusual_prices_have_the_revised_intervals(tmp_path):
    frame, _ = simulate_monthly(0)
    run(frame, model="drift", store=tmp_path / "plain")
    frame.loc[5, "Price"] = 0
    run(frame, model="drift", store=tmp_path / "zero")
    for name, expected in (("plain", {}), ("zero", {"intervals": 2})):
        assert [r.component_revisions for r in Store(tmp_path / name).read_records()] == [
            expected
        ] * 2
