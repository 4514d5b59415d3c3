import shutil

import numpy as np
import pandas as pd
import pytest
from frames import build_price_frame, generate_market_panel
from generated import generate_random_walks

from commodax.benchmark import forecast
from commodax.benchmark.api.forecast import compute_forecast
from commodax.benchmark.data import calendar
from commodax.benchmark.report.forecast.terminal import format_forecast

PRICES = generate_random_walks(130)
FRAME = build_price_frame(PRICES, "ME")  # Index 119 is December 2014.
NEW_COLUMNS = ["probability_up", "latest_price", "as_of", "data_age_days"]


@pytest.fixture(scope="module")
def december(tmp_path_factory):
    directory = tmp_path_factory.mktemp("december")
    forecast(FRAME[:120], 3, model="no_change", out=directory)
    return directory


def compare(frame, previous, **options):
    return compute_forecast(frame, model="no_change", previous=previous, **options)


def test_ended_periods_get_outcomes_and_open_periods_get_revisions(december):
    frame = FRAME[:122].assign(Price=np.append(PRICES[:121], 1.5 * PRICES[121]))
    result, (old, january, february) = compare(frame, december), frame["Price"][119:]
    expected = {
        "actual": [january, february, np.nan],
        "error": [january - old, february - old, np.nan],
        "forecast": [np.nan, np.nan, february],
        "revision": [np.nan, np.nan, february - old],
    }
    np.testing.assert_allclose(result.revisions[list(expected)].T, list(expected.values()))
    assert result.revisions["in_range"].tolist() == [True, False, pd.NA]
    text = " ".join(format_forecast(result).split())
    assert f"for Feb 2015. It came in at {february:.1f}, above the 80% range." in text
    assert f"Mar 2015 is revised from {old:.1f} to {february:.1f}." in text


def test_monthly_runs_in_one_directory_accumulate_each_report_once(december, tmp_path):
    report = shutil.copytree(december, tmp_path / "report")
    for length in (121, 121, 122):
        forecast(FRAME[:length], 3, model="no_change", previous=report, out=report)
    table = pd.read_csv(report / "revisions.csv")
    assert table["previous_as_of"].tolist() == ["2014-12-31"] * 3 + ["2015-01-31"] * 3
    np.testing.assert_allclose(table["previous_forecast"], np.repeat(PRICES[119:121], 3))
    np.testing.assert_allclose(table["actual"].dropna(), PRICES[[120, 121, 121]])


@pytest.mark.parametrize("form", ["forecast.xlsx", "forecast.html", "format 1", "spreadsheet"])
def test_every_form_of_a_report_gives_the_same_comparison(december, form, tmp_path):
    table, path = pd.read_csv(december / "forecast.csv"), tmp_path / "old.csv"
    if form == "format 1":
        table.drop(columns=NEW_COLUMNS).to_csv(path, index=False)
    elif form == "spreadsheet":
        table[::-1].to_csv(path, index=False, encoding="utf-8-sig", lineterminator="\r\n")
    else:
        path = december / form
    actual, expected = (compare(FRAME[:121], each).revisions for each in (path, december))
    pd.testing.assert_frame_equal(
        *(each.drop(columns="previous_latest_price") for each in (actual, expected))
    )


def test_period_has_an_outcome_only_once_it_has_ended(tmp_path):
    forecast(FRAME[:119], 3, per="quarter", model="no_change", out=tmp_path)
    table = compare(FRAME[:122], tmp_path, per="quarter").revisions
    assert table["period"].tolist() == ["Q4 2014", "Q1 2015", "Q2 2015"]
    np.testing.assert_allclose(table["actual"], [PRICES[117:120].mean(), np.nan, np.nan])
    np.testing.assert_allclose(table["forecast"][1], PRICES[[120, 121, 121]].mean())
    with pytest.raises(ValueError, match="not forecast the same monthly periods"):
        compare(FRAME[:122], tmp_path, per="month")


def test_panel_is_matched_by_series_name(tmp_path):
    panel = generate_market_panel(("=1+1", "007", "Gone"), 121)
    forecast(panel[panel["Date"] < "2015"], 2, series="Market", model="no_change", out=tmp_path)
    panel = panel[panel["Market"] != "Gone"]
    result = compare(panel, tmp_path, series="Market")
    actual = result.revisions.dropna(subset="actual").set_index("series")["actual"].to_dict()
    assert actual == panel.groupby("Market")["Price"].last().to_dict()
    assert "raised for 2 series and lowered for 0" in " ".join(format_forecast(result).split())


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (FRAME.rename(columns={"Price": "Tin"}), {}, "forecasts 'Price', and this data has 'Tin'"),
        (FRAME.eval("Price = 7 * Price"), {}, "another column, unit, currency"),
        (FRAME[:110], {}, "as of 2014-12-31, which is after this data's last price"),
        (FRAME, {"per": "quarter"}, "not forecast the same quarterly periods"),
        (FRAME, {"resample": "quarterly"}, "not forecast the same quarterly periods"),
        (build_price_frame(PRICES, "B", "2014-10-01"), {}, "not forecast the same daily periods"),
    ],
)
def test_report_of_other_prices_or_periods_is_refused(december, frame, options, message):
    with pytest.raises(ValueError, match=message):
        compare(frame, december, **options)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: "", "is not a forecast report"),
        (lambda text: text.replace(",", ";"), "no column 'series'.*forecast.xlsx"),
        (
            lambda text: text.replace("2015-01-31", "31/01/2015"),
            "'31/01/2015', which is not a date",
        ),
        (lambda text: text.replace(",1,", ",one,"), "'one', which is not a number"),
        (lambda text: text.splitlines()[0], "holds no forecast"),
    ],
)
def test_unreadable_report_is_refused(december, edit, message, tmp_path):
    with pytest.raises(ValueError, match="does not exist"):
        compare(FRAME, tmp_path)
    (tmp_path / "forecast.csv").write_text(edit((december / "forecast.csv").read_text()))
    with pytest.raises(ValueError, match=message):
        compare(FRAME, tmp_path)


def test_every_output_states_the_as_of_date_and_the_age(december, monkeypatch, tmp_path):
    monkeypatch.setattr(calendar, "get_today", lambda: np.datetime64("2015-02-12"))
    result = compare(FRAME[:121], december, out=tmp_path)
    for name in ("forecast", "drivers", "backtest", "revisions"):
        table = pd.read_csv(tmp_path / f"{name}.csv")
        assert set(zip(table["as_of"], table["data_age_days"], strict=True)) == {("2015-01-31", 12)}
    sentence = "As of Jan 2015. On 12 Feb 2015, when this was made, the data was 12 days old."
    assert sentence in format_forecast(result)
    assert sentence in (tmp_path / "forecast.html").read_text()
    assert sentence in pd.read_excel(tmp_path / "forecast.xlsx", "Verdict")["finding"].tolist()
