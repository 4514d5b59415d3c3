"""From a store's records to its boards, each ranked and tested."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from commodax.benchmark.scoring import cross_board, labels
from commodax.benchmark.scoring.duplicates import merge_duplicate_rows
from commodax.benchmark.scoring.pretrained import mark_pretrained_rows, score_after_release
from commodax.benchmark.scoring.row_comparison import (
    compare_rows,
    get_benchmark_name,
    get_data_config,
)
from commodax.benchmark.scoring.row_scoring import score_rows
from commodax.benchmark.scoring.rows import Row, is_no_change
from commodax.benchmark.scoring.targets import Targets
from commodax.benchmark.scoring.verdict import format_verdict, list_board_notes
from commodax.benchmark.store import Audit, Board, CorruptFileError, Record, Store
from commodax.optimizers.errors import StoreError

THREAD_COUNT = 2
UNIT_IN_NAME = re.compile(r"[(\[]([^()\[\]]*(?:[$€£¥/]| per )[^()\[\]]*)[)\]]\s*$")


@dataclass(frozen=True, eq=False)
class ScoredBoard:
    """One board, with its rows in rank order."""

    board: Board
    variant: str  # distinguishes it from boards of the same dataset, protocol, split and horizon
    prices: pd.DataFrame  # the whole target, as `date, series, value`
    target_name: str  # the name of its only series; empty for a panel
    targets: Targets | None  # None if no run has forecasts
    rows: list[Row]
    verdict: str
    notes: list[str]

    @cached_property
    def id(self) -> str:
        return labels.get_board_id(self.board)

    @cached_property
    def title(self) -> str:
        return labels.format_board_title(self.board, self.variant)

    @property
    def is_causal(self) -> bool:
        return self.board.protocol == "causal"

    @property
    def is_panel(self) -> bool:
        return self.targets is not None and len(self.targets.series) > 1

    @cached_property
    def benchmark(self) -> str:
        """The naive model that the rows are tested against."""
        return get_benchmark_name(self.rows)

    @property
    def reference(self) -> Row | None:
        """The row that `compare_with_reference` selected."""
        return next((row for row in self.rows if row.is_reference), None)

    @property
    def unit(self) -> str:
        """The price's unit, from the data's `unit` key or a name such as "Gold ($/oz)", or ""."""
        match = UNIT_IN_NAME.search(self.target_name)
        return str(get_data_config(self.rows).get("unit") or (match[1] if match else ""))

    @property
    def remarks(self) -> list[str]:
        """Every row's remarks, each after the row's label."""
        return [f"Row {row.label}: {remark}" for row in self.rows for remark in row.remarks]

    @property
    def extent(self) -> str:
        """Such as "79 monthly targets of WTI, 2013-07-01 to 2020-01-01"."""
        if self.targets is None:
            return "no targets"
        count, names = len(self.targets.actual), self.targets.series
        first, last = self.targets.dates[[0, -1]].astype("datetime64[D]")
        noun = f"{self.board.frequency} target{'s' * (count > 1)}"
        series = f"in {len(names)} series" if self.is_panel else f"of {names[0]}"
        return f"{count:,} {noun} {series}, {first} to {last}"


def score_boards(
    store: Store | str | Path, records: Iterable[Record] | None = None
) -> list[ScoredBoard]:
    """Score every board in the store, or only `records`. Causal boards come first."""
    store = store if isinstance(store, Store) else Store(store)
    records = read_stored_records(store) if records is None else list(records)
    records_by_board: dict[Board, list[Record]] = defaultdict(list)
    for record in records:
        records_by_board[record.board].append(record)
    boards = sorted(records_by_board, key=_get_sort_key)
    prices = {data: _read_prices(store, data) for data in {board.data for board in boards}}
    names = {data: _get_target_name(frame) for data, frame in prices.items()}
    audits = cross_board.propagate_leaks(store.read_audits(), records)
    targets = {b: _read_targets(store, records_by_board[b], prices[b.data]) for b in boards}
    # Boards are scored on threads, as reading files and array operations release the GIL.
    with ThreadPoolExecutor(THREAD_COUNT) as executor:
        results = executor.map(
            lambda b: _build_rows(store, records_by_board[b], targets[b], audits), boards
        )
        rows = dict(zip(boards, results, strict=True))
    cross_board.score_look_ahead(rows)
    notes = cross_board.list_cross_board_notes(rows)
    variants = labels.describe_board_variants({board: names[board.data] for board in boards})
    return [
        ScoredBoard(
            board=board,
            variant=variants[board],
            prices=prices[board.data],
            target_name=names[board.data],
            targets=targets[board],
            rows=rows[board],
            verdict=format_verdict(board, rows[board], targets[board]),
            notes=list_board_notes(board, rows[board], targets[board]) + notes[board],
        )
        for board in boards
    ]


def group_horizons(boards: Sequence[ScoredBoard]) -> list[list[ScoredBoard]]:
    """Groups of boards that differ only in their horizon."""
    groups = defaultdict(list)
    for scored in boards:
        groups[replace(scored.board, horizon=0, targets="")].append(scored)
    return list(groups.values())


def read_stored_records(store: Store) -> list[Record]:
    """The store's records. Raises StoreError if there are none."""
    if records := store.read_records():
        return records
    problem = "holds no runs" if store.path.is_dir() else "is not a directory"
    raise StoreError(
        f"the store {store.path} {problem}: name the directory that `commodax run` wrote to"
    )


def _read_prices(store: Store, data: str) -> pd.DataFrame:
    try:
        return store.read_prices(data)
    except (CorruptFileError, FileNotFoundError):
        return pd.DataFrame(columns=["date", "series", "value"])


def _get_target_name(prices: pd.DataFrame) -> str:
    names = prices["series"].unique()
    return names[0] if len(names) == 1 else ""


def _read_targets(store: Store, records: list[Record], prices: pd.DataFrame) -> Targets | None:
    """From no-change's run if it is readable, and otherwise from any other."""
    for record in sorted(records, key=lambda record: not is_no_change(record)):
        try:
            table = store.read_forecasts(record)
        except (CorruptFileError, FileNotFoundError):
            continue
        if (table["step"].to_numpy() == record.board.horizon).any():
            no_change = np.where(is_no_change(record), table["forecast"].to_numpy(), np.nan)
            return Targets.from_table(table, no_change, record.board.horizon, prices)
    return None


def _build_rows(
    store: Store, records: list[Record], targets: Targets | None, audits: Mapping[str, Audit]
) -> list[Row]:
    """One board's rows: scored, merged, ranked and tested."""
    runs_by_key: dict[str, dict[int, Record]] = defaultdict(dict)
    for record in records:
        runs_by_key[record.key][record.seed] = record
    row_labels, board = labels.label_rows(records), records[0].board
    seeds = {record.seed for record in records if record.random and not record.imported}
    records_by_row = {}
    for key, runs in runs_by_key.items():
        row = Row(row_labels[key], runs[min(runs)], audits.get(key))
        if row.record.random and not row.record.imported:
            row.missing_seeds = sorted(seeds - runs.keys())
        records_by_row[row] = list(runs.values())
    score_rows(records_by_row, store, targets)
    rows = merge_duplicate_rows(list(records_by_row), store, targets)
    if targets is None:
        return compare_rows(rows, board)
    mark_pretrained_rows(rows, targets)
    rows = compare_rows(rows, board)
    score_after_release(rows, store, targets, board.horizon)
    return rows


def _get_sort_key(board: Board) -> tuple[object, ...]:
    data_key = board.protocol != "causal", board.dataset, board.data, board.switches
    return *data_key, board.split, board.horizon, board.targets
