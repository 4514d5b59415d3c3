import re

import numpy as np
import pytest
from leaderboards import compile_latex
from statsmodels.stats.multitest import multipletests
from statsmodels.tsa.stattools import diebold_mariano_test
from stores import BoardBuilder

from commodax.benchmark import leaderboard
from commodax.benchmark.report.leaderboard import figures
from commodax.benchmark.store import Audit

pytestmark = pytest.mark.filterwarnings("error")


def compute_rmse(bench, forecast):
    is_last_step = bench.rows["step"] == bench.board.horizon
    return np.sqrt(np.mean((bench.actual - forecast)[is_last_step] ** 2))


def test_reference_columns_match_statsmodels(tmp_path):
    bench = BoardBuilder(tmp_path)
    skills = {"ours": 0.4, "similar": 0.39, "weaker": 0.1, "stronger": 0.8}
    forecasts = {m: bench.skilled(s, 0.1, seed) for seed, (m, s) in enumerate(skills.items())}
    for model, forecast in forecasts.items():
        bench.add(model, forecast)
    ours, others = forecasts.pop("ours"), forecasts | {"no_change": bench.last}
    table = leaderboard(tmp_path, reference="ours").set_index("model")
    p_values = [
        diebold_mariano_test(bench.actual, ours, other, lags=0, harvey_adj=True).pvalue
        for other in others.values()
    ]
    rates = [
        100 - 100 * compute_rmse(bench, ours) / compute_rmse(bench, f) for f in others.values()
    ]
    rows = table.loc[list(others)]
    np.testing.assert_allclose(rows["reference_dm_p"], p_values)
    np.testing.assert_allclose(
        rows["reference_dm_p_holm"], multipletests(p_values, method="holm")[1]
    )
    np.testing.assert_allclose(rows["reference_improvement_rmse"], rates)
    assert list(rows["reference_result"]) == ["cannot tell", "better", "worse", "better"]
    assert np.isnan(table.loc["ours", "reference_dm_p"])
    assert "reference_dm_p" not in leaderboard(tmp_path)


def test_seed_variation_of_the_reference_prevents_its_win(tmp_path):
    bench = BoardBuilder(tmp_path)
    for seed, skill in enumerate([0.6, -0.1]):
        bench.add("ours", bench.skilled(skill), seed, random=True)
    row = leaderboard(tmp_path, reference="ours").iloc[1]
    assert row["reference_dm_p_holm"] < 0.001
    assert row["reference_result"] == "cannot tell"


@pytest.mark.parametrize(
    "fields", [{"release_date": "2020-01-01"}, {"config": {"likely_leaks": ["Change"]}}]
)
@pytest.mark.parametrize("reference", ["suspect", "no_change"])
def test_a_row_that_may_know_the_test_span_wins_on_neither_side(tmp_path, fields, reference):
    bench = BoardBuilder(tmp_path)
    bench.add("suspect", bench.skilled(0.8), **fields)
    assert set(leaderboard(tmp_path, reference=reference)["reference_result"]) == {
        "",
        "cannot tell",
    }


def test_reference_is_selected_by_label_or_settings_on_every_board(commodax, tmp_path):
    for horizon, modes in ((1, (4, 6)), (2, (6,)), (3, ())):
        bench = BoardBuilder(tmp_path, horizon=horizon)
        for count in modes:
            settings = {"modes": count, "sizes": [8, 4]}
            bench.add("hybrid", bench.skilled(count / 10), settings=settings)
    bench.store.add_audit(Audit(bench.add("oracle", bench.actual).key, True, "it reads the target"))
    for name in ("hybrid (modes=6)", "hybrid(sizes=[8,4],modes=6)"):
        references = leaderboard(tmp_path, reference=name).groupby("horizon")["reference"].first()
        assert list(references) == ["hybrid (modes=6)", "hybrid", ""]
    for name, message in (
        ("hybrid", "matches 2 rows"),
        ("hybird", "no board"),
        ("oracle", "no board"),
    ):
        status, _, error = commodax(
            "leaderboard", tmp_path, "--reference", name, "--out", tmp_path / "out"
        )
        assert status == 2
        assert message in error
        assert "'hybrid (modes=4)', 'hybrid (modes=6)'" in error
    assert not (tmp_path / "out").exists()


def test_ablation_table_has_means_deviations_and_marks_by_horizon(commodax, tmp_path, monkeypatch):
    monkeypatch.setattr(figures, "MAX_FIGURES", 0)
    expected = []
    for horizon in (1, 3):
        bench = BoardBuilder(tmp_path / "store", horizon=horizon)
        runs = [bench.skilled(0.5 + seed / 100) for seed in range(3)]
        for seed, forecast in enumerate(runs):
            bench.add("ours", forecast, seed, random=True, settings={"tuned": horizon})
        rmse = [compute_rmse(bench, forecast) for forecast in runs]
        expected += [f"{np.mean(rmse):.3f}", f"{np.std(rmse, ddof=1):.3f}"]
    bench.add("stronger", bench.skilled(0.9))
    arguments = "leaderboard", bench.store.path, "--reference", "ours", "--out", tmp_path
    assert commodax(*arguments)[0] == 0
    lines = {
        line.split(" ")[0]: line for line in (tmp_path / "ablation.tex").read_text().splitlines()
    }
    assert re.findall(r"\d+\.\d+", lines["ours"]) == expected
    assert lines[r"no\_change"].count(r"51.0\rlap{$^{***}$}") == 2
    assert re.match(
        r"stronger & -- & -- & \\textbf.*-\$390.0\\rlap\{\$\^\{\\circ", lines["stronger"]
    )
    assert lines["ours"].startswith("ours (reference, 3 seeds) &")
    compile_latex(tmp_path / "ablation.tex", tmp_path)

    assert commodax(*arguments)[0] == 0
    (tmp_path / "ablation.tex").write_text(r"\section{Ablation}")
    assert "would overwrite" in commodax(*arguments)[2]
