"""The host's work for each seed of a job: unstacking, calibration and writing."""

from dataclasses import replace
from itertools import count

import pandas as pd
from generated import generate_random_walks

from commodax.benchmark.sweep.arguments import create_sweep
from commodax.benchmark.sweep.planning import list_jobs
from commodax.benchmark.sweep.runs import run_job
from commodax.optimizers.runtime.progress import Monitor

SEED_COUNT = 1000
PRICES = generate_random_walks(2310, volatility=0.02)  # as many as METL's dataset A
# A random model that costs almost nothing, with learning curves as long as METL's.
MODEL = """
import numpy as np
from commodax.models.forecaster import Fit, Forecaster

class Noise(Forecaster):
    random = batched = True

    def fit(self, history, task):
        draws = np.random.default_rng(task.seeds[0]).random((len(task.seeds), 2, 100))
        return Fit(draws[:, :1, :1], curves=[{"train": a, "validation": b} for a, b in draws])

    def predict(self, state, windows, horizon):
        return windows.prices(1) + state * np.ones(horizon)
"""


def test_host_work_for_each_seed(race, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "noise_model.py").write_text(MODEL)
    frame = pd.DataFrame({"Date": pd.bdate_range("2010", periods=len(PRICES)), "Price": PRICES})
    overrides = ["model=drift", "model._target_=noise_model.Noise", f"repeats={SEED_COUNT}"]
    job = list_jobs(create_sweep(frame, overrides, None, {}))[-1]
    stores = (tmp_path / f"store_{index}" for index in count())

    def run_into_new_store():
        new_job = replace(job, spec=replace(job.spec, store=next(stores)))
        return run_job(new_job, list(job.seeds), Monitor())

    title = f"host work for each of {SEED_COUNT:,} seeds, 462 targets"
    records = race.ours(title, run_into_new_store, rounds=5, scale=1 / SEED_COUNT)
    race.report_alone()
    assert [record.error for record in records] == [None] * SEED_COUNT
