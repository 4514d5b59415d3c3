import pytest
from browser import (  # noqa: F401
    DESKTOP_WIDTH,
    PHONE_WIDTH,
    chromium,
    list_accessibility_violations,
    measure_horizontal_overflow,
    visit,
)
from leaderboards import CHART_TITLES, NAMES, SCRIPT, create_escaping_store
from stores import BoardBuilder, generate_price_frame

from commodax.benchmark import leaderboard
from commodax.benchmark.report.leaderboard.charts import build_charts
from commodax.benchmark.report.leaderboard.page import render_leaderboard_page
from commodax.benchmark.scoring import score_boards
from commodax.benchmark.scoring.ranks import rank_models
from commodax.benchmark.store import Audit, Store

# ruff: noqa: F811
LONG_LABEL = "mlp-gbmfo (decomposition=ceemdan, train.learning_rate=0.001)"


def write_page(store):
    boards, path = score_boards(store), store.path / "leaderboard.html"
    path.write_text(
        render_leaderboard_page(build_charts(store, boards), rank_models(boards)), "utf-8"
    )
    return path


@pytest.fixture(scope="module")
def escaping_page(tmp_path_factory):
    return write_page(create_escaping_store(tmp_path_factory.mktemp("store")))


@pytest.fixture(scope="module")
def collapsed_page(tmp_path_factory):
    """Ten boards, with long labels, units, audits and the last close as a benchmark."""
    path = tmp_path_factory.mktemp("store")
    for horizon in range(1, 11):
        bench = BoardBuilder(path, generate_price_frame(series=["Gold ($/oz)"]), horizon)
        record = bench.add(LONG_LABEL, bench.skilled(0.37))
        bench.store.add_audit(Audit(record.key, False, ""))
        bench.add("last_close" if horizon == 1 else SCRIPT, bench.skilled(0.1))
    return write_page(Store(path))


def show_charts(board):
    board.locator(".gallery").scroll_into_view_if_needed()
    board.locator(".main-svg").first.wait_for()
    return board


def list_visible_traces(board):
    return board.locator(".gallery .chart").evaluate(
        "c => c.data.filter(t => t.visible).map(t => t.name)"
    )


@pytest.mark.parametrize("width", [DESKTOP_WIDTH, PHONE_WIDTH])
def test_every_chart_fits_and_the_page_is_accessible(escaping_page, visit, width):
    page = visit(escaping_page, width)
    board = show_charts(page.locator(".board").first)
    assert set(NAMES) <= set(board.locator(".name").all_inner_texts())
    assert board.locator(".tabs button").all_inner_texts() == CHART_TITLES
    for button in board.locator(".tabs button").all():
        button.dispatch_event("click")
        assert board.locator(".cartesianlayer .trace").count() > 0
        assert measure_horizontal_overflow(page) <= 0
    assert set(NAMES) == set(board.locator(".chart-legend button").all_text_contents())
    assert list_accessibility_violations(page) == []


def test_legend_works_by_keyboard_and_selections_persist(escaping_page, visit):
    board = show_charts(visit(escaping_page).locator(".board").first)
    board.get_by_role("button", name="Forecasts").click()
    board.locator(".chart-legend").get_by_role("button", name="no_change").press("Enter")
    board.locator(".chart-legend").get_by_role("button", name=NAMES[4]).press("Space")
    board.get_by_label("Series", exact=True).select_option(label=SCRIPT)
    for title in ("Seeds", "Forecasts"):
        board.get_by_role("button", name=title, exact=True).last.click()
    assert list_visible_traces(board) == ["Actual", "no_change"]
    assert board.locator(".ytitle").text_content() == SCRIPT


def test_table_sorts_by_any_column_with_blanks_last(escaping_page, visit):
    board = visit(escaping_page).locator(".board").first
    assert not board.get_by_role("button", name="Seconds").is_visible()
    board.get_by_label("All scores").check()
    for _ in range(2):
        board.get_by_role("button", name="Seconds").click()
    assert board.locator(".name").all_inner_texts()[:5] == NAMES[::-1]


def test_link_lands_on_its_board_after_the_charts_load(escaping_page, visit):
    board_ids = list(leaderboard(escaping_page.parent)["board"].unique())
    page = visit(escaping_page, fragment=board_ids[1])
    links = page.locator("#overview a").evaluate_all("links => links.map(a => a.hash)")
    assert links == [f"#{board_id}" for board_id in board_ids]
    verdicts = page.locator("#overview li > :last-child").all_inner_texts()
    assert verdicts == page.locator(".board .verdict").all_inner_texts()
    board = page.locator(f"#{board_ids[1]}")
    board.locator(".main-svg").first.wait_for()
    assert abs(board.bounding_box()["y"]) < 2


def test_collapsed_board_opens_from_its_link_with_audits_units_and_tests(collapsed_page, visit):
    page = visit(collapsed_page)
    assert page.locator(".board table").count() == 0
    page.locator("#overview a").nth(1).click()
    board = page.locator(".board").nth(1)
    assert abs(board.bounding_box()["y"]) < 2
    assert board.locator(".name").all_inner_texts() == [LONG_LABEL, SCRIPT, "no_change"]
    tags = board.locator("tbody .tag:last-child").all_inner_texts()
    assert tags == ["audit passed", "unaudited", "unaudited"]
    assert {"DM p\nHolm", "CW p\nHolm", "RMSE\n$/oz"} <= set(board.locator("th").all_inner_texts())


def test_filter_matches_titles_and_labels_but_not_scores(collapsed_page, visit):
    page = visit(collapsed_page)
    assert "37.0%" in page.locator(".board .verdict").nth(1).inner_text()
    for query, count in (("37", 0), ("2", 1), ("Horizon 1", 1), ("0.001", 10), ("LAST_c", 1)):
        page.get_by_label("Filter").fill(query)
        assert page.locator(".board:visible").count() == count
        assert page.locator("#overview li:visible").count() == count
    page.locator(".board:visible summary").click()
    page.locator(".board .name:visible").wait_for()
    assert page.locator(".board .name:visible").all_inner_texts() == ["last_close"]


def test_phone_shows_the_main_scores_and_splits_no_word(collapsed_page, visit):
    page = visit(collapsed_page, PHONE_WIDTH)
    page.locator("#overview a").first.click()
    board = page.locator(".board").first
    headings = board.locator("th:visible .heading").all_inner_texts()
    assert headings == ["#", "Model", "Rel. RMSE", "vs close", "95% interval", "DM p", "RMSE"]
    is_clipped = (
        "c => c.getBoundingClientRect().right > innerWidth || c.scrollWidth > c.clientWidth"
    )
    assert not board.locator("td:visible").evaluate_all(f"cells => cells.some({is_clipped})")
    heights = board.locator(".name span").evaluate_all("words => words.map(w => w.offsetHeight)")
    assert len(set(heights)) == 1


def test_print_draws_the_charts_of_every_board(collapsed_page, visit):
    page = visit(collapsed_page)
    page.locator("#overview a").first.click()
    chart_count = page.locator(".board .tabs button").count()
    page.evaluate(
        """() => addEventListener("beforeprint", () => {
            const count = (b) => b.querySelectorAll(".print-figures .cartesianlayer").length;
            window.printed = [...document.querySelectorAll(".board")].map(count);
        })"""
    )
    page.pdf()
    assert page.evaluate("window.printed") == [chart_count] + [1] * 9
    assert page.locator("details[open]").count() == 1
