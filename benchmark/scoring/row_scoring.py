"""Read the runs of a board's rows, and score many rows in each array operation."""

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from commodax.benchmark.scoring import metrics
from commodax.benchmark.scoring.rows import Row
from commodax.benchmark.scoring.significance import compute_clark_west_gain
from commodax.benchmark.scoring.targets import Targets
from commodax.benchmark.store import QUANTILE_COLUMNS, CorruptFileError, Record, Store

MAX_FORECAST = 1e60  # a larger one has diverged, and its fourth power would overflow
MAX_BATCH_VALUES = 40_000  # forecasts that are scored together, which bounds the memory
SCORES_WITH_SD = ("relative_rmse", "rmse", "mae", "mape", "r2", "mse", "mase", "crps")


class _RunSummary(NamedTuple):
    forecast: np.ndarray  # (n,) at the last step
    step_ratios: np.ndarray  # (steps, series) relative RMSE
    pinball_loss: np.ndarray  # (9, series)
    coverage: np.ndarray  # (series,)
    calibration: np.ndarray  # (9,)


class _UnscorableRunError(Exception):
    """The message is the cause that the run's row reports."""


def score_rows(
    records_by_row: Mapping[Row, Sequence[Record]], store: Store, targets: Targets | None
) -> None:
    """Read each row's records, and fill in its runs, failures and scores."""
    rows: list[Row] = []
    summaries: list[_RunSummary] = []
    for row, records in records_by_row.items():
        for record in sorted(records, key=lambda record: record.seed):
            try:
                summary, row.digests[record.seed] = _read_run(store, record, targets)
            except (_UnscorableRunError, CorruptFileError, FileNotFoundError) as error:
                row.failures[record.seed] = str(error).strip().partition("\n")[0]
            else:
                row.runs.append(record)
                summaries.append(summary)
        if targets is not None and row.runs:
            rows.append(row)
            if len(summaries) * len(targets.actual) >= MAX_BATCH_VALUES:
                _score_batch(rows, summaries, targets)
                rows, summaries = [], []
    if targets is not None and rows:
        _score_batch(rows, summaries, targets)


def _read_run(store: Store, record: Record, targets: Targets | None) -> tuple[_RunSummary, bytes]:
    """A run's summary, and a digest that is equal for runs with equal forecasts."""
    if record.error is not None:
        raise _UnscorableRunError(record.error)
    table = store.read_forecasts(record, ["forecast", *QUANTILE_COLUMNS])
    if targets is None or len(table) != len(targets.steps.actual):
        raise _UnscorableRunError("it has no forecast of the board's targets")
    columns = [column.to_numpy() for column in table.columns]
    values = np.array([column[targets.table_index] for column in columns])
    if not (np.abs(values[0]) < MAX_FORECAST).all():
        raise _UnscorableRunError("its forecasts diverged")
    step_ratios = targets.steps.compute_relative_rmse(columns[0])
    # Only P10 and P90 are hashed, so that a run without the other deciles can equal a later one.
    digest = hashlib.sha256(values[[0, 1, -1]].tobytes() + step_ratios.tobytes()).digest()
    quantile_summary = metrics.summarize_quantiles(targets, values[1:])
    return _RunSummary(values[0].copy(), step_ratios, *quantile_summary), digest


def _score_batch(rows: list[Row], summaries: list[_RunSummary], targets: Targets) -> None:
    """`summaries` holds the runs of the first row, then those of the second, and so on."""
    runs = _RunSummary(*map(np.array, zip(*summaries, strict=True)))
    seed_counts = np.array([len(row.runs) for row in rows])
    starts = np.cumsum(seed_counts) - seed_counts

    def average_seeds(values: np.ndarray) -> np.ndarray:
        """(runs, ...) to (rows, ...)."""
        return (np.add.reduceat(values, starts).T / seed_counts).T

    by_series = metrics.score_point_forecasts(targets, runs.forecast)
    by_series |= metrics.score_quantiles(targets, runs.pinball_loss, runs.coverage)
    by_run = metrics.average_over_series(targets, by_series)
    scores = {name: average_seeds(values) for name, values in by_run.items()}
    correction = np.where(seed_counts > 1, seed_counts / np.maximum(seed_counts - 1, 1), np.nan)
    for name in SCORES_WITH_SD:
        deviations = by_run[name] - scores[name].repeat(seed_counts)
        scores[f"{name}_sd"] = np.sqrt(average_seeds(deviations**2) * correction)

    row_ratios = scores["relative_rmse"].repeat(seed_counts)
    loss = metrics.compute_weighted_loss(
        targets, runs.forecast, by_series["relative_rmse"], row_ratios
    )
    gain = compute_clark_west_gain(
        targets.actual - average_seeds(runs.forecast), targets.actual - targets.no_change
    )
    gain /= np.where(targets.no_change_mse > 0, targets.no_change_mse, np.inf)[targets.series_index]
    loss, gain = targets.sum_by_date(average_seeds(loss)), targets.sum_by_date(gain)
    by_step = average_seeds(metrics.compute_geometric_mean(runs.step_ratios, targets.steps.counts))
    calibration = average_seeds(runs.calibration)
    series_scores = average_seeds(np.stack(list(by_series.values()), 1))
    score_values = np.transpose(list(scores.values())).tolist()
    for i, row in enumerate(rows):
        row.scores = dict(zip(scores, score_values[i], strict=True)) | _describe_fits(row.runs)
        row.by_series = dict(zip(by_series, series_scores[i], strict=True))
        row.by_seed = by_run["relative_rmse"][starts[i] : starts[i] + seed_counts[i]]
        row.by_step, row.calibration = by_step[i], calibration[i]
        row.loss, row.clark_west_gain = loss[i], gain[i]


def _describe_fits(runs: Sequence[Record]) -> dict[str, float]:
    return {
        "validation_loss": _average_known(run.validation_loss for run in runs),
        "parameters": _average_known(run.parameters for run in runs),
        "seconds": _average_known(_sum_seconds(run) for run in runs if run.seconds),
    }


def _sum_seconds(run: Record) -> float:
    """Without compilation, which depends on the state of the compile cache."""
    return sum(seconds for stage, seconds in run.seconds.items() if stage != "compilation")


def _average_known(values: Iterable[float | None]) -> float:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else math.nan
