"""Rank a board's rows, and test each against the benchmark and against the other rows."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from commodax.benchmark.scoring import significance
from commodax.benchmark.scoring.benchmarks import (
    can_read_covariates,
    list_declared_benchmarks,
    select_benchmark,
)
from commodax.benchmark.scoring.comparison import LossSample, compare_models
from commodax.benchmark.scoring.confidence_set import compute_mcs_p_values
from commodax.benchmark.scoring.rows import Row, is_naive, is_no_change
from commodax.benchmark.store import Board

IMPROVEMENT_SCORES = ("rmse", "mae", "mape")


def compare_rows(rows: Sequence[Row], board: Board) -> list[Row]:
    """Fill in ranks and tests. Returns the ranked rows in order, then leaks, then failures."""
    is_causal = board.protocol == "causal"
    # Under any other protocol a leak is by design, and the whole board is labelled.
    rows = sorted(rows, key=lambda r: (not r.runs, is_causal and r.leaks, *_get_sort_key(r)))
    scored = [row for row in rows if math.isfinite(row["relative_rmse"])]
    ranked = [row for row in scored if not (is_causal and row.leaks)]
    scores = [_get_sort_key(row)[0] for row in ranked]
    for row, rank in zip(ranked, np.searchsorted(scores, scores).tolist(), strict=True):
        row.rank = rank + 1
    no_change = next((row for row in ranked if is_no_change(row.record)), None)
    if no_change is None:
        return rows
    benchmark = get_benchmark_row(rows)
    for row in scored:
        row.scores["benchmark_ratio"] = compute_rmse_ratio(row, benchmark)
        for score in IMPROVEMENT_SCORES:
            row.scores[f"improvement_{score}"] = compute_improvement(row, no_change, score)
    losses = np.stack([row.loss for row in ranked])
    set_scores(ranked, mcs_p=compute_mcs_p_values(losses, board.horizon))
    if challengers := list_challengers(rows):
        eligible = set(list_eligible_rows(rows))
        can_win = [row in eligible and not row.may_have_seen_test for row in challengers]
        results = _test_challengers(challengers, no_change, benchmark, board.horizon, can_win)
        for row, result in zip(challengers, results, strict=True):
            row.result = result if is_causal else ""
    return rows


def list_challengers(rows: Sequence[Row]) -> list[Row]:
    """The ranked rows other than the naive models."""
    return [row for row in rows if row.rank and not is_naive(row.record)]


def list_eligible_rows(rows: Sequence[Row]) -> list[Row]:
    """The rows whose gain neither a missing benchmark nor a leaking covariate could explain."""
    return [] if list_missing_benchmarks(rows) else list_leak_free_rows(rows)


def list_leak_free_rows(rows: Sequence[Row]) -> list[Row]:
    """The rows that cannot read a covariate that is a likely leak."""
    if not list_likely_leaks(rows):
        return list(rows)
    return [r for r in rows if is_naive(r.record) or not can_read_covariates(r.record.settings)]


def get_benchmark_name(rows: Sequence[Row]) -> str:
    """The naive model that the rows, which are in rank order, are tested against."""
    naive_rows = [row for row in reversed(rows) if row.rank and is_naive(row.record)]
    return select_benchmark({row.record.model: row["relative_rmse"] for row in naive_rows})


def get_benchmark_row(rows: Sequence[Row]) -> Row:
    """The row of `get_benchmark_name`. Requires a ranked no-change row."""
    name = get_benchmark_name(rows)
    return next(r for r in rows if r.rank and is_naive(r.record) and r.record.model == name)


def get_data_config(rows: Sequence[Row]) -> dict[str, object]:
    """The dataset's configuration, as stored with no-change's run."""
    return next((r.record.config.get("data", {}) for r in rows if is_no_change(r.record)), {})


def list_missing_benchmarks(rows: Sequence[Row]) -> list[str]:
    """The naive models that the data has and that are not ranked, as in a store of 0.1.0."""
    naive_rows = [row for row in rows if is_naive(row.record) and not is_no_change(row.record)]
    expected = {*list_declared_benchmarks(get_data_config(rows))}
    expected |= {row.record.model for row in naive_rows}
    return sorted(expected - {row.record.model for row in naive_rows if row.rank})


def list_likely_leaks(rows: Sequence[Row]) -> list[str]:
    """The covariates that any run on the board recorded as likely leaks."""
    return sorted({name for row in rows for name in row.record.config.get("likely_leaks", ())})


def compute_rmse_ratio(row: Row, reference: Row) -> float:
    """`row`'s relative RMSE over `reference`'s. NaN if that is 0."""
    return row["relative_rmse"] / (reference["relative_rmse"] or math.nan)


def compute_improvement(row: Row, other: Row, score: str) -> float:
    """The percentage by which `row`'s error is below `other`'s: Pan et al. (2024), equation 22."""
    if len(row.by_series[score]) > 1:  # In a panel, the highest-priced series would dominate.
        score = {"rmse": "relative_rmse", "mae": "mase"}.get(score, score)
    return 100 * (1 - row[score] / other[score]) if other[score] > 0 else math.nan


def build_loss_sample(rows: Sequence[Row], reference: Row, horizon: int) -> LossSample:
    """The losses of `rows` against `reference`, with the seed variation of both sides."""
    seed_margins = [significance.compute_seed_margin(row.by_seed) for row in rows]
    return LossSample(
        losses=np.stack([row.loss for row in rows]),
        reference_loss=reference.loss,
        horizon=horizon,
        ratios=np.array([compute_rmse_ratio(row, reference) for row in rows]),
        seed_margins=np.hypot(seed_margins, significance.compute_seed_margin(reference.by_seed)),
    )


def set_scores(rows: Sequence[Row], **columns: np.ndarray) -> None:
    """Give each row its element of each column."""
    for name, values in columns.items():
        for row, value in zip(rows, values.tolist(), strict=True):
            row.scores[name] = value


def _test_challengers(
    rows: list[Row], no_change: Row, benchmark: Row, horizon: int, can_win: ArrayLike
) -> list[str]:
    sample = build_loss_sample(rows, benchmark, horizon)
    (test,) = compare_models([sample], can_win=can_win)
    set_scores(rows, dm=test.statistic, dm_p=test.p_value, dm_p_holm=test.adjusted_p_value)
    set_scores(rows, benchmark_ratio_low=test.low, benchmark_ratio_high=test.high)
    low, high = test.low, test.high
    if benchmark is not no_change:
        low, high = significance.compute_ratio_interval(
            sample.losses, no_change.loss, horizon, sample.seed_margins
        )
    set_scores(rows, relative_rmse_low=low, relative_rmse_high=high)
    gains = np.stack([row.clark_west_gain for row in rows])
    cw_p = significance.compare_mean_with_zero(gains, horizon).p_value
    cw_p = np.where(np.isnan(test.p_value), np.nan, cw_p)
    set_scores(rows, cw_p=cw_p, cw_p_holm=significance.adjust_holm(cw_p))
    return test.results


def _get_sort_key(row: Row) -> tuple[float, bool, bool, str]:
    """No-change wins a tie, and then the other naive models do."""
    score = row["relative_rmse"] if math.isfinite(row["relative_rmse"]) else row["rmse"]
    score = round(score, 6) if row.runs else 0
    return score, not is_no_change(row.record), not is_naive(row.record), row.label
