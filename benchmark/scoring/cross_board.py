"""Findings that need several boards: carried leaks, absent models, edits and look-ahead."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from commodax.benchmark.scoring.labels import format_board_title
from commodax.benchmark.scoring.rows import Row, get_model_identity
from commodax.benchmark.store import Audit, Board, Record
from commodax.benchmark.store.identity import get_lineage

RowsByBoard = Mapping[Board, Sequence[Row]]
SWITCHES_WITHOUT_LOOK_AHEAD = {"levels", "all_epochs"}


def propagate_leaks(audits: dict[str, Audit], records: Sequence[Record]) -> dict[str, Audit]:
    """Add a leak for each unaudited causal row whose model leaks on another causal board."""
    causal = {record.key: record for record in records if record.board.protocol == "causal"}
    details = {
        get_model_identity(record): f"on {format_board_title(record.board)}, {audits[key].detail}"
        for key, record in sorted(causal.items())
        if key in audits and audits[key].leaks
    }
    propagated = {
        key: Audit(key, True, detail)
        for key, record in causal.items()
        if details and (detail := details.get(get_model_identity(record)))
    }
    return propagated | audits


def list_cross_board_notes(rows_by_board: RowsByBoard) -> dict[Board, list[str]]:
    """Name the models that a board lacks, and those that ran with other code on another board."""
    models_by_data = defaultdict(set)
    versions = defaultdict(set)
    for board, rows in rows_by_board.items():
        for record in (row.record for row in rows if not row.record.imported):
            models_by_data[_get_data_key(board)].add(record.model)
            versions[get_lineage(record)].add((record.revision, record.source))
    notes: dict[Board, list[str]] = {}
    for board, rows in rows_by_board.items():
        notes[board] = []
        if absent := models_by_data[_get_data_key(board)] - {row.record.model for row in rows}:
            notes[board].append(f"Not run at this split and horizon: {', '.join(sorted(absent))}.")
        if edited := {r.record.model for r in rows if len(versions[get_lineage(r.record)]) > 1}:
            names = ", ".join(sorted(edited))
            notes[board].append(f"Run with other code on another board: {names}.")
    return notes


def score_look_ahead(rows_by_board: RowsByBoard) -> None:
    """Give each `paper` row the percentage of its gain that the same causal row lacks."""
    rows = [row for board_rows in rows_by_board.values() for row in board_rows]
    paper_rows = [row for row in rows if row.record.board.protocol != "causal"]
    if not paper_rows:
        return
    causal_rows = {
        _get_counterpart_key(row.record): row
        for row in rows
        if row.record.board.protocol == "causal" and row.rank
    }
    for row in paper_rows:
        if (counterpart := causal_rows.get(_get_counterpart_key(row.record))) is None:
            continue
        causal_ratio = row.scores["causal_relative_rmse"] = counterpart["relative_rmse"]
        # With a split for each series the targets differ, and so may their predictability.
        has_same_targets = counterpart.record.board.targets == row.record.board.targets
        can_look_ahead = set(row.record.board.switches) - SWITCHES_WITHOUT_LOOK_AHEAD
        if has_same_targets and can_look_ahead and (gain := 1 - row["relative_rmse"]) > 1e-6:
            row.scores["look_ahead"] = 100 * float(np.clip(1 - (1 - causal_ratio) / gain, 0, 1))


def _get_data_key(board: Board) -> tuple[object, ...]:
    return board.dataset, board.data, board.protocol, board.switches


def _get_counterpart_key(record: Record) -> tuple[object, ...]:
    return record.board.data, record.board.split, record.board.horizon, get_model_identity(record)
