"""The benchmark that a model must beat, and the rule that says whether it did.

`forecast` and `leaderboard` both take their verdicts from this module.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from commodax.benchmark.scoring.significance import SIGNIFICANCE_LEVEL

NO_CHANGE, LAST_CLOSE, FUTURES = "no_change", "last_close", "futures"
NAIVE_MODELS = (NO_CHANGE, LAST_CLOSE, FUTURES)
DISPLAY_NAMES = {NO_CHANGE: "no-change", LAST_CLOSE: "the last close", FUTURES: "the futures curve"}

BETTER, WORSE, UNCLEAR = "better", "worse", "cannot tell"
MIN_RELATIVE_IMPROVEMENT = 0.01  # a smaller difference in RMSE is neither a win nor a loss

# By stored id: the models that never read a covariate, so that no leak can reach them.
UNIVARIATE_MODELS = frozenset(
    {
        "commodax.models.naive.Drift",
        "commodax.models.naive.Futures",
        "commodax.models.naive.LastClose",
        "commodax.models.statistical.Arima",
        "commodax.models.statistical.Ets",
        "commodax.models.statistical.Theta",
    }
)

# The changes of a random walk's averages are MA(1) with theta = 2 - sqrt(3) (Working 1960), so
# the best forecast has 0.966 of no-change's RMSE. The last price halves the variance: 0.707.
AVERAGING_CAVEAT = (
    "If these prices are period averages, a gain one step ahead may arise because an average lags "
    "its last price: on a random walk that gives about 3%, or up to 29% with data on how each "
    "period ended."
)


def select_benchmark(relative_rmse: Mapping[str, float]) -> str:
    """The most accurate naive model, given each model's RMSE over no-change's.

    The earlier of `NAIVE_MODELS` wins a tie. Other models, and NaN, are ignored.
    """
    best_name, best_ratio = NO_CHANGE, 1.0
    for name in NAIVE_MODELS[1:]:
        if relative_rmse.get(name, best_ratio) < best_ratio - 1e-6:
            best_name, best_ratio = name, relative_rmse[name]
    return best_name


def decide_result(
    adjusted_p: float, ratio: float, interval: Sequence[float], *, can_win: bool = True
) -> str:
    """BETTER, WORSE or UNCLEAR, for a model with `ratio` times the benchmark's RMSE.

    The Diebold-Mariano test and the ratio's 95% `interval` must agree: only the interval allows
    for seed variation and for autocorrelation beyond the horizon.
    """
    if adjusted_p < SIGNIFICANCE_LEVEL:
        low, high = interval
        if can_win and high < 1 and ratio < 1 - MIN_RELATIVE_IMPROVEMENT:
            return BETTER
        if low > 1 and ratio > 1 + MIN_RELATIVE_IMPROVEMENT:
            return WORSE
    return UNCLEAR


def can_read_covariates(settings: Mapping[str, Any]) -> bool:
    """Whether a leaking covariate could explain the score of a model with `settings`."""
    return settings.get("model._target_") not in UNIVARIATE_MODELS


def declares_closes(data_config: Mapping[str, Any]) -> bool:
    """Whether a dataset's configuration names a close, or averages finer prices."""
    return data_config.get("close") is not None or _get_aggregation(data_config) == "mean"


def list_declared_benchmarks(data_config: Mapping[str, Any]) -> list[str]:
    """The naive models other than no-change that a dataset's configuration provides."""
    return [LAST_CLOSE] * declares_closes(data_config) + [FUTURES] * bool(data_config.get("curve"))


def may_be_averages(data_config: Mapping[str, Any]) -> bool:
    """False only if the configuration takes each period's last price."""
    return _get_aggregation(data_config) != "last"


def _get_aggregation(data_config: Mapping[str, Any]) -> str | None:
    resample = data_config.get("resample")
    return None if resample is None else str(resample).lower().partition(":")[2] or "mean"
