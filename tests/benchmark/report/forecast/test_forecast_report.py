import openpyxl
import pandas as pd
import pytest
from browser import (  # noqa: F401
    DESKTOP_WIDTH,
    PHONE_WIDTH,
    chromium,
    list_accessibility_violations,
    measure_horizontal_overflow,
    visit,
)
from frames import generate_market_panel, generate_seasonal_frame

from commodax.benchmark import forecast

NAMES = ("</script><img src=x onerror=alert(1)>", "=1+1", "[bold]铁矿石")
COUNT_CLIPPED_TABLES = """() => [...document.querySelectorAll("table")]
    .filter(table => table.scrollWidth > table.parentElement.clientWidth + 1).length"""


@pytest.fixture(scope="module")
def panel_report(tmp_path_factory):
    directory = tmp_path_factory.mktemp("panel")
    options = {"series": "Market", "per": "quarter", "model": "auto", "out": directory}
    return directory, forecast(generate_market_panel(NAMES), 2, **options)


@pytest.fixture(scope="module")
def series_report(tmp_path_factory):
    """Prices dated at month end, with a previous report."""
    directory = tmp_path_factory.mktemp("series")
    frame = generate_seasonal_frame(121).assign(Date=pd.date_range("2005", periods=121, freq="ME"))
    forecast(frame[:120], model="auto", out=directory)
    return directory, forecast(frame, model="auto", previous=directory, out=directory)


def test_terminal_csv_and_workbook_agree(commodax, tmp_path):
    generate_seasonal_frame().to_excel(tmp_path / "prices.xlsx", index=False)
    status, output, errors = commodax("forecast", tmp_path / "prices.xlsx", "--out", tmp_path)
    assert (status, errors) == (0, "")
    for sheet in ("Drivers", "Forecast"):
        table = pd.read_csv(tmp_path / f"{sheet.lower()}.csv", parse_dates=["date", "as_of"])
        pd.testing.assert_frame_equal(pd.read_excel(tmp_path / "forecast.xlsx", sheet), table)
    assert output.startswith(f"Price. The forecast for Jan 2015 is {table['forecast'][0]:.1f}")
    assert "(60 cases)" in " ".join(output.split())


@pytest.mark.parametrize("flags", [("--out", "."), ("--save", "forecast.csv")])
def test_input_is_never_overwritten(commodax, flags, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    generate_seasonal_frame().to_csv("forecast.csv", index=False)
    status, _, errors = commodax("forecast", "forecast.csv", *flags)
    assert status == 2
    assert "would overwrite" in errors
    assert len(pd.read_csv("forecast.csv")) == 120


@pytest.mark.parametrize("name", ["forecast.html", "drivers.csv", "backtest.csv", "revisions.csv"])
def test_unrelated_file_is_never_overwritten(series_report, name, tmp_path):
    (tmp_path / name).write_text(content := "series,date,driver,forecast\n")
    with pytest.raises(ValueError, match=f"would overwrite .*{name}"):
        forecast(generate_seasonal_frame(), previous=series_report[0], out=tmp_path)
    assert (tmp_path / name).read_text() == content


def test_names_stay_text_in_spreadsheets(panel_report):
    directory = panel_report[0]
    cells = [row[0] for row in openpyxl.load_workbook(directory / "forecast.xlsx")["Forecast"]]
    assert {(cell.value, cell.data_type) for cell in cells[1:]} == {(name, "s") for name in NAMES}
    for name in ("forecast.csv", "drivers.csv", "backtest.csv"):
        assert set(pd.read_csv(directory / name)["series"]) == {NAMES[0], "'=1+1", NAMES[2]}


@pytest.mark.parametrize("width", [PHONE_WIDTH, DESKTOP_WIDTH])
@pytest.mark.parametrize("report", ["panel_report", "series_report"])
def test_page_fits_its_width_and_is_accessible(report, width, request, visit):  # noqa: F811
    directory, table = request.getfixturevalue(report)
    page = visit(directory / "forecast.html", width=width)
    drawn = page.eval_on_selector_all(
        ".chart", "charts => charts.flatMap(c => c.data.find(t => t.name == 'Forecast').y.slice(1))"
    )
    assert drawn == pytest.approx(list(table["forecast"]))
    if report == "panel_report":
        assert page.locator("section h2").all_inner_texts() == list(table["series"].unique())
    assert measure_horizontal_overflow(page) <= 0
    assert page.evaluate(COUNT_CLIPPED_TABLES) == 0
    assert page.locator(".chart .nsewdrag").first.bounding_box()["width"] > 250
    assert list_accessibility_violations(page) == []


def test_page_opens_with_the_next_figure_and_works_by_keyboard_and_in_print(series_report, visit):  # noqa: F811
    directory, table = series_report
    page = visit(directory / "forecast.html")
    next_figure, rise, _ = page.locator(".key-figures > div").all_inner_texts()
    assert next_figure.startswith(f"Forecast for Feb 2015\n{table['forecast'][0]:.1f}")
    assert rise.startswith("Chance of a rise\n>98%")
    headings = [text.split()[0] for text in page.locator("h2").all_inner_texts()]
    assert headings == ["Since", "Why", "How"]

    tick_dates = page.evaluate("""() => {
        const {layout, data} = document.querySelector(".chart");
        const index = layout.xaxis.ticktext.indexOf("Feb 2015");
        return [layout.xaxis.tickvals[index], data.find(t => t.name == "Forecast").x[1]];
    }""")
    assert tick_dates == ["2015-02-01", "2015-02-01"]

    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.locator(".chart-legend [aria-pressed=false]").all_inner_texts() == ["Price"]

    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    box = page.locator(".chart .main-svg").first.bounding_box()
    assert (box["width"], box["height"]) == (680, 240)
