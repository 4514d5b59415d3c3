"""Jobs that are merged into one program, through the accelerator code path on virtual devices."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from commodax.benchmark import run
from commodax.benchmark.store import Store

pytestmark = pytest.mark.usefixtures("user_directory")

SWARMS = ["model=mlp", "optimizer=pso", "optimizer.inertia=0.9,0.5", "model.iterations=5"]
NETWORKS = ["model=dlinear", "train.learning_rate=0.001,0.03", "train.epochs=5"]
SWEEPS = [[*SWARMS, "split=0.5,0.9", "repeats=3"], [*NETWORKS, "split=0.5,0.9", "repeats=2"]]


def read_forecasts(path):
    store = Store(path)
    return {
        (record.key, record.seed): store.read_forecasts(record)["forecast"].to_numpy()
        for record in store.read_records()
    }


def test_merged_jobs_match_separate_ones_and_resume_from_their_checkpoints():
    script = Path(__file__).with_name("merged_sweep.py")
    environment = os.environ | {"XLA_FLAGS": "--xla_force_host_platform_device_count=3"}
    command = [sys.executable, script, json.dumps(SWEEPS)]
    search_calls, start_epochs = json.loads(subprocess.check_output(command, env=environment))
    assert search_calls == [[6, 3]]  # Four jobs of three seeds, padded for three devices.
    assert start_epochs == [[epoch] * 9 for epoch in (0, 1, 2, 3, 3, 4)]
    for overrides in SWEEPS:
        run("prices.csv", overrides, store="separate")
    actual, expected = read_forecasts("merged"), read_forecasts("separate")
    assert actual.keys() == expected.keys()
    assert len(expected) == 2 + 4 * 3 + 4 * 2
    for run_id, forecasts in expected.items():
        np.testing.assert_allclose(actual[run_id], forecasts, rtol=1e-6)
