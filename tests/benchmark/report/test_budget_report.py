"""A budget's page, workbook and CSV files agree, and work with the other options."""

import openpyxl
import pandas as pd
import pytest
from browser import PHONE_WIDTH, chromium, measure_horizontal_overflow, visit  # noqa: F401
from budgets import BASKET, simulate_market
from numpy.testing import assert_allclose

from commodax.benchmark import forecast

MARKUP_NAME = "=</script><img src=x onerror=alert(1)>"
OPTIONS = {"weight": BASKET, "per": "year", "fiscal_start": 4}
OIL = pd.DataFrame({"Year": [2026], "Oil": [70.0]})


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    directory = tmp_path_factory.mktemp("budget")
    options = {"scenario": {MARKUP_NAME: OIL}, "model": "drift", "save": directory / "model.npz"}
    return directory, forecast(simulate_market(0), out=directory, **OPTIONS, **options)


def test_page_compares_the_cases_and_keeps_names_as_text(report, visit):  # noqa: F811
    directory, table = report
    page = visit(directory / "forecast.html", PHONE_WIDTH)
    final = table.query("series == 'basket' and step == 2")["forecast"]
    cells = page.locator(".budget tbody").first.locator("td b").all_inner_texts()
    assert_allclose([*map(float, cells)], final, rtol=1e-3)
    text = page.locator(".budget").inner_text()
    assert "FY2026/27" in text
    assert f"under “{MARKUP_NAME}”" in text
    assert "Its first date is Jan 2026" in text
    assert "Its last date is Dec 2026" in text
    assert measure_horizontal_overflow(page) == 0


def test_workbook_opens_on_the_budget_whose_amounts_sum_to_the_basket(report):
    path = report[0] / "forecast.xlsx"
    sheet = pd.read_excel(path, engine="calamine")
    totals = sheet.groupby(["Period", "Case"])["Amount in basket"].sum()
    basket = sheet[sheet["Item"] == "basket"].set_index(["Period", "Case"])["Forecast"]
    assert_allclose(totals[basket.index], basket)
    book = openpyxl.load_workbook(path)
    assert not [cell for each in book for row in each for cell in row if cell.data_type == "f"]


def test_drivers_sum_to_the_base_case_and_the_backtest_has_no_scenario(report):
    directory, table = report
    totals = (
        pd.read_csv(directory / "drivers.csv").groupby(["series", "step"])["contribution"].sum()
    )
    base = table.query("not conditional").set_index(["series", "step"])["forecast"]
    assert_allclose(totals[base.index], base)
    assert set(pd.read_csv(directory / "backtest.csv")["model"]) == {"drift"}


def test_saved_model_keeps_the_fiscal_year_and_revisions_ignore_scenarios(report, tmp_path):
    directory, table = report
    options = {"load": directory / "model.npz", "previous": directory, "out": tmp_path}
    loaded = forecast(simulate_market(0), weight=BASKET, **options)
    assert loaded["period"].tolist() == table.query("not conditional")["period"].tolist()
    revisions = pd.read_csv(tmp_path / "revisions.csv")["revision"]
    assert_allclose(revisions, [0] * 6, atol=1e-9)
