"""statsforecast's rolling forecasts of log prices. It pins pandas 2, so it has its own process.

    PEER_PYTHON peer.py IN.npz OUT.npz

IN holds `prices` (S, T), the indices of the `origins`, `refit` and `horizon`.
OUT holds each model's forecasts (S, origins, horizon).
"""

import sys
import warnings

import numpy as np
from statsforecast.models import AutoARIMA, AutoETS, AutoTheta


def forecast_rolling_origins(model_class, prices, origins, refit, horizon):
    forecasts = np.full((len(origins), horizon), np.nan)
    for index, origin in enumerate(origins):
        known = prices[: origin + 1]
        logs = np.log(known[~np.isnan(known)])
        if index % refit == 0:
            model = model_class(season_length=12).fit(logs)
        if not np.isnan(known[-1]):
            forecasts[index] = np.exp(model.forward(logs, horizon)["mean"])
    return forecasts


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    task = np.load(sys.argv[1])
    plan = task["origins"], int(task["refit"]), int(task["horizon"])
    results = {
        model_class.__name__: np.stack(
            [forecast_rolling_origins(model_class, prices, *plan) for prices in task["prices"]]
        )
        for model_class in (AutoARIMA, AutoETS, AutoTheta)
    }
    np.savez(sys.argv[2], **results)
