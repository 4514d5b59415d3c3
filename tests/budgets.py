"""A generated market with known elasticities, and the coverage figures of docs/budgets.md.

python tests/budgets.py HISTORY_COUNT [PINK_SHEET]
"""

import sys

import numpy as np
import pandas as pd
from generated import generate_random_walks

from commodax.benchmark import forecast

NAMES = ["Oil", "Ore", "Coal"]
# Row i is the response of each log price to shock i, so row 0 holds the elasticities to oil.
LOADINGS = np.array([[1, 0.6, 0.3], [0, 0.6, 0.3], [0, 0, 0.6]])
VOLATILITY = 0.06
BASKET, SPREAD = {"Ore": 1.6, "Coal": 0.8}, {"Ore": 1, "Coal": -1}
NEXT_YEAR = slice(7, 19)  # the steps of 2026, from May 2025
OIL_RATIO = 1.5  # of the scenario's oil price to the latest
REAL_SUMS = {
    "basket": [
        {"Iron ore": 1.6, "Coal, Australian": 0.8},
        {"Copper": 0.6, "Zinc": 0.4},
        {"Nickel": 0.08, "Iron ore": 1.2},
        {"Maize": 0.6, "Soybean meal": 0.3},
    ],
    "spread": [
        {"Crude oil, Brent": 1, "Crude oil, WTI": -1},
        {"Soybean oil": 1, "Palm oil": -1},
        {"Gold": 1, "Platinum": -1},
        {"Wheat, US HRW": 1, "Maize": -1},
    ],
}


def simulate_shocks(shape, seed):
    """Cumulative log shocks, shaped (*shape, 3), with time on the last axis of `shape`."""
    return np.log(generate_random_walks((*shape, 3), seed, VOLATILITY, axis=-2) / 100)


def simulate_market(seed, month_count=240):
    """Three correlated random walks, to May 2025."""
    dates = pd.date_range(end="2025-05-01", periods=month_count, freq="MS", name="Date")
    prices = 100 * np.exp(simulate_shocks((month_count,), seed) @ LOADINGS)
    return pd.DataFrame(prices, dates, NAMES)


def measure_coverage(seeds, **options):
    """For each history, the share of 2,000 true continuations inside each final 80% interval."""
    rows = []
    for seed in seeds:
        market = simulate_market(seed)
        shocks, latest = simulate_shocks((2000, NEXT_YEAR.stop), 10**6 + seed), market.iloc[-1]
        futures = {"base": latest.to_numpy() * np.exp(shocks @ LOADINGS)}
        shocks[..., 0] = np.log(OIL_RATIO)
        futures["oil"] = latest.to_numpy() * np.exp(shocks @ LOADINGS)
        oil = pd.DataFrame({"Month": ["2025-06"], "Oil": [OIL_RATIO * latest["Oil"]]})
        row = {}
        for kind, weights in {"basket": BASKET, "spread": SPREAD}.items():
            for per, steps in {None: slice(5, 6), "year": NEXT_YEAR}.items():
                table = forecast(market, weight=weights, per=per, scenario={"oil": oil}, **options)
                for each in table[table["step"] == table["step"].max()].itertuples():
                    is_sum = each.series == "basket"
                    factors = pd.Series(weights if is_sum else {each.series: 1}).reindex(NAMES)
                    outcomes = futures[each.scenario][:, steps].mean(axis=1) @ factors.fillna(0)
                    key = (each.scenario, kind if is_sum else each.series, per or "6 months")
                    row[key] = np.mean((each.p10 <= outcomes) & (outcomes <= each.p90))
        rows.append(row)
    return pd.DataFrame(rows)


def measure_elasticity(seeds):
    """For each history, the elasticity of ore to oil that a scenario's forecast implies."""
    estimates = []
    for market in map(simulate_market, seeds):
        oil = pd.DataFrame({"Month": ["2025-06"], "Oil": [OIL_RATIO * market["Oil"].iloc[-1]]})
        base, scenario = forecast(market, 1, target="Ore", scenario=oil, model="no_change")[
            "forecast"
        ]
        estimates.append(np.log(scenario / base) / np.log(OIL_RATIO))
    return pd.Series(estimates)


def measure_real_coverage(path):
    """The backtest's coverage on the Pink Sheet from 1991, pooled over REAL_SUMS."""
    frames = []
    for kind, sums in REAL_SUMS.items():
        for weights, per in ((weights, per) for weights in sums for per in (None, "year")):
            table = forecast(path, weight=weights, per=per, since=1991)
            table = table[table["step"] == table["step"].max()]
            kinds = np.where(table["series"] == "basket", kind, "one price")
            frames.append(table.assign(kind=kinds, figure=per or "6 months"))
    rows = pd.concat(frames)
    rows = rows[(rows["kind"] != "one price") | ~rows.duplicated(["series", "figure"])]
    return rows.groupby(["kind", "figure"])["coverage"].agg(["mean", "min", "max", "size"])


if __name__ == "__main__":
    print(measure_coverage(range(int(sys.argv[1]))).agg(["mean", "sem"]).T.sort_index().round(3))
    print(measure_elasticity(range(int(sys.argv[1]))).agg(["mean", "std"]).round(3))
    if sys.argv[2:]:
        print(measure_real_coverage(sys.argv[2]).round(3))
