import numpy as np
import pytest
from stores import BoardBuilder, generate_price_frame

from commodax.benchmark import leaderboard
from commodax.benchmark.scoring import score_boards
from commodax.benchmark.scoring.ranks import rank_models
from commodax.benchmark.store import Audit

pytestmark = pytest.mark.filterwarnings("error")
PAPER = {"protocol": "paper", "switches": ("whole_scaling",)}


def score_single_board(bench):
    (board,) = score_boards(bench.store)
    return board


def test_significant_win_is_reported_with_its_interval(tmp_path):
    bench = BoardBuilder(tmp_path)
    bench.add("good", bench.skilled(0.3, 0.2))
    assert score_single_board(bench).verdict.startswith("good beats no-change, with 2")
    assert "95% interval" in score_single_board(bench).verdict


def test_holm_adjustment_rejects_the_best_of_200_noise_models(tmp_path):
    bench = BoardBuilder(tmp_path)
    for seed in range(200):
        bench.add(f"guess{seed}", bench.skilled(0, 0.02, seed))
    table = leaderboard(bench.store)
    assert table.query("dm < 0")["dm_p"].min() < 0.05
    assert score_single_board(bench).verdict.startswith("No model clearly beats no-change")


def test_clark_west_alone_declares_no_winner(tmp_path):
    bench = BoardBuilder(tmp_path)
    bench.add("wild", bench.skilled(2.5))
    row = score_single_board(bench).rows[1]
    assert row["cw_p_holm"] < 0.001
    assert row.result == "worse"


def test_seed_variation_prevents_a_win(tmp_path):
    bench = BoardBuilder(tmp_path)
    for seed, skill in enumerate([0.6, -0.1]):
        bench.add("lucky", bench.skilled(skill), seed, random=True)
    row = score_single_board(bench).rows[0]
    assert row["dm_p"] < 0.001
    assert row.result == "cannot tell"


@pytest.mark.parametrize("rounding", [float, np.float32])
def test_copy_of_no_change_is_reported_as_equal(tmp_path, rounding):
    bench = BoardBuilder(tmp_path)
    bench.add("a_copy", bench.last.astype(rounding).astype(float))
    assert score_single_board(bench).verdict == "No model beats no-change: a_copy only matches it."
    assert leaderboard(bench.store)["in_mcs"].all()


@pytest.mark.parametrize(("dates", "horizon"), [(81, 1), (87, 1), (90, 10), (100, 10)])
def test_too_few_dates_give_no_result_even_for_a_perfect_model(tmp_path, dates, horizon):
    bench = BoardBuilder(tmp_path, generate_price_frame(dates), horizon)
    bench.add("oracle", bench.actual)
    assert score_single_board(bench).verdict.startswith("No model can be judged on")
    assert score_single_board(bench).rows[0].result == "cannot tell"


def test_a_constant_price_has_no_verdict(tmp_path):
    bench = BoardBuilder(tmp_path, generate_price_frame() * 0 + 7.1)
    bench.add("model", bench.last + 1)
    assert "never moved" in score_single_board(bench).verdict
    assert leaderboard(bench.store)[["r2", "relative_rmse", "rank"]].isna().all(axis=None)


def test_leaking_row_is_listed_without_a_rank(tmp_path):
    bench = BoardBuilder(tmp_path)
    cheat, honest = bench.add("cheat", bench.skilled(0.9)), bench.add("honest", bench.skilled(-0.1))
    bench.store.add_audit(Audit(cheat.key, True, "its forecasts moved"))
    bench.store.add_audit(Audit(honest.key, False, ""))
    table = leaderboard(bench.store).set_index("model")
    assert table["audit"].to_dict() == {
        "no_change": "unaudited",
        "honest": "passed",
        "cheat": "leaks",
    }
    assert table["rank"].isna().tolist() == [False, False, True]
    assert table.loc["no_change", "in_mcs"]
    assert score_single_board(bench).verdict.startswith("No model beats")
    assert "cheat is not ranked, for looking ahead" in score_single_board(bench).verdict


def test_paper_rows_have_a_separate_board_and_a_look_ahead_score(tmp_path):
    causal, paper = BoardBuilder(tmp_path), BoardBuilder(tmp_path, **PAPER)
    causal.add("model", causal.skilled(0.1))
    record = paper.add("model", paper.skilled(0.4))
    paper.add("model", paper.skilled(0.3), settings={"lookback": 5})
    paper.store.add_audit(Audit(record.key, True, "by design"))
    first, second = score_boards(tmp_path)
    assert [len(first.rows), len(second.rows)] == [2, 3]
    assert "paper protocol" in second.title
    assert second.verdict.startswith("Not evidence of skill")
    assert {row.result for row in second.rows} == {""}
    assert [row["look_ahead"] for row in second.rows] == pytest.approx(
        [75, np.nan, np.nan], nan_ok=True
    )


def test_leak_propagates_to_unaudited_boards(tmp_path):
    short_horizon, long_horizon = BoardBuilder(tmp_path), BoardBuilder(tmp_path, horizon=3)
    short_horizon.add("cheat", short_horizon.skilled(0.5))
    long_horizon.store.add_audit(
        Audit(long_horizon.add("cheat", long_horizon.skilled(0.5)).key, True, "it moved")
    )
    first = score_boards(tmp_path)[0]
    assert "cheat is not ranked" in first.verdict
    assert "horizon 3, it moved" in first.remarks[0]


def test_labels_and_titles_name_the_differences(tmp_path):
    gold, tin = (
        BoardBuilder(tmp_path, generate_price_frame(series=["Gold"])),
        BoardBuilder(tmp_path, generate_price_frame(series=["Tin"], seed=1)),
    )
    gold.add("often", gold.last, settings={"refit": 1}, source="old")
    gold.add("once", gold.last, settings={"refit": None})
    tin.add("often", tin.last, settings={"refit": 1}, source="new")
    boards = {board.variant: board for board in score_boards(tmp_path)}
    assert {row.label for row in boards["Gold"].rows} == {"no_change", "once", "often (refit=1)"}
    assert {row.label for row in boards["Tin"].rows} == {"no_change", "often"}
    assert "Run with other code on another board: often." in boards["Tin"].notes


def test_no_look_ahead_is_claimed_from_other_targets(tmp_path):
    prices = generate_price_frame(series="ab")
    causal, paper = (
        BoardBuilder(tmp_path, prices),
        BoardBuilder(tmp_path, prices, train=[80, 120], **PAPER),
    )
    causal.add("model", causal.skilled(0.1)), paper.add("model", paper.skilled(0.4))
    row = score_boards(tmp_path)[1].rows[0]
    assert row["causal_relative_rmse"] == pytest.approx(0.9)
    assert np.isnan(row["look_ahead"])


def test_mase_uses_the_training_span_of_each_series(tmp_path):
    prices = generate_price_frame(series="ab")
    bench = BoardBuilder(tmp_path, prices, train=[80, 120], **PAPER)
    moves = prices.diff().abs()
    expected = [
        moves[s][split_index:].mean() / moves[s][:split_index].mean()
        for s, split_index in (("a", 80), ("b", 120))
    ]
    assert score_single_board(bench).rows[0].by_series["mase"] == pytest.approx(expected)
    assert score_single_board(bench).rows[0]["mase"] == pytest.approx(
        np.average(expected, weights=[80, 40])
    )


def test_rows_of_one_model_are_labelled_by_differing_settings(tmp_path):
    bench = BoardBuilder(tmp_path)
    for i, (epochs, refit) in enumerate([(5, None), (50, None), (50, 12)]):
        bench.add("lstm", bench.last + i, settings={"epochs": epochs, "refit": refit, "batch": 32})
    for i in range(2):
        bench.add("cnn", bench.last + i, settings={f"option{'s' * n}": i for n in range(9)})
    assert set(leaderboard(bench.store)["model"]) == {
        "no_change",
        "lstm (epochs=5, refit=null)",
        "lstm (epochs=50, refit=null)",
        "lstm (epochs=50, refit=12)",
        "cnn (option=0, ...)",
        "cnn (option=1, ...)",
    }


def test_label_omits_settings_implied_by_their_group(tmp_path):
    bench = BoardBuilder(tmp_path)
    vmd = {"decomposition": "vmd", "decomposition._target_": "a.B", "decomposition.alpha": 7000}
    bench.add("ridge", bench.last, settings={"decomposition": "none", "model._target_": "a.C"})
    bench.add("ridge", bench.last + 50, settings=vmd | {"decomposition.modes": 5})
    assert score_single_board(bench).rows[2].label == "ridge (decomposition=vmd)"
    bench.add("ridge", bench.last + 60, settings=vmd | {"decomposition.modes": 6})
    assert (
        score_single_board(bench).rows[3].label
        == "ridge (decomposition=vmd, decomposition.modes=6)"
    )


def test_mean_ranks_distinguish_settings_of_one_model(tmp_path):
    for horizon, lookbacks in ((1, (5, 10)), (2, (5, 10, 20))):
        bench = BoardBuilder(tmp_path, horizon=horizon)
        for lookback in lookbacks:
            bench.add("ridge", bench.skilled(1 / lookback), settings={"lookback": lookback})
    assert list(rank_models(score_boards(tmp_path)).table["model"]) == [
        "ridge (lookback=5)",
        "ridge (lookback=10)",
        "no_change",
    ]


def test_boards_that_differ_only_in_data_or_switches_have_their_own_titles(tmp_path):
    (
        BoardBuilder(tmp_path),
        BoardBuilder(tmp_path, generate_price_frame(seed=1)),
        BoardBuilder(tmp_path, **PAPER),
    )
    BoardBuilder(tmp_path, protocol="paper", switches=("whole_scaling", "levels"))
    boards = score_boards(tmp_path)
    assert len({b.title for b in boards}) == len({b.id for b in boards}) == 4
    assert {b.variant for b in boards[2:]} == {"no levels", "with levels"}


def test_failed_diverged_damaged_and_missing_runs_are_named(tmp_path):
    bench = BoardBuilder(tmp_path)
    runs = [bench.add("net", bench.skilled(0.5), seed, random=True) for seed in (0, 1, 2)]
    bench.add("net", bench.last * np.nan, 3, random=True)
    bench.add("net", bench.last * 1e200, 4, random=True)
    bench.add("broken", seed=1, random=True, error="out of memory\nTraceback")
    other = BoardBuilder(tmp_path, horizon=2)
    other.add("arima", other.last)
    records = bench.store.read_records()
    path = tmp_path / "runs" / f"{runs[2].key}-2.parquet"
    content = bytearray(path.read_bytes())
    content[content.index(bench.skilled(0.5)[40].tobytes())] ^= 1
    path.write_bytes(content)
    board = score_boards(tmp_path, records)[0]
    assert [len(row.runs) for row in board.rows] == [2, 1, 0]
    assert board.verdict.startswith("net (3 of 5 seeds failed) beats")
    assert board.remarks == [
        f"Row net: seed 2 failed: {path} is damaged",
        "Row net: seeds 3-4 failed: its forecasts diverged",
        "Row broken: seed 1 failed: out of memory",
        "Row broken: seeds 0, 2-4 not run",
    ]
    assert board.notes[1:] == ["Not run at this split and horizon: arima."]


def test_absolute_errors_survive_missing_no_change_and_prices(tmp_path):
    bench = BoardBuilder(tmp_path)
    record = bench.add("model", bench.skilled(0.5))
    next((tmp_path / "data").iterdir()).write_bytes(b"")
    (board,) = score_boards(tmp_path, [record])
    assert board.verdict.startswith("No verdict: no-change's record is missing")
    assert board.rows[0]["rmse"] > 0
    assert "lost the whole series" in board.notes[0]


def test_each_dataset_has_equal_weight_in_mean_ranks(tmp_path):
    for horizon in (1, 2, 3):
        bench = BoardBuilder(tmp_path, generate_price_frame(series="abcd"), horizon)
        on_a = bench.rows["series"] == "a"
        bench.add("steady", bench.skilled(0.1), settings={"tuned": horizon})
        bench.add("patchy", np.where(on_a, bench.skilled(0.5), bench.skilled(-0.1)))
    bench.add("rare", bench.actual)
    for excluded in (
        BoardBuilder(tmp_path, **PAPER),
        BoardBuilder(tmp_path, dataset="made", synthetic=True),
    ):
        excluded.add("steady", excluded.skilled(-1)), excluded.add("patchy", excluded.actual)
    ranking = rank_models(score_boards(tmp_path))
    assert (ranking.board_count, ranking.dataset_count) == (3, 1)
    assert "cannot be tested" in ranking.verdict
    assert rank_models(score_boards(tmp_path)).table.iloc[:, :4].to_numpy().tolist() == [
        ["steady", 1.25, 87.5, 100],
        ["no_change", 2.25, 37.5, 0],
        ["patchy", 2.5, 25, 25],
    ]


def test_ranks_over_many_datasets_are_tested(tmp_path):
    for i in range(6):
        bench = BoardBuilder(tmp_path, generate_price_frame(seed=i), dataset=f"market{i}")
        bench.add("good", bench.skilled(0.1)), bench.add("poor", bench.skilled(-0.1))
    assert rank_models(score_boards(tmp_path)).verdict == (
        "good has the best mean rank over 6 datasets, clearly ahead of 1 of the other 2 "
        "(Nemenyi, 5%)."
    )
