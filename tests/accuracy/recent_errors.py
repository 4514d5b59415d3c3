"""Whether `auto`'s errors on the metals since 2024-11 are unusual for a span of that length.

python tests/accuracy/recent_errors.py
"""

import numpy as np
from comparison import LAST_MONTH, compute_relative_rmse, load_metals

from commodax.benchmark.evaluation.backtest import Backtest, run_backtest
from commodax.models.auto import Auto

FIRST_RECENT_ORIGIN = np.datetime64("2024-11-01")


def print_recent_errors(dataset, horizon):
    folds = Backtest(dataset, "2006-01-01", horizon, refit=12)
    forecasts, windows = run_backtest(Auto(), folds).forecasts[0], folds.windows
    origins = np.unique(windows.origin[windows.dates >= FIRST_RECENT_ORIGIN])
    shifts = [0, *range(len(origins), origins[0] - windows.origin[0] + 1)]
    recent, *earlier = (
        compute_relative_rmse(folds, forecasts, np.isin(windows.origin, origins - shift))[-1]
        for shift in shifts
    )
    print(
        f"step {horizon}: {recent:.3f} on {len(origins)} origins. {len(earlier)} earlier spans: "
        f"mean {np.mean(earlier):.3f}, standard deviation {np.std(earlier):.3f}, "
        f"{np.mean(np.array(earlier) >= recent):.0%} as high"
    )
    is_recent = np.isin(windows.origin, origins)
    ratios = [
        compute_relative_rmse(folds, forecasts, is_recent & (windows.origin != origin))[-1]
        for origin in origins
    ]
    worst_date = folds.history.dates[origins[np.argmin(ratios)]]
    print(f"  without the origin {worst_date}: {min(ratios):.3f}")


if __name__ == "__main__":
    metals = load_metals(LAST_MONTH)
    for horizon in (1, 3, 6):
        print_recent_errors(metals, horizon)
