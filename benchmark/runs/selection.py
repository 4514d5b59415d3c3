"""A store's runs grouped by key, and the choice of some by id, model and board."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from commodax.benchmark.scoring.labels import get_board_id, label_rows
from commodax.benchmark.store import Board, Record, Store
from commodax.optimizers.errors import ConfigError, StoreError

RUN_ID = re.compile(r"(?P<prefix>[0-9a-f]{4,20})(-(?P<seed>\d+))?")


@dataclass(frozen=True)
class RunGroup:
    """Runs with one key, which are the seeds of one row of a board."""

    records: tuple[Record, ...]  # by seed
    label: str  # the model, with the settings that differ from its other rows on the board
    is_superseded: bool  # by a newer revision or version of the code, so that no board shows it

    @property
    def key(self) -> str:
        return self.records[0].key

    @property
    def board(self) -> Board:
        return self.records[0].board

    @property
    def failure_count(self) -> int:
        return sum(record.error is not None for record in self.records)


def read_run_groups(store: Store) -> list[RunGroup]:
    """Every run, superseded or not, ordered by board and label. Raises StoreError if none."""
    records = store.read_all_records()
    if not records:
        problem = "holds no runs" if store.path.is_dir() else "is not a directory"
        raise StoreError(f"the store {store.path} {problem}")
    current_keys = store.select_current_keys(records)
    by_key, by_board = defaultdict(list), defaultdict(list)
    for record in records:
        by_key[record.key].append(record)
    for first, *_ in by_key.values():
        by_board[first.board].append(first)
    labels = {key: label for rows in by_board.values() for key, label in label_rows(rows).items()}
    groups = [
        RunGroup(tuple(seeds), labels[key], key not in current_keys)
        for key, seeds in by_key.items()
    ]
    return sorted(groups, key=_get_sort_key)


def select_run_groups(
    groups: Sequence[RunGroup],
    run_ids: Sequence[str] = (),
    *,
    models: Sequence[str] = (),
    boards: Sequence[str] = (),
    failed: bool = False,
    superseded: bool = False,
) -> list[RunGroup]:
    """The runs that meet every given criterion. Raises ConfigError if one matches nothing.

    A run id is `KEY` or `KEY-SEED`, where a unique prefix stands for the key. A board is named by
    its id or its dataset.
    """
    seeds_by_key: dict[str, set[int]] = defaultdict(set)
    for run_id in run_ids:
        key, seeds = _resolve_run_id(groups, run_id)
        seeds_by_key[key] |= seeds
    _check_names("--model", models, {group.records[0].model for group in groups})
    _check_names("--board", boards, {name for g in groups for name in _list_board_names(g.board)})
    selected = []
    for group in groups:
        records = tuple(
            record
            for record in group.records
            if (not run_ids or record.seed in seeds_by_key[record.key])
            and (not models or record.model in models)
            and (not failed or record.error is not None)
        )
        is_on_board = not boards or set(boards) & set(_list_board_names(group.board))
        if records and is_on_board and (not superseded or group.is_superseded):
            selected.append(replace(group, records=records))
    if not selected:
        raise ConfigError("no run meets all of these criteria")
    return selected


def select_one_group(
    groups: Sequence[RunGroup], run_ids: Sequence[str] = (), **criteria: Any
) -> RunGroup:
    """`select_run_groups`, for criteria that must match a single key."""
    first, *others = select_run_groups(groups, run_ids, **criteria)
    if others:
        raise ConfigError(
            f"{len(others) + 1} keys match: name one of those that `commodax runs list` prints, "
            f"such as {first.key[:8]}"
        )
    return first


def _resolve_run_id(groups: Sequence[RunGroup], run_id: str) -> tuple[str, set[int]]:
    if not (match := RUN_ID.fullmatch(run_id.removesuffix(".parquet"))):
        raise ConfigError(
            f"{run_id!r} is not a run id: give at least 4 digits of a key from `commodax runs "
            "list`, optionally with -SEED, or select by --model"
        )
    candidates = [group for group in groups if group.key.startswith(match["prefix"])]
    if len(candidates) != 1:
        raise ConfigError(f"{len(candidates) or 'no'} keys start with {match['prefix']}")
    seeds = {record.seed for record in candidates[0].records}
    if match["seed"] and int(match["seed"]) not in seeds:
        raise ConfigError(f"{candidates[0].key} has no seed {match['seed']}")
    return candidates[0].key, {int(match["seed"])} if match["seed"] else seeds


def _check_names(flag: str, names: Sequence[str], known: set[str]) -> None:
    for name in names:
        if name not in known:
            raise ConfigError(f"{flag} {name} matches no run: there are {', '.join(sorted(known))}")


def _list_board_names(board: Board) -> tuple[str, str]:
    return get_board_id(board), board.dataset


def _get_sort_key(group: RunGroup) -> tuple[object, ...]:
    board = group.board
    return (
        board.dataset,
        board.protocol,
        board.split,
        board.horizon,
        get_board_id(board),
        group.label,
    )
