"""The accuracy of `auto`, `ensemble` and the baselines on the Pink Sheet.

    python tests/accuracy/comparison.py CACHE_DIRECTORY [--spans NAME ...] [--peer-python PATH]

Models are developed on the spans `metals` and `others` only, which are the default. Chronos-2 takes
about ten CPU minutes on them, and so does statsforecast, whose interpreter `--peer-python` names.
Both keep their outputs in CACHE_DIRECTORY.
"""

import argparse
import subprocess
from pathlib import Path

import numpy as np

from commodax.benchmark.config.model_factory import compose_model
from commodax.benchmark.data import build_data_config, load_dataset
from commodax.benchmark.evaluation.backtest import Backtest, compute_deciles, run_backtest
from commodax.benchmark.evaluation.folds import RollingOrigins
from commodax.models.pretrained.chronos2_inference import output_cache

HORIZON, STEP_INDICES = 6, [0, 2, 5]
SPANS = ("metals", "others", "held_out", "post_release")
MODELS = ("auto", "chronos2", "ensemble")
LAST_MONTH, FIRST_POST_RELEASE_DATE = "2026-05", np.datetime64("2025-11-01")


def load_metals(until):
    return load_dataset(build_data_config("metals_monthly", until=until))


def create_folds(span):
    if span == "metals":
        return Backtest(load_metals("2015-12"), "2006-01-01", HORIZON, refit=12)
    if span == "held_out":
        return Backtest(load_metals("2025-12"), "2016-01-01", HORIZON, refit=12)
    if span == "post_release":  # A `Backtest` would drop the origins that lack a sixth step.
        history = load_metals(LAST_MONTH).history
        first_index = int(np.searchsorted(history.dates, FIRST_POST_RELEASE_DATE))
        return RollingOrigins(history, first_index, HORIZON)
    metals = build_data_config("metals_monthly")
    everything = load_dataset(build_data_config(metals, target="Copper", covariates="all"))
    excluded = {*metals["target"], "currencies"}
    others = [name for name in everything.history.covariate_names if name not in excluded]
    dataset = load_dataset(build_data_config(metals, target=others, until="2025-12"))
    return Backtest(dataset, "2016-01-01", HORIZON, refit=36)


def compute_peer_forecasts(backtest, python, cache_path):
    windows = backtest.windows
    origins = np.unique(windows.origin)
    if not cache_path.exists():
        task_path = cache_path.with_suffix(".task.npz")
        plan = {"origins": origins, "refit": backtest.refit, "horizon": HORIZON}
        np.savez(task_path, prices=backtest.history.prices, **plan)
        script = Path(__file__).with_name("peer.py")
        subprocess.run([python, script, task_path, cache_path], check=True)
    rows = windows.series, np.searchsorted(origins, windows.origin)
    return {name: forecasts[rows] for name, forecasts in np.load(cache_path).items()}


def compute_relative_rmse(folds, forecasts, is_scored=True):
    """(horizon,): RMSE over no-change's in the rows `is_scored`; a geometric mean of series."""
    windows = folds.windows
    actual = folds.history.future(windows, folds.horizon)
    losses = (actual - forecasts) ** 2, (actual - windows.prices(1)) ** 2
    ratios = [
        np.divide(*(np.nansum(loss[is_scored & (windows.series == each)], 0) for loss in losses))
        for each in np.unique(windows.series)
    ]
    return np.exp(np.log(ratios).mean(axis=0) / 2)


def compute_coverage(folds, prediction):
    """(horizon,): the share of prices between P10 and P90."""
    low, high = compute_deciles(prediction, folds)[[0, -1], 0]
    actual = folds.history.future(folds.windows, HORIZON)
    return ((low <= actual) & (actual <= high)).sum(axis=0) / np.isfinite(actual).sum(axis=0)


def print_row(name, *scores):
    print(f"  {name:10}", *(score[STEP_INDICES].round(3) for score in scores), flush=True)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("cache_directory", type=Path)
    parser.add_argument("--spans", nargs="+", choices=SPANS, default=SPANS[:2])
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--peer-python")
    arguments = parser.parse_args()
    arguments.cache_directory.mkdir(parents=True, exist_ok=True)
    outputs_path = arguments.cache_directory / "chronos2.npz"
    if outputs_path.exists():
        output_cache.update(np.load(outputs_path))
    for span in arguments.spans:
        folds = create_folds(span)
        print(f"{span}, {len(folds.history.prices)} series: relative RMSE and 80% coverage")
        if arguments.peer_python and isinstance(folds, Backtest):
            path = arguments.cache_directory / f"{span}.npz"
            for name, points in compute_peer_forecasts(folds, arguments.peer_python, path).items():
                print_row(name, compute_relative_rmse(folds, points))
        for name in arguments.models:
            prediction = run_backtest(compose_model(name).forecaster, folds).prediction
            relative_rmse = compute_relative_rmse(folds, prediction.point[0])
            print_row(name, relative_rmse, compute_coverage(folds, prediction))
        np.savez(outputs_path, **output_cache)


if __name__ == "__main__":
    main()
