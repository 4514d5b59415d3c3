"""Run keys, and the rules that say when one stored run equals or replaces another."""

import hashlib
import json
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

from commodax.benchmark.store.components import (
    GRADIENT_OPTIMIZER,
    MLP,
    Settings,
    get_revisions,
    list_targets,
)
from commodax.benchmark.store.record import Board, Record
from commodax.benchmark.store.redaction import redact_values

BUILT_IN_PACKAGES = ("commodax", "hydra", "sklearn")  # never part of a source hash

# A condition, and the settings that have no effect under it. Each is hashed as the value given
# here, its default in the first release, so that the keys of default runs stay as they were.
INACTIVE_SETTINGS: list[tuple[Callable[[Settings], bool], dict[str, Any]]] = [
    (
        lambda s: (
            (s.get("model._target_"), s.get("optimizer._target_")) == (MLP, GRADIENT_OPTIMIZER)
        ),
        {
            "model.population": 30,
            "model.iterations": 100,
            "model.evaluations": None,
            "model.bounds": [-1, 1],
        },
    ),
    (
        lambda s: s.get("model._target_") == MLP and s.get("model.evaluations") is not None,
        {"model.iterations": 100},
    ),
    (lambda s: s.get("decomposition.init") != "random", {"decomposition.seed": 0}),
    (lambda s: s.get("train.plateau_patience") is None, {"train.plateau_factor": 0.1}),
]


def compute_run_key(
    board: Board,
    model: str,
    settings: Settings,
    revision: int,
    source: str | None,
    component_revisions: Mapping[str, int],
) -> str:
    """The hash of everything but the seed that decides a run's result."""
    parts = [board.to_dict(), model, settings, revision, source]
    parts += [component_revisions] if component_revisions else []
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def canonicalize_settings(settings: Settings) -> dict[str, Any]:
    """One spelling for all settings that are known to give the same result."""
    # Other code may tell 1 from 1.0: scikit-learn's `max_features` is a count or a share.
    foreign_prefixes = tuple(
        name.removesuffix("_target_")
        for name, value in settings.items()
        if name.endswith("._target_") and not str(value).startswith("commodax.")
    )
    canonical = {
        name: value if name.startswith(foreign_prefixes) else _canonicalize_numbers(value)
        for name, value in settings.items()
    }
    for is_inactive, values in INACTIVE_SETTINGS:
        if is_inactive(settings):
            canonical |= {name: value for name, value in values.items() if name in settings}
    return canonical


def serialize_settings(record: Record) -> str:
    """The record's canonical settings, as text that can be compared and hashed."""
    return json.dumps(redact_values(canonicalize_settings(record.settings)), sort_keys=True)


def list_own_targets(settings: Settings) -> list[str]:
    """The dotted paths in `settings` of code that is not built in."""
    return [t for t in list_targets(settings) if t.partition(".")[0] not in BUILT_IN_PACKAGES]


def get_lineage(record: Record) -> tuple[str, ...]:
    """Equal for records that name the same code, so that only an edit changes their `source`."""
    if record.source is None:
        return (record.model,)
    return record.model, *map(
        redact_values, record.source_names or list_own_targets(record.settings)
    )


def list_outdated_components(record: Record) -> list[str]:
    """The ids of the components whose revision has been raised since the record's run."""
    current = {} if record.imported else get_revisions(record.settings, record.board.switches)
    return [name for name in current if record.component_revisions.get(name, 1) < current[name]]


def select_current_keys(records: Iterable[Record], request_times: Mapping[str, str]) -> set[str]:
    """The keys that no other record supersedes.

    On a board, a lineage keeps only the `revision` and `source` that were requested last. Among
    those, runs with equal settings keep only the highest component revisions.
    """
    by_key = {record.key: record for record in sorted(records, key=lambda r: r.created)}
    latest_code = _select_newest(
        by_key.values(),
        group=lambda r: (r.board, get_lineage(r)),
        order=lambda r: (r.revision, request_times.get(r.key, r.created)),
        version=lambda r: (r.revision, r.source),
    )
    current = _select_newest(
        latest_code,
        group=lambda r: (r.board, get_lineage(r), serialize_settings(r)),
        order=lambda r: sum(number - 1 for number in r.component_revisions.values()),
        version=lambda r: r.component_revisions,
    )
    return {record.key for record in current}


def _select_newest(
    records: Iterable[Record],
    group: Callable[[Record], Hashable],
    order: Callable[[Record], Any],
    version: Callable[[Record], object],
) -> list[Record]:
    """The records that have the `version` of their `group`'s last record in `order`."""
    grouped = [(group(record), record) for record in sorted(records, key=order)]
    newest = dict(grouped)
    return [record for name, record in grouped if version(record) == version(newest[name])]


def _canonicalize_numbers(value: Any) -> Any:
    if isinstance(value, list):
        return [_canonicalize_numbers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
