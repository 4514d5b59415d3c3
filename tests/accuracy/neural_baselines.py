"""`model=nhits` and `model=patchtst` beside neuralforecast's, on the same origins.

    COMMODAX_DATA=DIRECTORY PYTHONPATH=tests python tests/accuracy/neural_baselines.py

Both sides have equal sizes, lookbacks, batches and learning rates, minimize the squared error, stop
early on the last fifth of the training span, and use no covariates. neuralforecast takes prices,
which it standardizes in each window. Scores are means over seeds of RMSE over no-change's.
"""

import logging
import warnings

import numpy as np
import pandas as pd
from generated import create_dataset, create_structured_dataset
from speed.neuralforecast_peers import build_peer, import_neuralforecast

from commodax.benchmark.config.model_factory import compose_model
from commodax.benchmark.data import build_data_config, load_dataset
from commodax.benchmark.evaluation.backtest import Backtest, run_backtest

HORIZON, SEEDS = 4, (0, 1)
REAL_DATASETS = ("crude_monthly", "iron_ore_weekly", "iron_ore_daily")


def forecast_with_peer(forecaster, backtest, seed):
    """The last step's forecast at each of the backtest's origins."""
    neuralforecast = import_neuralforecast()
    prices, cut = backtest.history.prices[0], int(backtest.cuts[0])
    training = forecaster.learner.training
    peer = build_peer(
        forecaster.learner.module,
        forecaster.features.lookback,
        HORIZON,
        loss=neuralforecast.losses.pytorch.MSE(),
        scaler_type="standard",
        windows_batch_size=training.batch,
        learning_rate=training.learning_rate,
        max_steps=1000,
        num_lr_decays=1,  # at the last step, so the rate is constant
        val_check_steps=50,
        early_stop_patience_steps=4,
        random_seed=seed,
        enable_progress_bar=False,
        enable_model_summary=False,
        logger=False,
        alias="peer",
    )
    frame = pd.DataFrame({"unique_id": 0, "ds": np.arange(len(prices)), "y": prices})
    result = neuralforecast.NeuralForecast([peer], freq=1).cross_validation(
        frame, n_windows=None, val_size=cut // 5, test_size=len(prices) - cut
    )
    by_origin = result[result["ds"] - result["cutoff"] == HORIZON].set_index("cutoff")["peer"]
    return by_origin.reindex(backtest.windows.origin).to_numpy()


def compute_relative_rmse(forecasts, backtest):
    actual, last = backtest.actual[:, -1], backtest.windows.prices(1)[:, 0]
    is_scored = ~np.isnan(actual)
    squares = np.square(np.asarray(forecasts) - actual)[:, is_scored].mean(1)
    return np.sqrt(squares / np.square(last - actual)[is_scored].mean()).mean()


def main():
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    sources = {name: load_dataset(build_data_config(name)) for name in REAL_DATASETS}
    for name, source in (sources | {"generated, seasonal": create_structured_dataset()}).items():
        prices = source.history.prices[0]
        backtest = Backtest(
            create_dataset(prices[~np.isnan(prices)], frequency="daily"), horizon=HORIZON
        )
        for model in ("nhits", "patchtst"):
            forecaster = compose_model(model).forecaster
            own = run_backtest(forecaster, backtest, SEEDS).forecasts[..., -1]
            peer = [forecast_with_peer(forecaster, backtest, seed) for seed in SEEDS]
            scores = [compute_relative_rmse(each, backtest) for each in (own, peer)]
            print(f"{name}, {model}: {scores[0]:.3f}, neuralforecast {scores[1]:.3f}", flush=True)


if __name__ == "__main__":
    main()
