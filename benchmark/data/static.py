"""A panel's static attributes: numeric, ordinal or one-hot."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from commodax.benchmark.data.config import to_list
from commodax.benchmark.data.panel import Panel
from commodax.benchmark.data.reading import names
from commodax.optimizers.errors import ConfigError, DataError


def parse_attribute_kinds(stated: Any) -> dict[str, Any]:
    """Each attribute's order of levels, `one_hot`, `numeric`, or None to infer it."""
    result: dict[str, Any] = {}
    for entry in to_list(stated):
        if isinstance(entry, Mapping):
            result |= {str(name): kind for name, kind in entry.items()}
        else:
            name, _, kind = str(entry).partition("=")
            result[name] = kind.split(",") if "," in kind else kind or None
    return result


def encode_attributes(panel: Panel, stated: Any) -> dict[str, np.ndarray]:
    """The encoded attributes by name, each (S,)."""
    encoded: dict[str, np.ndarray] = {}
    for name, kind in parse_attribute_kinds(stated).items():
        if panel.series == ("",):
            raise ConfigError(
                "--static describes a long panel's series: name its ids with --series"
            )
        column = panel.table.find_column(name)
        name = panel.table.get_name(column)
        labels, rows = _get_series_labels(panel, column)
        if isinstance(kind, list | tuple):
            encoded[name] = _encode_ordinal(name, labels, [str(level) for level in kind])
        elif kind == "numeric" or (kind is None and column in panel.table.numeric_columns):
            encoded[name] = _encode_numeric(panel, column, rows)
        elif kind in ("one_hot", None):
            for level in sorted(set(labels)):
                encoded[f"{name}={level}"] = np.equal(labels, level).astype(float)
        else:
            raise ConfigError(
                f"the static {name!r} is numeric, one_hot or a list of levels, not {kind!r}"
            )
    return encoded


def _get_series_labels(panel: Panel, column: int) -> tuple[list[str], np.ndarray]:
    """Each series' label in a column, and a row that holds it. Blank cells are ignored."""
    labels, codes = panel.table.read_labels(column, panel.rows)
    filled_rows = np.flatnonzero(codes > 0) if labels[0] == "" else np.arange(len(codes))
    example_rows = np.full(len(panel.series), -1)
    example_rows[panel.series_codes[filled_rows]] = filled_rows
    name = panel.table.get_name(column)
    if (example_rows < 0).any():
        raise DataError(f"the static {name!r} is blank for {panel.series[example_rows.argmin()]!r}")
    conflicting_rows = filled_rows[
        codes[filled_rows] != codes[example_rows[panel.series_codes[filled_rows]]]
    ]
    if len(conflicting_rows):
        series = panel.series[panel.series_codes[conflicting_rows[0]]]
        raise DataError(f"{name!r} is not static: it changes within {series!r}")
    return [labels[code] for code in codes[example_rows]], panel.rows[example_rows]


def _encode_ordinal(name: str, labels: list[str], order: list[str]) -> np.ndarray:
    rank = {names.normalize_name(level): index for index, level in enumerate(order)}
    for label in labels:
        if names.normalize_name(label) not in rank:
            raise DataError(f"the order of {name!r} ({names.format_names(order)}) lacks {label!r}")
    return np.array([rank[names.normalize_name(label)] for label in labels], float)


def _encode_numeric(panel: Panel, column: int, rows: np.ndarray) -> np.ndarray:
    values, _ = panel.table.read_numbers(column, rows)
    if np.isnan(values).any():
        raise DataError(
            f"{panel.table.describe_cell(column, rows[np.isnan(values)][0])} is not a number"
        )
    return values
