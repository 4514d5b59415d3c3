"""Seeds that are stored together, and the quantile columns."""

import numpy as np
import pandas as pd
import pytest
from frames import build_price_frame
from generated import generate_walk
from scipy.stats import norm
from snapshots import read_store_contents

from commodax.benchmark import run
from commodax.benchmark.store import QUANTILE_COLUMNS, Store

MODELS = """
from datetime import date
import numpy as np
from scipy.stats import norm
from commodax.models.forecaster import Fit, Forecast, Forecaster

class Noisy(Forecaster):
    random = batched = True

    def fit(self, history, task):
        curves = [{"train": np.arange(seed + 1.0)} for seed in task.seeds]
        return Fit(np.array(task.seeds), validation_loss=np.array(task.seeds) / 3, curves=curves)

    def predict(self, state, windows, horizon):
        shift = np.where(state == 2, np.nan, state / 7)[:, None, None]
        return windows.prices(1) + shift * np.ones(horizon)

class Normal(Forecaster):
    release_date = date(2025, 10, 20)

    def __init__(self, deviation=2):
        self.deviation = float(deviation)

    def predict(self, state, windows, horizon):
        point = windows.prices(1) * np.ones(horizon)
        return Forecast(point, {q: point + self.deviation * norm.ppf(q) for q in (0.25, 0.75)})
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "batch_models.py").write_text(MODELS)
    (tmp_path / "conf/model").mkdir(parents=True)
    for name in ("Noisy", "Normal"):
        (tmp_path / f"conf/model/{name.lower()}.yaml").write_text(f"_target_: batch_models.{name}")


def run_model(name, *overrides, length=60, **options):
    run(
        build_price_frame(generate_walk(length)),
        overrides,
        model=name,
        config_dir="conf",
        **options,
    )
    store = Store(options.get("store", "results"))
    return store, next(record for record in store.read_records() if record.model == name)


@pytest.mark.parametrize(("split", "horizon"), [(0.8, 3), (0.99, 1)])
def test_batch_of_seeds_is_stored_like_single_seeds(split, horizon):
    options = {"split": split, "horizon": horizon}
    with pytest.raises(ValueError, match=r"seed 2: .*not finite"):
        run_model("noisy", repeats=12, store="batched", **options)
    for seed in (0, 11):
        run_model("noisy", seed=seed, store="single", **options)
    single, batched = read_store_contents("single"), read_store_contents("batched")
    assert (len(single), len(batched)) == (3, 13)
    assert single == {name: batched[name] for name in single}
    stores = Store("single"), Store("batched")
    record = max(stores[0].read_records(), key=lambda record: record.seed)
    np.testing.assert_equal(*(store.read_fitted(record) for store in stores))
    assert stores[1].find_run(record.key, 11).config["seed"] == 11


def test_own_quantiles_are_stored_as_deciles():
    store, record = run_model("normal", horizon=2)
    table = store.read_forecasts(record).to_pandas()
    assert (record.has_own_quantiles, record.release_date) == (True, "2025-10-20")
    for name, level in QUANTILE_COLUMNS.items():
        np.testing.assert_allclose(table[name], table["forecast"] + 2 * norm.ppf(level))


def test_calibrated_deciles_ascend_around_the_forecast():
    store, record = run_model("drift", horizon=2)
    table = store.read_forecasts(record).to_pandas()
    assert (record.has_own_quantiles, record.release_date) == (False, None)
    assert (np.diff(table[list(QUANTILE_COLUMNS)], axis=1) > 0).all()
    pd.testing.assert_series_equal(table["p50"], table["forecast"], check_names=False)


def test_non_finite_quantiles_fail_the_run():
    with pytest.raises(ValueError, match="quantiles are not finite"):
        run_model("normal", "+model.deviation=nan")
