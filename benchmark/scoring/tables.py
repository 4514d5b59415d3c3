"""Scored boards as DataFrames."""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from commodax.benchmark.scoring.boards import ScoredBoard
from commodax.benchmark.scoring.confidence_set import MCS_LEVEL
from commodax.benchmark.scoring.rows import Row

BOARD_COLUMNS = ("dataset", "protocol", "split", "horizon")
COLUMNS = (
    *(*BOARD_COLUMNS, "model", "seeds", "n"),
    *("rmse", "mae", "mape", "r2", "relative_rmse", "relative_rmse_low", "relative_rmse_high"),
    *("rank", "result", "dm", "dm_p", "dm_p_holm", "cw_p", "cw_p_holm", "mcs_p", "in_mcs"),
    *("mse", "mase", "direction", "scaled_rmse", "scaled_mae", "scaled_mape", "pooled_r2"),
    *("improvement_rmse", "improvement_mae", "improvement_mape"),
    *("coverage", "pinball", "scaled_pinball"),
    *("relative_rmse_sd", "rmse_sd", "mae_sd", "mape_sd", "r2_sd", "mse_sd", "mase_sd"),
    *("validation_loss", "parameters", "seconds", "audit", "causal_relative_rmse", "look_ahead"),
    *("failed_seeds", "missing_seeds", "remarks", "synthetic", "board", "variant", "key"),
    *("target", "settings"),
    *("benchmark", "benchmark_ratio", "benchmark_ratio_low", "benchmark_ratio_high"),
    *("crps", "crps_sd", "scaled_crps", "own_quantiles"),
    *("release_date", "may_have_seen_test", "post_release_n", "post_release_relative_rmse"),
    *("post_release_benchmark_ratio", "post_release_benchmark_ratio_low"),
    *("post_release_benchmark_ratio_high", "post_release_dm_p"),
)
REFERENCE_COLUMNS = (
    *("reference", "reference_result", "reference_dm_p", "reference_dm_p_holm"),
    *("reference_improvement_rmse", "reference_improvement_mae", "reference_improvement_mape"),
)
INTEGER_COLUMNS = ("rank", "parameters", "post_release_n")


def to_leaderboard_frame(boards: Sequence[ScoredBoard]) -> pd.DataFrame:
    """The rows of leaderboard.csv. It has `REFERENCE_COLUMNS` if any board has a reference."""
    rows = []
    for board in boards:
        board_fields = _describe_board(board)
        rows += [row.scores | board_fields | _describe_row(board, row) for row in board.rows]
    has_reference = any(board.reference for board in boards)
    frame = pd.DataFrame(rows, columns=[*COLUMNS, *REFERENCE_COLUMNS * has_reference])
    integers = {name: frame[name].astype(float).round().astype("Int64") for name in INTEGER_COLUMNS}
    return frame.assign(**integers).astype({"in_mcs": "boolean"})


def to_series_frame(boards: Sequence[ScoredBoard]) -> pd.DataFrame:
    """The rows of series.csv: each model on each series. Empty if nothing was scored."""
    parts = [_get_series_columns(board) for board in boards if any(r.runs for r in board.rows)]
    names = parts[0] if parts else ()
    return pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in names})


def _get_series_columns(board: ScoredBoard) -> dict[str, np.ndarray]:
    rows, targets = [row for row in board.rows if row.runs], board.targets
    assert targets is not None
    scores = {name: [row.by_series[name] for row in rows] for name in rows[0].by_series}
    crps_scores = {name: scores.pop(name) for name in ("crps", "scaled_crps")}
    columns = (
        {name: getattr(board.board, name) for name in BOARD_COLUMNS}
        | {"model": [[row.label] for row in rows], "series": targets.series, "n": targets.counts}
        | scores
        | {"synthetic": board.board.synthetic, "board": board.id}
        | crps_scores
        | {"may_have_seen_test": [[row.may_have_seen_test] for row in rows]}
    )
    shape = len(rows), len(targets.series)
    return {name: np.broadcast_to(values, shape).ravel() for name, values in columns.items()}


def _describe_board(board: ScoredBoard) -> dict[str, Any]:
    return {name: getattr(board.board, name) for name in (*BOARD_COLUMNS, "synthetic")} | {
        "benchmark": board.benchmark,
        "board": board.id,
        "variant": board.variant,
        "target": board.target_name,
        "reference": board.reference.label if board.reference else "",
    }


def _describe_row(board: ScoredBoard, row: Row) -> dict[str, Any]:
    """A row's columns that are not in `row.scores`."""
    return {
        "model": row.label,
        "seeds": len(row.runs),
        "n": len(board.targets.actual) if board.targets and row.runs else 0,
        "rank": row.rank,
        "result": row.result,
        "in_mcs": None if math.isnan(row["mcs_p"]) else row["mcs_p"] >= MCS_LEVEL,
        "audit": row.audit_status,
        "failed_seeds": len(row.failures),
        "missing_seeds": len(row.missing_seeds),
        "remarks": "; ".join(row.remarks),
        "key": row.record.key,
        "settings": json.dumps(row.record.settings, sort_keys=True),
        "own_quantiles": any(run.has_own_quantiles for run in row.runs),
        "release_date": row.record.release_date or "",
        "may_have_seen_test": row.may_have_seen_test,
        "reference_result": row.reference_result,
    }
