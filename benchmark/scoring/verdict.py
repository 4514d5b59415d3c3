"""A board's verdict in one sentence, and the notes under its table."""

import math
from collections.abc import Sequence

import numpy as np

from commodax.benchmark.scoring.benchmarks import (
    AVERAGING_CAVEAT,
    BETTER,
    DISPLAY_NAMES,
    FUTURES,
    LAST_CLOSE,
    MIN_RELATIVE_IMPROVEMENT,
    WORSE,
    may_be_averages,
)
from commodax.benchmark.scoring.confidence_set import MAX_MODELS
from commodax.benchmark.scoring.row_comparison import (
    get_benchmark_name,
    get_data_config,
    list_challengers,
    list_leak_free_rows,
    list_likely_leaks,
    list_missing_benchmarks,
)
from commodax.benchmark.scoring.rows import Row
from commodax.benchmark.scoring.significance import get_min_test_dates
from commodax.benchmark.scoring.targets import Targets
from commodax.benchmark.store import Board

BENCHMARK_REASONS = {LAST_CLOSE: "these prices are averages", FUTURES: "this data has a curve"}
BENCHMARK_NOTES = {
    LAST_CLOSE: "The benchmark is last_close: an average lags its last price, so a gain on "
    'no-change alone is no skill. "vs close" is RMSE over last_close\'s, and DM p tests that gap.',
    FUTURES: "The benchmark is futures: the curve was known at each origin, so a gain on no-change "
    'alone is no skill. "vs futures" is RMSE over the curve\'s, and DM p tests that gap.',
}


def format_verdict(board: Board, rows: Sequence[Row], targets: Targets | None) -> str:
    """The sentence that a board opens with."""
    if targets is None:
        return "No verdict: no run on this board has forecasts to score."
    if np.isnan(targets.no_change).any():
        return "No verdict: no-change's record is missing or damaged, so run the sweep again."
    if not targets.no_change_mse.any():
        return "No verdict: the price never moved in the test span, so no-change made no error."
    challengers, benchmark = list_challengers(rows), DISPLAY_NAMES[get_benchmark_name(rows)]
    suffix = _describe_leaking_rows(rows)
    if not challengers:
        return f"No verdict: no model is ranked beside {benchmark}{suffix}."
    if board.protocol != "causal":
        best = challengers[0]
        return (
            f"Not evidence of skill: under the {board.protocol} protocol, which can let models see "
            f"the test span, {_format_name(best)} has {best['relative_rmse']:.3f} of no-change's "
            f"RMSE{' on synthetic data' * board.synthetic}."
        )
    if missing := list_missing_benchmarks(rows):
        return (
            f"No verdict: {BENCHMARK_REASONS[missing[0]]}, and the record of a benchmark, "
            f"{missing[0]}, is missing or damaged. Run any sweep on this board again to add it."
        )
    if likely_leaks := list_likely_leaks(rows):
        cause = f"a covariate is a likely leak ({', '.join(likely_leaks)})"
        challengers = list_challengers(list_leak_free_rows(rows))
        if not challengers:
            return f"No verdict: {cause}, and every model here can read it{suffix}."
        suffix += f". Models that read covariates cannot win, as {cause}"
    prefix = "On synthetic data, " * board.synthetic
    if winners := [row for row in challengers if row.result == BETTER]:
        return f"{prefix}{_describe_win(winners, challengers[0], benchmark)}{suffix}."
    finding = _describe_no_win(challengers, len(targets.dates), board.horizon, benchmark)
    return f"{prefix}{'no' if prefix else 'No'} model {finding}{suffix}."


def list_board_notes(board: Board, rows: Sequence[Row], targets: Targets | None) -> list[str]:
    """The protocol's switches, the benchmark, and the cause of each undefined score."""
    notes = []
    if board.switches:
        notes.append(f"Switches on: {', '.join(board.switches)}.")
    if targets is None:
        return notes
    notes += _describe_benchmark(board, rows)
    if count := np.count_nonzero(targets.actual <= 0):
        notes.append(f"MAPE is undefined: the price is zero or negative on {count} of the targets.")
    if np.isnan(targets.price_range).any():
        notes.append("MASE and scaled errors are undefined: the store has lost the whole series.")
    constant = [targets.series[index] for index in np.flatnonzero(targets.no_change_mse == 0)]
    if 0 < len(constant) < len(targets.series):
        notes.append(f"Left out of relative RMSE, as the price never moved: {', '.join(constant)}.")
    lacks_crps = [math.isnan(row["crps"]) for row in rows if math.isfinite(row["pinball"])]
    if any(lacks_crps) and not all(lacks_crps):
        notes.append("CRPS is undefined for rows that were stored or imported without all deciles.")
    if sum(row.rank is not None for row in rows) > MAX_MODELS:
        notes.append(f"No model confidence set: it is computed for up to {MAX_MODELS:,} rows.")
    return notes


def _describe_benchmark(board: Board, rows: Sequence[Row]) -> list[str]:
    if note := BENCHMARK_NOTES.get(get_benchmark_name(rows)):
        return [note]
    threshold = 1 - MIN_RELATIVE_IMPROVEMENT
    has_gain = any(row["relative_rmse"] < threshold for row in list_challengers(rows))
    is_relevant = board.horizon == 1 and board.protocol == "causal" and not board.synthetic
    if has_gain and is_relevant and may_be_averages(get_data_config(rows)):
        return [AVERAGING_CAVEAT]
    return []


def _describe_leaking_rows(rows: Sequence[Row]) -> str:
    labels = [row.label for row in rows if row.leaks and row.runs and not row.rank]
    if not labels:
        return ""
    subject = f"{labels[0]} is" if len(labels) == 1 else f"{len(labels)} rows are"
    return f" ({subject} not ranked, for looking ahead)"


def _describe_no_win(challengers: list[Row], date_count: int, horizon: int, benchmark: str) -> str:
    best = challengers[0]
    gain, name = 1 - best["benchmark_ratio"], _format_name(best)
    name = f"the best, {name}," if len(challengers) > 1 else name
    if abs(gain) < 1e-5:
        return f"beats {benchmark}: {name} only matches it"
    score = f"{name} has {_format_percent(gain)} {'lower' if gain > 0 else 'higher'} RMSE"
    if date_count < get_min_test_dates(horizon):
        return (
            f"can be judged on {date_count} test date{'s' * (date_count > 1)}, as horizon "
            f"{horizon} needs {get_min_test_dates(horizon)}: {score} than {benchmark}"
        )
    if gain <= 0:
        return f"beats {benchmark}: {score}{', clearly worse' * (best.result == WORSE)}"
    if gain <= MIN_RELATIVE_IMPROVEMENT:
        return f"clearly beats {benchmark}: {score}, which is too small to count"
    return f"clearly beats {benchmark}: {score}, which {_describe_doubt(best)}"


def _describe_win(winners: list[Row], best: Row, benchmark: str) -> str:
    winner, other_count = winners[0], len(winners) - 1
    score, span = "benchmark_ratio", ""
    if winner.may_have_seen_test:
        score = "post_release_benchmark_ratio"
        span = f" on the {winner['post_release_n']:,} targets after its release"
    gain, low, high = (_format_percent(1 - winner[score + end]) for end in ("", "_high", "_low"))
    sentence = (
        f"{_format_name(winner)} beats {benchmark}{span}, with {gain} lower RMSE "
        f"(95% interval {low} to {high})"
    )
    if other_count:
        sentence += ", and so " + (
            f"do {other_count} others" if other_count > 1 else "does 1 other"
        )
    if winner is not best:
        sentence += f"; {_format_name(best)} scores lower still, but that {_describe_doubt(best)}"
    return sentence


def _describe_doubt(row: Row) -> str:
    if row.may_have_seen_test:
        return "could come from test prices in its training data"
    return "could be chance"


def _format_name(row: Row) -> str:
    caveats = ["imported, unaudited"] * row.record.imported + [
        "pretrained"
    ] * row.may_have_seen_test
    if row.failures:
        caveats.append(f"{len(row.failures)} of {len(row.failures) + len(row.runs)} seeds failed")
    return f"{row.label} ({'; '.join(caveats)})" if caveats else row.label


def _format_percent(fraction: float) -> str:
    size = abs(fraction)
    return f"{size:.1%}" if 0.001 <= size < 1000 else f"{100 * size:.1g}%"
