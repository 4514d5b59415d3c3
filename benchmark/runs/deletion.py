"""Deleting runs, with the files that only they need."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from commodax.benchmark.runs.selection import RunGroup
from commodax.benchmark.scoring.benchmarks import NAIVE_MODELS
from commodax.benchmark.store import Store
from commodax.optimizers.errors import ConfigError


@dataclass(frozen=True)
class Deletion:
    """What `delete_files` would remove."""

    groups: Sequence[RunGroup]
    paths: Sequence[Path]  # the runs first, so that an interruption leaves no run without its data

    @property
    def run_count(self) -> int:
        return sum(len(group.records) for group in self.groups)

    def count_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.paths)

    def delete_files(self) -> None:
        for path in self.paths:
            path.unlink(missing_ok=True)


def plan_deletion(
    store: Store, selected: Sequence[RunGroup], all_groups: Sequence[RunGroup]
) -> Deletion:
    """List the files of `selected`. Raises ConfigError if a board would lose its benchmark."""
    deleted_counts = {group.key: len(group.records) for group in selected}
    kept = [group for group in all_groups if len(group.records) > deleted_counts.get(group.key, 0)]
    kept_keys, kept_boards = {group.key for group in kept}, {group.board for group in kept}
    for group in selected:
        record = group.records[0]
        is_benchmark = record.model in NAIVE_MODELS and not (record.error or group.is_superseded)
        if is_benchmark and group.board in kept_boards and not _is_decomposed(group):
            raise ConfigError(
                f"{group.label} ({group.key[:8]}) is a benchmark that the other runs of its board "
                "are scored against: delete it with them, by --board"
            )
    paths = [
        path
        for group in selected
        for record in group.records
        for path in store.list_run_files(record)
    ]
    paths += [
        path for key in deleted_counts.keys() - kept_keys for path in store.list_key_files(key)
    ]
    unused_data = {group.board.data for group in selected} - {board.data for board in kept_boards}
    paths += [path for path in map(store.get_prices_path, sorted(unused_data)) if path.exists()]
    return Deletion(selected, paths)


def _is_decomposed(group: RunGroup) -> bool:
    return group.records[0].settings.get("decomposition", "none") != "none"
