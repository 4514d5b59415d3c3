"""How often `forecast` and `leaderboard` claim a win on random walks, and find a planted gain.

    python tests/accuracy/false_wins.py [WALK_COUNT [KIND ...]]

Each kind has 200 seeded walks by default. `forecast` runs with its defaults, and the board holds
the same models and ridge regression, at horizon 1 and the default split.
"""

import contextlib
import io
import sys
import tempfile

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from commodax.benchmark import run
from commodax.benchmark.api.forecast import compute_forecast

MODELS = ["auto", "drift", "arima", "ets", "theta", "ridge"]
MONTH_COUNT, DAY_COUNT, TRADES_PER_DAY = 240, 2500, 24
# The best forecast of an AR(1) has sqrt(1 - phi^2) of no-change's RMSE: here, 0.9.
PLANTED_AUTOCORRELATION = np.sqrt(1 - 0.9**2)


def simulate_prices(length, size, seed, autocorrelation=0.0):
    shocks = np.random.default_rng(seed).normal(0, size, length)
    return 100 * np.exp(np.cumsum(lfilter([1], [1, -autocorrelation], shocks)))


def create_frame(frequency, **columns):
    length = len(next(iter(columns.values())))
    dates = pd.date_range(end="2025-12-31", periods=length, freq=frequency)
    return pd.DataFrame({"Date": dates, **columns})


def simulate_monthly(seed):
    return create_frame("MS", Price=simulate_prices(MONTH_COUNT, 0.05, seed)), {}


def simulate_resampled(seed):
    prices = simulate_prices(MONTH_COUNT * 22, 0.012, seed)
    return create_frame("B", Price=prices), {"resample": "monthly"}


def simulate_settlement(seed):
    trades = simulate_prices(DAY_COUNT * TRADES_PER_DAY, 0.003, seed).reshape(DAY_COUNT, -1)
    return create_frame("B", Settle=trades.mean(axis=1), Close=trades[:, -1]), {"target": "Settle"}


def simulate_derived(seed):
    price = pd.Series(simulate_prices(MONTH_COUNT, 0.05, seed + 10_000))
    next_move = np.log(price).diff().shift(-1).fillna(0)
    columns = {
        "Change": 100 * (price / price.shift(-1) - 1).fillna(0),
        "Trend": price.rolling(3, center=True, min_periods=1).mean(),
        "Survey": 50 + 100 * next_move + np.random.default_rng(seed).normal(0, 2, MONTH_COUNT),
    }
    return create_frame("MS", Price=price, **columns), {}


def simulate_derived_named(seed):
    frame, _ = simulate_derived(seed)
    return frame, {"covariates": ["Change", "Trend", "Survey"][seed % 3]}


def simulate_planted_monthly(seed):
    prices = simulate_prices(MONTH_COUNT, 0.05, seed, PLANTED_AUTOCORRELATION)
    return create_frame("MS", Price=prices), {}


def simulate_planted_daily(seed):
    prices = simulate_prices(DAY_COUNT, 0.008, seed, PLANTED_AUTOCORRELATION)
    return create_frame("B", Price=prices), {}


KINDS = {
    "monthly": simulate_monthly,
    "resampled": simulate_resampled,
    "settlement": simulate_settlement,
    "derived": simulate_derived,
    "derived_named": simulate_derived_named,
    "planted_monthly": simulate_planted_monthly,
    "planted_daily": simulate_planted_daily,
}


def claims_forecast_win(frame, flags):
    (answer,) = compute_forecast(frame, **flags).forecasts
    return answer.scores[answer.model].is_win


def claims_leaderboard_win(frame, flags):
    with tempfile.TemporaryDirectory() as store, contextlib.redirect_stderr(io.StringIO()):
        return bool((run(frame, model=MODELS, store=store, **flags)["result"] == "better").any())


def count_wins(kind, claims_win, walk_count):
    return sum(claims_win(*KINDS[kind](seed)) for seed in range(walk_count))


if __name__ == "__main__":
    walk_count = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    for kind in sys.argv[2:] or KINDS:
        forecast_wins = count_wins(kind, claims_forecast_win, walk_count)
        board_wins = count_wins(kind, claims_leaderboard_win, walk_count)
        print(
            f"{kind}: forecast {forecast_wins}, leaderboard {board_wins} of {walk_count}",
            flush=True,
        )
