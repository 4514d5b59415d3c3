"""`audit --forecast` passes the product, and detects a leak planted in each of its steps."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from generated import generate_random_walks

from commodax.benchmark.api.audit import audit_forecast
from commodax.benchmark.evaluation.folds import Fold, RollingOrigins
from commodax.benchmark.forecasting import audit, intervals

DATES = pd.date_range("2005-01-01", periods=60, freq="MS")
FRAME = pd.DataFrame({"Date": DATES, "Price": generate_random_walks(60)})


def get_details(frame=FRAME, model="theta", **options):
    audits = audit_forecast(frame, 2, model=model, **options).set_index("model")
    return audits["result"] + ": " + audits["detail"]


def test_default_forecast_passes(commodax, tmp_path):
    FRAME.to_csv(tmp_path / "prices.csv", index=False)
    status, output, _ = commodax("audit", "--forecast", tmp_path / "prices.csv", "--horizon", 2)
    assert status == 0
    assert dict(line.strip().rsplit(None, 1) for line in output.splitlines()) == dict.fromkeys(
        ["auto", "drift", "arima", "ets", "theta", "no_change", "model selection"], "passes"
    )


def test_panel_that_needs_cleaning_passes():
    prices = generate_random_walks((3, 60))
    prices[0, [8, 35, 50]], prices[1, :12], prices[2, 55:] = 0, prices[1, :12] * 1000, np.nan
    prices[2, :20], prices[2, 26] = np.nan, 0
    frame = pd.DataFrame(dict(zip("ABC", prices, strict=True)) | {"Date": DATES})
    details = get_details(frame, target=list("ABC"), per="quarter")
    assert details.str.startswith("passes").all()


def test_cleaning_by_later_prices_is_detected(monkeypatch):
    def clip_at_overall_median(dataset):
        prices = np.minimum(dataset.history.prices, np.median(dataset.history.prices))
        return replace(dataset, history=replace(dataset.history, prices=prices))

    monkeypatch.setattr(audit, "clean_prices", clip_at_overall_median)
    assert get_details()["no_change"].startswith("looks ahead")


def test_fold_that_trains_on_later_prices_is_detected(monkeypatch):
    def generate_one_fold(folds):
        yield Fold(folds.history, np.arange(len(folds.windows)))

    monkeypatch.setattr(RollingOrigins, "generate_folds", generate_one_fold)
    details = get_details(model="ridge")
    assert details["ridge"].endswith("forecasts made by then")
    assert details["no_change"].startswith("passes")


def test_interval_from_later_prices_is_detected(monkeypatch):
    def calibrate_on_all_prices(windows, history, paths, weights, levels, rows):
        return paths[:, rows] @ weights + (levels[:, None, None] - 0.5) * history.prices.std()

    monkeypatch.setattr(intervals, "calibrate_average_quantiles", calibrate_on_all_prices)
    assert get_details()["theta"].endswith("interval bounds made by then")


def test_selection_by_later_errors_is_detected(monkeypatch):
    def keep_outcomes(dataset, results, last_index):
        past, past_results = truncate(dataset, results, last_index)
        return past, replace(past_results, history=results.history)

    truncate = audit._truncate
    monkeypatch.setattr(audit, "_truncate", keep_outcomes)
    monkeypatch.setattr("commodax.benchmark.api.audit.list_default_models", lambda _: ["drift"])
    details = get_details(model=None)
    assert details["drift"].startswith("passes")
    assert details["model selection"].startswith("looks ahead")


def test_setting_without_a_model_is_refused():
    with pytest.raises(ValueError, match="needs --model"):
        audit_forecast(FRAME, overrides="lookback=3")
