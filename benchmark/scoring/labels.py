"""Labels of rows and titles of boards, which name only the settings that differ."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from commodax.benchmark.store import Board, Record

IMPORTED = "imported "  # the stored name's prefix, so that an import never supersedes a run
REFIT_SETTINGS = ("refit", "sliding")
MAX_LABEL_SETTINGS = 3  # if more differ, a label names only enough to be unique
LABEL_WITH_SETTINGS = re.compile(r"(.*?)\s*\((.*)\)", re.DOTALL)

SettingColumns = Mapping[str, list[str | None]]  # by setting, the value in each row


def label_rows(records: Iterable[Record]) -> dict[str, str]:
    """A distinct label for each key among one board's records."""
    records_by_model: dict[str, dict[str, Record]] = defaultdict(dict)
    for record in records:
        records_by_model[record.model][record.key] = record
    all_settings = [r.settings for group in records_by_model.values() for r in group.values()]
    # Refitting is part of the backtest, not of a model, so it is compared across all models.
    refit_names = [n for n in REFIT_SETTINGS if len({s[n] for s in all_settings if n in s}) > 1]
    labels = {}
    for model, group in records_by_model.items():
        if (unprefixed := model.removeprefix(IMPORTED)) not in records_by_model:
            model = unprefixed
        settings = {key: _format_settings(record) for key, record in group.items()}
        names, is_partial = _select_label_settings(list(settings.values()))
        for key, values in settings.items():
            shown = names + [
                n for n in refit_names if group[key].settings.get(n) and n not in names
            ]
            parts = [f"{name}={values[name]}" for name in shown if name in values]
            parts += ["..."] * is_partial
            labels[key] = f"{model} ({', '.join(parts)})" if parts else model
    counts = Counter(labels.values())
    return {key: f"{text} #{key[:6]}" if counts[text] > 1 else text for key, text in labels.items()}


def matches_label(record: Record, label: str) -> bool:
    """Whether `label`, as "ridge" or "ridge (lookback=5)", has the record's model and settings."""
    names = record.model, record.model.removeprefix(IMPORTED)
    if label in names:
        return True
    if not (match := LABEL_WITH_SETTINGS.fullmatch(label)) or match[1] not in names:
        return False
    actual = {f"{name}={value}" for name, value in _format_settings(record).items()}
    return set(re.split(r",\s*(?=[\w.]+=|\.\.\.)", match[2].strip())) <= actual | {"..."}


def get_board_id(board: Board) -> str:
    """A short identifier of a board that is the same in every store."""
    return "b" + hashlib.sha256(repr(tuple(board.to_dict().values())).encode()).hexdigest()[:8]


def describe_board_variants(target_names: Mapping[Board, str]) -> dict[Board, str]:
    """What distinguishes each board from others of its dataset, protocol, split and horizon.

    `target_names` has the name of each board's only series, or "" for a panel.
    """
    groups: dict[tuple[object, ...], dict[Board, str]] = defaultdict(dict)
    for board, name in target_names.items():
        groups[board.dataset, board.protocol, board.split, board.horizon][board] = name
    return {board: _describe_variant(board, group) for group in groups.values() for board in group}


def format_board_title(board: Board, variant: str = "", *, with_horizon: bool = True) -> str:
    """Such as "crude_monthly, causal, split 0.8, horizon 1"."""
    dataset = board.dataset + " (synthetic)" * board.synthetic
    protocol = board.protocol + " protocol" * (board.protocol != "causal")
    horizon = f"horizon {board.horizon}" * with_horizon
    return ", ".join(filter(None, (dataset, protocol, f"split {board.split}", horizon, variant)))


def _describe_variant(board: Board, target_names: Mapping[Board, str]) -> str:
    group = [other for other in target_names if target_names[other] == target_names[board]]
    parts = [target_names[board] or "panel"] * (len(group) < len(target_names))
    if any(other.data != board.data for other in group):
        parts.append(f"data {board.data[:6]}")
    for switch in sorted({s for other in group for s in set(other.switches) ^ set(board.switches)}):
        parts.append(f"{'with' if switch in board.switches else 'no'} {switch}")
    if sum((other.data, other.switches) == (board.data, board.switches) for other in group) > 1:
        parts.append(f"board {get_board_id(board)}")
    return ", ".join(parts)


def _select_label_settings(rows: list[dict[str, str]]) -> tuple[list[str], bool]:
    """The names of the settings to show, and whether other settings differ too."""
    if len(rows) == 1:
        return [], False
    columns = {name: [row.get(name) for row in rows] for name in sorted(set().union(*rows))}
    differing = [name for name in columns if _varies_independently(columns, name)]
    without_targets = [name for name in differing if not name.endswith("_target_")]
    distinct_count = _count_distinct(columns, differing)
    if distinct_count == _count_distinct(columns, without_targets):
        differing = without_targets
    if len(differing) <= MAX_LABEL_SETTINGS:
        return differing, False
    differing.sort(key=lambda name: len(name) + max(len(value or "") for value in columns[name]))
    selected: list[str] = []
    while _count_distinct(columns, selected) < distinct_count:
        selected.append(max(differing, key=lambda n: _count_distinct(columns, [*selected, n])))
    return sorted(selected), len(selected) < len(differing)


def _varies_independently(columns: SettingColumns, name: str) -> bool:
    """False for `decomposition.alpha` if the value of `decomposition` determines it."""
    group = name.partition(".")[0]
    if group != name and group in columns:
        return _count_distinct(columns, [group, name]) > _count_distinct(columns, [group])
    return len(set(columns[name])) > 1


def _count_distinct(columns: SettingColumns, names: list[str]) -> int:
    return len(set(zip(*(columns[name] for name in names), strict=True)))


def _format_settings(record: Record) -> dict[str, str]:
    return {name: _format_value(value) for name, value in record.settings.items()}


def _format_value(value: object) -> str:
    """A value as it is typed in an override."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return f"[{','.join(map(_format_value, value))}]" if isinstance(value, list) else str(value)
