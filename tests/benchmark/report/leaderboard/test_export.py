import csv
import html
import re
import shutil
import subprocess

import pandas as pd
import pytest
from leaderboards import CHART_TITLES, NAMES, SCRIPT, compile_latex, create_escaping_store
from markdown_it import MarkdownIt
from stores import BoardBuilder, generate_price_frame

from commodax.benchmark import leaderboard
from commodax.benchmark.report import latex
from commodax.benchmark.report.leaderboard import figures
from commodax.benchmark.report.leaderboard.charts import build_charts
from commodax.benchmark.report.leaderboard.latex import render_latex
from commodax.benchmark.report.spreadsheet import escape_formula, unescape_formula
from commodax.benchmark.scoring import score_boards


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return create_escaping_store(tmp_path_factory.mktemp("store"))


@pytest.fixture(scope="module")
def out(store, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("out")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(figures, "MAX_FIGURES", 0)
        leaderboard(store, reference=NAMES[3], out=output_directory)
    return output_directory


def test_the_scores_can_be_recomputed_from_forecasts_csv(out):
    rows, table = pd.read_csv(out / "forecasts.csv"), pd.read_csv(out / "leaderboard.csv")
    assert " ".join(rows.columns[:12]) == (
        "dataset protocol split horizon model seed series origin step date actual forecast"
    )
    rows = rows.query("step == horizon").eval("square = (actual - forecast) ** 2")
    by_seed = rows.groupby(["board", "model", "seed"])["square"].mean() ** 0.5
    expected = table.query("seeds > 0").set_index(["board", "model"])["rmse"].to_dict()
    assert by_seed.groupby(["board", "model"]).mean().to_dict() == pytest.approx(expected)
    assert set(rows.query("synthetic")["dataset"]) == {"'=1+1"}


@pytest.mark.parametrize("name", ["leaderboard", "forecasts", "series", "ranks"])
def test_no_csv_cell_is_a_formula(out, name):
    with (out / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        cells = {cell for line in csv.reader(file) for cell in line}
    assert {"'=1+1", "50%_&", SCRIPT} <= cells
    assert not [cell for cell in cells if re.match(r"[=+@]|-\D", cell)]


@pytest.mark.parametrize("cell", ["=1", "'=1", "''@x", " -1", "\tx", "'tis", "a=1", ""])
def test_formula_escaping_round_trips(cell):
    assert unescape_formula(escape_formula(cell)) == cell


def test_names_stay_text_in_markdown(out):
    markup = (
        MarkdownIt("commonmark").enable("table").render((out / "leaderboard.md").read_text("utf-8"))
    )
    cells = re.findall(r"<td[^>]*>([^<]*)</td>", markup)
    assert {*NAMES, "no_change"} <= set(map(html.unescape, cells))
    assert not re.search("<(script|b|em)>", markup)
    assert "=1+1 (synthetic)" in markup


def test_latex_compiles_in_one_pass_and_names_stay_text(out, store, tmp_path, monkeypatch):
    monkeypatch.setattr(latex, "MAX_PAGE_LINES", 6)
    (tmp_path / "paged.tex").write_text(render_latex(score_boards(store), None), "utf-8")
    for source in (tmp_path / "paged.tex", out / "ablation.tex", out / "leaderboard.tex"):
        pdf_path = compile_latex(source, tmp_path)
    if shutil.which("pdftotext"):
        text = subprocess.check_output(["pdftotext", pdf_path, "-"]).decode()
        for name in (*NAMES[1:3], "[U+94C1][U+77FF][U+77F3] é", "(synthetic)", "paper protocol"):
            assert name in text


@pytest.mark.filterwarnings("error")
def test_every_kind_of_chart_becomes_a_pdf_with_embedded_fonts(store, tmp_path, monkeypatch):
    monkeypatch.setattr(figures, "MAX_FIGURES", len(CHART_TITLES))
    board, charts = next(iter(build_charts(store, score_boards(store)).items()))
    assert figures.write_figures({board: charts}, None, tmp_path) == (11, 15)
    names = {path.stem.partition(f"{board.id}-")[2] for path in tmp_path.iterdir()}
    assert names == {title.lower().replace(" ", "-") for title in CHART_TITLES}
    for path in tmp_path.iterdir():
        assert b"FontFile2" in path.read_bytes()


def test_the_forecast_chart_shows_the_median_seed_in_and_out_of_sample(tmp_path):
    bench = BoardBuilder(tmp_path)
    for seed, skill in enumerate([0.9, 0.1, 0.5]):
        fitted = {"series": ["price"], "date": ["2006-08-01"], "forecast": [skill]}
        bench.add("net", bench.skilled(skill), seed, fitted=fitted, random=True)
    (charts,) = build_charts(bench.store, score_boards(tmp_path)).values()
    lines = {trace.name: trace.y for trace in charts[1].traces}
    assert lines["net"] == pytest.approx([0.5, *bench.skilled(0.5)])
    assert lines["Actual"] == pytest.approx(generate_price_frame()["price"].to_numpy())
    assert charts[1].vertical_line == "2006-08-01"
