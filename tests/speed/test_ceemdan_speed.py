"""Rolling CEEMDAN: a whole `commodax run`, against PyEMD's decompositions alone."""

import os
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd
import pytest
from generated import generate_random_walks
from numpy.lib.stride_tricks import sliding_window_view

from commodax.models.decomposition.emd import CEEMDAN
from commodax.optimizers.runtime.batching import get_cpu_count

POINTS, WINDOW, TRIALS, MODES = 1256, 256, 100, 5
SAMPLED_WINDOWS_PER_CORE = 5


def test_rolling_ceemdan(race, on_every_core, tmp_path):
    pytest.importorskip("PyEMD")
    prices, file = generate_random_walks(POINTS, volatility=0.02), tmp_path / "prices.csv"
    pd.DataFrame({"Date": pd.date_range("2014", periods=POINTS), "Price": prices}).to_csv(
        file, index=False
    )
    settings = {"window": WINDOW, "trials": TRIALS, "modes": MODES}
    program = "from commodax.benchmark.cli.main import main; raise SystemExit(main())"
    command = [sys.executable, "-c", program, "run", "--file", file, "model=ridge"]
    command += ["decomposition=ceemdan", *(f"decomposition.{k}={v}" for k, v in settings.items())]
    environment = os.environ | {"COMMODAX_CACHE": str(tmp_path / "cache")}

    def run_command():
        store = f"store={tempfile.mkdtemp(dir=tmp_path)}"
        subprocess.run([*command, store], env=environment, check=True, capture_output=True)

    windows = sliding_window_view(prices[:-1], WINDOW)  # The last date is no origin.
    race.ours(f"rolling CEEMDAN, {len(windows):,} windows, whole command", run_command, rounds=1)

    indices = np.linspace(0, len(windows) - 1, SAMPLED_WINDOWS_PER_CORE * get_cpu_count())
    sample = windows[indices.astype(int)]
    sample = sample - sample.mean(axis=1, keepdims=True)
    actual = CEEMDAN(trials=TRIALS).decompose(sample, WINDOW, MODES)[:, ::-1]

    def decompose_with_peer(rows, window=WINDOW, trials=TRIALS, mode_count=MODES):
        import numpy as np
        import PyEMD

        peer = PyEMD.CEEMDAN(trials, parallel=False)
        peer.generate_noise = lambda *_: np.random.default_rng(0).standard_normal((trials, window))
        return [peer(row, max_imf=mode_count)[:3] for row in rows]

    batches = np.split(sample, get_cpu_count())
    on_every_core(decompose_with_peer, [batch[:1] for batch in batches])  # imports PyEMD
    expected = race.peer(
        "PyEMD",
        lambda: on_every_core(decompose_with_peer, batches),
        target=20,
        rounds=1,
        scale=len(windows) / len(sample),
    )
    errors = np.abs(actual[:, :3] - np.concatenate(expected)).max(axis=(1, 2))
    assert np.median(errors / np.ptp(sample, axis=1)) < 1e-3
