"""A store of 10,000 runs becomes a whole report, and a sweep's records become printed boards.

pytest tests/speed/test_leaderboard_speed.py -s
"""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from stores import BoardBuilder, generate_price_frame

from commodax.benchmark.report.leaderboard import terminal
from commodax.benchmark.scoring import score_boards
from commodax.benchmark.store import QUANTILE_COLUMNS
from commodax.benchmark.store.store import RunBatch

# The number of dates, the training length, the number of series and the horizons, as in the three
# papers and the ten metals.
DATASETS = {
    "daily": (2310, 1848, 1, (1, 4, 7, 10)),
    "weekly": (496, 347, 1, (1, 4, 7, 10)),
    "monthly": (360, 252, 1, (1, 3, 6)),
    "metals": (425, 340, 10, (1,)),
}
SETTINGS = {f"train.option{i}": i for i in range(12)}
CONFIG = {f"group{i}": SETTINGS for i in range(6)}


def fill_store(path, datasets, copy_count, model_count, seed_count):
    for copy in range(copy_count):
        for name, (date_count, training_length, series_count, horizons) in datasets.items():
            names = [f"s{i}" for i in range(series_count)]
            prices = generate_price_frame(date_count, names, seed=copy, first="1800-01-01")
            tail = prices["s0"].iloc[:training_length].tail(400)
            fitted = {"series": ["s0"] * len(tail), "date": list(tail.index.strftime("%Y-%m-%d"))}
            fitted["forecast"] = tail.round(4).tolist()
            for horizon in horizons:
                bench = BoardBuilder(
                    path, prices, horizon, training_length, dataset=f"{name}_{copy}"
                )
                add_runs(bench, fitted, model_count, seed_count)


def add_runs(bench, fitted, model_count, seed_count):
    """Runs as large as real ones: deciles, curves, fitted values and a configuration."""
    targets = {name: bench.rows[name].array for name in bench.rows}
    loss = np.sort(np.random.default_rng(0).random(200))[::-1].round(7).tolist()
    curves = {"train": loss, "validation": loss}
    for model in range(model_count):
        record = replace(
            bench.no_change,
            key=f"{bench.no_change.key[:16]}{model:04x}",
            model=f"model_{model % 20}",
            settings=SETTINGS | {"lookback": model // 20},
            config=CONFIG,
            random=True,
            seconds={"training": 1.0 + model},
        )
        seeds = range(seed_count)
        points = np.array([bench.skilled(model % 5 / 50, 0.2, (model, seed)) for seed in seeds])
        columns = {"forecast": points}
        columns |= {name: points * (1 + (q - 0.5) / 8) for name, q in QUANTILE_COLUMNS.items()}
        batch = RunBatch(targets, columns, [curves] * seed_count, [fitted] * seed_count)
        list(bench.store.add_runs([replace(record, seed=seed) for seed in seeds], batch))


@pytest.mark.parametrize(
    "shape",
    [(1, 28, 30), (28, 10, 3), (1, 834, 1)],
    ids=["12 boards of 30 seeds", "336 boards", "834 rows a board"],
)
def test_ten_thousand_runs_to_every_format(benchmark, tmp_path, shape):
    fill_store(tmp_path / "store", DATASETS, *shape)
    code = "from commodax.benchmark.cli.main import main; raise SystemExit(main())"
    argv = [sys.executable, "-c", code, "leaderboard", tmp_path / "store", "--out", tmp_path]

    def run_command():
        process = subprocess.Popen(argv, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        assert process.returncode == 0
        return usage

    usage = benchmark.pedantic(run_command, rounds=1)
    benchmark.extra_info["peak MiB"] = usage.ru_maxrss / 2**10
    benchmark.extra_info["CPU s"] = usage.ru_utime + usage.ru_stime
    for name in ("leaderboard.html", "forecasts.csv"):
        benchmark.extra_info[f"{name} MiB"] = (tmp_path / name).stat().st_size / 2**20
    (tmp_path / "forecasts.csv").unlink()
    print(benchmark.extra_info)


def test_a_sweep_of_720_runs_to_the_terminal(benchmark, tmp_path):
    fill_store(tmp_path, {"monthly": (360, 252, 1, (1, 3))}, 2, 6, 30)
    assert "model_5" in benchmark(lambda: terminal.format_boards(score_boards(tmp_path)))
