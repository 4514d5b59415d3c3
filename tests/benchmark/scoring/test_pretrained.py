import numpy as np
import pandas as pd
import pytest
from stores import BoardBuilder, generate_price_frame

from commodax.benchmark import leaderboard
from commodax.benchmark.report.leaderboard import figures
from commodax.benchmark.report.leaderboard.charts import build_charts
from commodax.benchmark.scoring import diebold_mariano, score_boards

pytestmark = pytest.mark.filterwarnings("error")
RELEASE_DATE = "2009-10-20"  # the test span is 2006-09 to 2013-04


def add_pretrained(bench, skill_before, skill_after, release_date=RELEASE_DATE):
    is_known = bench.rows["date"] <= release_date
    forecast = np.where(is_known, bench.skilled(skill_before), bench.skilled(skill_after, 0.1))
    bench.add("foundation", forecast, release_date=release_date)
    return forecast


def test_memorized_test_prices_earn_no_win(tmp_path):
    bench = BoardBuilder(tmp_path)
    forecast = add_pretrained(bench, 0.5, 0, release_date := "2012-04-20")
    row = leaderboard(tmp_path).iloc[0]
    assert row["dm_p_holm"] < 0.001
    assert row["relative_rmse_high"] < 1
    assert (row["result"], row["may_have_seen_test"]) == ("cannot tell", True)
    assert score_boards(tmp_path)[0].verdict.endswith("from test prices in its training data.")
    is_later = (bench.rows["date"] > release_date).to_numpy()
    loss, baseline = ((bench.actual - each)[is_later] ** 2 for each in (forecast, bench.last))
    assert row["post_release_n"] == 12
    assert row["post_release_relative_rmse"] == pytest.approx(np.sqrt(loss.sum() / baseline.sum()))
    assert row["post_release_dm_p"] == pytest.approx(diebold_mariano(loss, baseline).p_value)


def test_skill_after_the_release_is_a_qualified_win(tmp_path):
    add_pretrained(BoardBuilder(tmp_path), skill_before=1, skill_after=0.5)
    (board,) = score_boards(tmp_path)
    assert board.rows[0].result == "better"
    assert board.verdict.startswith(
        "foundation (pretrained) beats no-change on the 42 targets after its release, with "
        f"{1 - board.rows[0]['post_release_relative_rmse']:.1%} lower RMSE"
    )


@pytest.mark.parametrize(
    ("release_date", "is_marked", "count", "result"),
    [
        ("2006-08-31", False, 80, "better"),
        ("2006-09-01", True, 79, "better"),
        ("2020-01-01", True, 0, "cannot tell"),
    ],
)
def test_marking_depends_on_the_release_date(tmp_path, release_date, is_marked, count, result):
    add_pretrained(BoardBuilder(tmp_path), 0.5, 0.5, release_date)
    row = leaderboard(tmp_path).iloc[0]
    assert row[["may_have_seen_test", "post_release_n", "result"]].tolist() == [
        is_marked,
        count,
        result,
    ]


def test_post_release_targets_have_every_step_after_the_release(tmp_path):
    prices = generate_price_frame(series="ab")
    prices.loc["2009":, "a"] = np.nan
    add_pretrained(BoardBuilder(tmp_path, prices, horizon=3), 0.5, 0.5)
    assert leaderboard(tmp_path)["post_release_n"].iloc[0] == 40


def test_every_output_marks_the_row(commodax, tmp_path, monkeypatch):
    monkeypatch.setattr(figures, "MAX_FIGURES", 0)
    for horizon in (1, 2):
        add_pretrained(bench := BoardBuilder(tmp_path / "store", horizon=horizon), 1, 0)
    out = tmp_path / "out"
    _, text, _ = commodax("leaderboard", bench.store.path, "--out", out, "--reference", "no_change")
    assert "1 foundation (pretrained)" in text
    for name in ("leaderboard.md", "leaderboard.tex", "ablation.tex"):
        assert "foundation (pretrained) &" in (out / name).read_text("utf-8").replace("|", "&")
    assert '"tag warn">pretrained<' in (out / "leaderboard.html").read_text("utf-8")
    for name in ("leaderboard", "series", "ranks"):
        table = pd.read_csv(out / f"{name}.csv")
        assert table["may_have_seen_test"].equals(table["model"] == "foundation")
    forecasts = pd.read_csv(out / "forecasts.csv")
    assert (forecasts["release_date"] == RELEASE_DATE).equals(forecasts["model"] == "foundation")
    charts = next(iter(build_charts(bench.store, score_boards(bench.store)).values()))
    assert charts[0].categories == ("foundation (pretrained)",)
