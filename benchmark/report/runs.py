"""The terminal output of `commodax runs`."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import yaml

from commodax.benchmark.report.terminal import format_table, wrap_text
from commodax.benchmark.report.text import to_printable
from commodax.benchmark.runs.deletion import Deletion
from commodax.benchmark.runs.selection import RunGroup
from commodax.benchmark.scoring.labels import format_board_title, get_board_id
from commodax.benchmark.store import Audit
from commodax.benchmark.store.identity import list_outdated_components

KEY_DIGITS = 8
MAX_SEED_RANGES = 4


def format_run_groups(groups: Sequence[RunGroup]) -> str:
    """A table for each board, with a line for each key."""
    sections = []
    for board, members in groupby(groups, lambda group: group.board):
        rows = list(members)
        columns = {
            "Key": [group.key[:KEY_DIGITS] for group in rows],
            "Model": [group.label for group in rows],
            "Seeds": [_format_seeds([record.seed for record in group.records]) for group in rows],
            "Created": [max(r.created for r in g.records)[:16].replace("T", " ") for g in rows],
            "Status": [_format_status(group) for group in rows],
        }
        title = to_printable(f"{format_board_title(board, '')} (board {get_board_id(board)})")
        sections.append("\n".join([title, *format_table(columns, left_aligned=columns)]))
    return "\n\n".join(sections)


def format_run(group: RunGroup, audit: Audit | None) -> str:
    """The first record of `group` as YAML, without its full configuration."""
    record, board = group.records[0], group.board
    fields: dict[str, Any] = {
        "run": f"{record.key}-{record.seed}",
        "model": group.label,
        "seeds": _format_seeds([each.seed for each in group.records]),
        "status": _format_status(group),
        "error": record.error,
        "board": f"{format_board_title(board, '')} ({get_board_id(board)})",
        "switches": list(board.switches),
        "audit": audit and f"{'looks ahead' if audit.leaks else 'passed'}: {audit.detail}",
        "created": record.created,
        "device": record.device,
        "parameters": record.parameters,
        "validation_loss": record.validation_loss,
        "release_date": record.release_date,
        "has_own_quantiles": record.has_own_quantiles or None,
        "settings": record.settings,
        "source": record.source,
        "component_revisions": record.component_revisions,
        "seconds": record.seconds,
        "versions": record.versions,
    }
    shown = {name: value for name, value in fields.items() if value not in (None, "", [], {})}
    return yaml.safe_dump(shown, sort_keys=False, allow_unicode=True, width=100).rstrip()


def format_deletion(deletion: Deletion) -> str:
    """The runs that `deletion` would remove, and the consequences."""
    file_count = len(deletion.paths)
    summary = (
        f"This removes {format_run_count(deletion.run_count)}: {file_count:,} "
        f"file{'s' * (file_count != 1)}, {deletion.count_bytes() / 1e6:,.2f} MB. "
        "A deleted row no longer counts in its board's "
        "correction for the number of models tried."
    )
    if any(group.records[0].imported or group.is_superseded for group in deletion.groups):
        summary += " Imported and superseded runs cannot be recomputed."
    return "\n".join([format_run_groups(deletion.groups), "", *wrap_text(summary)])


def format_run_count(count: int) -> str:
    return f"{count:,} run{'s' * (count != 1)}"


def _format_seeds(seeds: Sequence[int]) -> str:
    """Such as "0-9, 12"."""
    runs = [
        [seed for _, seed in run] for _, run in groupby(enumerate(seeds), lambda p: p[1] - p[0])
    ]
    if len(runs) > MAX_SEED_RANGES:
        return f"{len(seeds)} of {seeds[0]}-{seeds[-1]}"
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _format_status(group: RunGroup) -> str:
    record = group.records[0]
    flags = {
        f"{group.failure_count} failed": group.failure_count,
        "imported": record.imported,
        "superseded": group.is_superseded,
        "outdated": not group.is_superseded and list_outdated_components(record),
    }
    return ", ".join(text for text, applies in flags.items() if applies) or "ok"
