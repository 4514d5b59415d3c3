"""Each model's score against the benchmark on one series, and the choice among the models."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from commodax.benchmark.forecasting.backtests import DEFAULT_MODEL
from commodax.benchmark.scoring.benchmarks import (
    BETTER,
    MIN_RELATIVE_IMPROVEMENT,
    NAIVE_MODELS,
    NO_CHANGE,
    WORSE,
    select_benchmark,
)
from commodax.benchmark.scoring.comparison import LossSample, compare_models, compute_relative_rmse

Errors = Mapping[str, np.ndarray]  # each model's (n, K), NaN where the outcome is unknown

# A model is also ahead with this RMSE ratio at the first figure, and this mean ratio.
MAX_FIRST_RATIO, MAX_MEAN_RATIO = 0.98, 1.02


@dataclass(frozen=True)
class Score:
    """One model's backtest on one series, for each of K figures."""

    ratios: np.ndarray  # (K,), its RMSE over the benchmark's; NaN without cases
    results: Mapping[int, str]  # BETTER, WORSE or UNCLEAR, for the first figure and the last

    @property
    def mean_ratio(self) -> float:
        ratios = self.ratios[~np.isnan(self.ratios)]
        return float(ratios.mean()) if len(ratios) else np.nan

    @property
    def is_win(self) -> bool:
        return BETTER in self.results.values() and WORSE not in self.results.values()

    @property
    def is_ahead(self) -> bool:
        """Whether the gain is large enough to use the model, significant or not.

        Skill is mostly at the first figure, and the later ones' ratios are far noisier.
        """
        mean_ratio = self.mean_ratio
        gains_first = self.ratios[0] < MAX_FIRST_RATIO and mean_ratio < MAX_MEAN_RATIO
        return bool(gains_first or mean_ratio < 1 - MIN_RELATIVE_IMPROVEMENT)


def compute_rmse_ratios(errors: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """(..., K): the RMSE of `errors` (..., n, K) over that of `reference` (n, K)."""
    return compute_relative_rmse(np.nansum(errors**2, axis=-2), np.nansum(reference**2, axis=-2))


def get_benchmark_name(errors: Errors) -> str:
    """The naive model with the lowest RMSE at the first figure."""
    names = [name for name in NAIVE_MODELS if name in errors]
    ratios = compute_rmse_ratios(np.stack([errors[name] for name in names]), errors[NO_CHANGE])
    return select_benchmark(dict(zip(names, ratios[:, 0], strict=True)))


def score_models(
    errors: Errors,
    volatility: np.ndarray,
    delays: np.ndarray,
    benchmark: str,
    ineligible: Collection[str] = (),
) -> dict[str, Score]:
    """Every model against `benchmark`, given the `volatility` (n,) at each origin.

    Errors are tested in units of that volatility, or one turbulent year would decide. The first
    model is prespecified, so its p-values are not adjusted for the other models. The naive models
    and those in `ineligible` cannot win.
    """
    names, figures = list(errors), sorted({0, len(delays) - 1})
    stacked = np.stack(list(errors.values()))
    ratios, samples = compute_rmse_ratios(stacked, errors[benchmark]), []
    for figure in figures:
        is_known = ~np.isnan(errors[benchmark][:, figure])
        losses = stacked[:, is_known, figure] ** 2 / volatility[is_known] ** 2
        reference = losses[names.index(benchmark)]
        samples.append(LossSample(losses, reference, delays[figure], ratios[:, figure]))
    comparisons = compare_models(
        samples,
        can_win=[name not in (*NAIVE_MODELS, *ineligible) for name in names],
        is_counted=[name not in NAIVE_MODELS for name in names],
        is_prespecified=np.arange(len(names)) == 0,
    )
    results = zip(*(comparison.results for comparison in comparisons), strict=True)
    return {
        name: Score(model_ratios, dict(zip(figures, model_results, strict=True)))
        for name, model_ratios, model_results in zip(names, ratios, results, strict=True)
    }


def select_model(errors: Errors, volatility: np.ndarray, delays: np.ndarray) -> str:
    """The default model if it is ahead of the benchmark, else that; or a model that beats both.

    Taking the best score of several would mostly select noise.
    """
    benchmark = get_benchmark_name(errors)
    scores = score_models(errors, volatility, delays, benchmark)
    default = scores.get(DEFAULT_MODEL, scores[benchmark])
    incumbent = DEFAULT_MODEL if default.is_win or default.is_ahead else benchmark
    winners = [name for name, score in scores.items() if score.is_win and name != incumbent]
    if not winners:
        return incumbent
    direct_scores = score_models(errors, volatility, delays, incumbent)
    winners = [n for n in winners if direct_scores[n].is_win and direct_scores[n].is_ahead]
    return min(winners, key=lambda name: scores[name].mean_ratio, default=incumbent)
