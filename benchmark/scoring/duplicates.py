"""Rows of one board that have the same result. They would inflate Holm's adjustment."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

from commodax.benchmark.scoring.labels import label_rows
from commodax.benchmark.scoring.row_scoring import score_rows
from commodax.benchmark.scoring.rows import Row
from commodax.benchmark.scoring.targets import Targets
from commodax.benchmark.store import Record, Store
from commodax.benchmark.store.identity import serialize_settings


def merge_duplicate_rows(rows: list[Row], store: Store, targets: Targets | None) -> list[Row]:
    """Scored rows, with each duplicate merged into the first row that it equals."""
    by_settings = _group_rows((_get_configuration(row.record), row) for row in rows)
    merged = [_merge_seeds(group, store, targets) for group in by_settings]
    distinct = []
    for group in _group_rows((_get_results(row), row) for row in merged):
        # The first row keeps its key, by which `run` finds it. A refit without effect is not shown.
        first, shown = group[0], min(group, key=lambda row: bool(row.record.settings.get("refit")))
        if shown is not first:
            first.record = replace(first.record, settings=shown.record.settings)
        first.duplicates = [row.label for row in group if row is not shown]
        _merge_audits(first, group[1:])
        distinct.append(first)
    if len(distinct) < len(rows):
        labels = label_rows(row.record for row in distinct)
        for row in distinct:
            row.label = labels[row.record.key]
    return distinct


def _group_rows(keyed_rows: Iterable[tuple[Hashable, Row]]) -> Iterator[list[Row]]:
    groups: dict[Hashable, list[Row]] = {}
    for key, row in keyed_rows:
        groups.setdefault(key, []).append(row)
    return iter(groups.values())


def _get_configuration(record: Record) -> Hashable:
    code = record.revision, record.source, tuple(sorted(record.component_revisions.items()))
    return record.model, code, serialize_settings(record)


def _get_results(row: Row) -> Hashable:
    """Equal for rows of one model whose seeds all have bitwise equal forecasts."""
    if not row.runs:
        return row.record.key
    return row.record.model, frozenset(row.digests.items()), frozenset(row.failures)


def _merge_seeds(rows: list[Row], store: Store, targets: Targets | None) -> Row:
    """One row with every seed of rows that differ only in how their settings were typed."""
    first, *others = rows
    _merge_audits(first, others)
    records = {record.seed: record for row in reversed(rows) for record in row.runs}
    if len(records) == len(first.runs):
        return first
    failures = {s: e for row in rows for s, e in row.failures.items() if s not in records}
    missing = [seed for seed in first.missing_seeds if seed not in records | failures]
    merged = Row(first.label, first.record, first.audit, failures=failures, missing_seeds=missing)
    score_rows({merged: list(records.values())}, store, targets)
    return merged


def _merge_audits(first: Row, duplicates: list[Row]) -> None:
    audits = [row.audit for row in (first, *duplicates) if row.audit is not None]
    first.audit = max(audits, key=lambda audit: audit.leaks, default=None)
