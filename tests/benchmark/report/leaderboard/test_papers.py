import numpy as np
import pytest
from stores import BoardBuilder, generate_price_frame

from commodax.benchmark.report.leaderboard import swarm_figures
from commodax.benchmark.scoring import score_boards

PAPER = {"protocol": "paper", "switches": ("levels",)}


def parse_table_row(text, title, row):
    """One row of the table with this title, by heading."""
    lines = text.split(f"{title}**\n\n")[1].split("\n\n")[0].splitlines()
    heading, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return dict(zip(heading, next(each for each in rows if each[0] == row), strict=True))


def test_metl_is_compared_in_both_units(commodax, tmp_path):
    board = {"dataset": "iron_ore_weekly", "split": "0.7", "horizon": 4}
    for protocol, skill in ((PAPER, 0.75), ({}, 0.0)):
        bench = BoardBuilder(tmp_path, **board, **protocol)
        bench.add("metl", bench.skilled(skill)), bench.add("lstm", bench.skilled(0.5))
    status, out, _ = commodax("leaderboard", tmp_path, "--papers")
    no_change = (
        100
        * np.sqrt(np.mean((bench.actual - bench.last)[3::4] ** 2))
        / np.ptp(generate_price_frame().price)
    )
    metl = parse_table_row(out, "range, by horizon", "metl")
    assert (status, metl["4 published"]) == (0, "4.30")
    assert [metl["4 paper"], metl["4 causal"]] == [f"{no_change / 4:.2f}", f"{no_change:.2f}"]
    assert parse_table_row(out, "range, by horizon", "lstm")["4 causal"].endswith("*")
    in_dollars = parse_table_row(out, "unit, by horizon", "metl")
    assert in_dollars["4 published"] == "4.30"
    assert in_dollars["4 causal"] == f"{no_change * np.ptp(generate_price_frame().price) / 100:.2f}"
    implied = parse_table_row(out, "Table 9", "100 x published MAE / MAPE, highest")
    assert implied["mean price"] == f"{100 * 3.671 / 2.189:.1f}"
    gains = parse_table_row(out, "the ablation", "most gain, %")
    assert [gains["1 published"], gains["4 paper"], gains["4 causal"]] == ["69", "50", "-100"]


def test_swarm_figures_show_each_swarm_and_group_in_and_out_of_sample(tmp_path, monkeypatch):
    bench = BoardBuilder(tmp_path, dataset="iron_ore_monthly", split="0.9", **PAPER)
    for skill, model, select in ((0.1, "mlp-mfo", "top_k"), (0.2, "mlp-hho", "by_category")):
        fitted = {"series": ["price"], "date": ["2006-08-01"], "forecast": [skill]}
        bench.add(model, bench.skilled(skill), fitted=fitted, settings={"select": select})
    grids, draw = [], swarm_figures.draw_chart_grid
    monkeypatch.setattr(
        swarm_figures,
        "draw_chart_grid",
        lambda charts, *args: grids.append(charts) or draw(charts[:1], *args),
    )
    swarm_figures.write_swarm_figures(bench.store, score_boards(tmp_path), tmp_path / "figures")
    names = sorted(path.name for path in (tmp_path / "figures").iterdir())
    assert names == ["swarm-figure-5-paper.pdf", "swarm-figure-7-paper.pdf"]
    training, test = grids
    assert {c.title: c.traces[1].y[0] for row in training for c in row if len(c.traces) > 1} == {
        "(b) HHO-NN, Group B": 0.2,
        "(g) MFO-NN, Group A": 0.1,
    }
    assert training[0][0].traces[0].y == pytest.approx(
        generate_price_frame()["price"].to_numpy()[:80]
    )
    assert [trace.name for trace in test[0][0].traces] == ["MFO-NN", "No-change", "Actual"]
    assert test[1][0].traces[0].y == pytest.approx(bench.skilled(0.2))


def test_swarms_are_ranked_within_their_group_and_split(commodax, tmp_path):
    bench = BoardBuilder(tmp_path, dataset="iron_ore_monthly", split="0.9")
    for name, skill in (("mlp-mfo", 0.1), ("mlp-jaya", 0.2)):
        bench.add(name, bench.skilled(skill), settings={"select": "by_category"})
    out = commodax("leaderboard", tmp_path, "--papers")[1]
    ranks = parse_table_row(out, "six swarms", "mlp-mfo")
    assert [ranks[f"causal {case}"] for case in ("B 0.9", "A 0.9", "B 0.7")] == ["2", "-", "-"]
    assert parse_table_row(out, "group and split", "mlp-jaya")["causal B 0.9"] == "0.800"


@pytest.mark.parametrize(
    ("dataset", "message"), [("walk", "no run of experiment"), ("maize_panel", "several settings")]
)
def test_a_store_that_cannot_be_compared_is_refused(commodax, tmp_path, dataset, message):
    bench = BoardBuilder(tmp_path, dataset=dataset)
    for epochs in (1, 2):
        bench.add("dual_lstm", bench.skilled(0.1 * epochs), settings={"train.epochs": epochs})
    status, _, errors = commodax("leaderboard", tmp_path, "--papers")
    assert status == 2
    assert message in errors
