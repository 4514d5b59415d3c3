"""Loading a dataset: read the table, align the target to its calendar, and join covariates."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from commodax.benchmark.data import calendar, covariates, static
from commodax.benchmark.data.asof import Covariate
from commodax.benchmark.data.config import to_list, validate_data_config
from commodax.benchmark.data.conversion import find_conversion_columns
from commodax.benchmark.data.curve import find_curve_columns, read_curve
from commodax.benchmark.data.dataset import Dataset
from commodax.benchmark.data.future_rows import find_future_rows
from commodax.benchmark.data.leakage import describe_likely_leaks, find_likely_leaks
from commodax.benchmark.data.panel import Panel, select_panel
from commodax.benchmark.data.reading import names
from commodax.benchmark.data.reading.numbers import parse_number_parts
from commodax.benchmark.data.reading.table import read_table
from commodax.benchmark.data.sources import Source, label_errors, locate_source
from commodax.benchmark.data.target import Target, read_target
from commodax.models.history import History


def load_dataset(config: Mapping[str, Any]) -> Dataset:
    """Read the dataset that a conf/data YAML, or `build_data_config`, describes."""
    config = validate_data_config(config)
    source, lags = locate_source(config), covariates.Lags(config.get("lag"))
    with label_errors(source.label):
        queries = to_list(config.get("target")) or to_list(config.get("curve"))
        table = read_table(source.file, config, queries)
        panel = select_panel(table, config)
        curve_columns = find_curve_columns(table, config)
        target = read_target(panel, config, curve_columns)
        curve, curve_notes = read_curve(panel, target, curve_columns)
        attributes = static.encode_attributes(panel, config.get("static"))
        labels = [
            *static.parse_attribute_kinds(config.get("static")),
            *to_list(config.get("series")),
        ]
        reserved_columns = [
            *target.columns,
            *to_list(target.close),
            *curve_columns,
            *find_conversion_columns(table, config),
            *map(table.find_column, labels),
        ]
        joined, notes = covariates.read_own_covariates(
            panel, reserved_columns, config, target.steps, lags
        )
        future_row_count, future_notes = find_future_rows(panel, target, reserved_columns)
    for entry in config["with"]:
        external, external_notes = covariates.read_external_covariates(
            entry, panel, config.get("series"), target.steps, lags
        )
        joined, notes = joined + external, notes + external_notes
    joined = covariates.deduplicate_covariate_names(
        joined, [table.get_name(n) for n in target.columns]
    )
    lags.check_used([covariate.name for covariate in joined])
    stated_categories = config.get("covariate_categories", {})
    categories = covariates.assign_categories(
        stated_categories, [covariate.name for covariate in joined], table
    )
    history = replace(
        _build_history(target, joined, attributes), covariate_categories=categories, curve=curve
    )
    likely_leaks = find_likely_leaks(history)
    notes = [*describe_likely_leaks(likely_leaks), *future_notes, *curve_notes, *notes]
    return Dataset(
        name=config.get("name") or _get_default_name(source),
        target=", ".join(map(table.get_name, target.columns)),
        frequency=target.steps.frequency,
        series=target.series,
        history=history,
        same_period=_stack_kept_series(target, [covariate.same_period for covariate in joined]),
        static_names=tuple(attributes),
        synthetic=source.synthetic,
        notes=(
            *_describe_undated_rows(panel, target),
            *target.notes,
            *_describe_future_prices(target),
            *notes,
        ),
        provenance=_describe_provenance(
            source, panel, target, joined, len(panel.rows) - future_row_count, curve_columns
        ),
        likely_leaks=likely_leaks,
        exchange=target.exchange,
        future_row_notes=tuple(future_notes),
        conversion_factors=_get_latest_factors(target),
    )


def _get_default_name(source: Source) -> str:
    return source.file.stem if isinstance(source.file, Path) else "dataframe"


def _get_latest_factors(target: Target) -> dict[str, float]:
    latest = pd.DataFrame(target.close_factors.T).ffill().to_numpy()[-1]
    factors = np.broadcast_to(latest, target.is_kept.shape)[target.is_kept]
    return dict(zip(target.series, factors.tolist(), strict=True))


def _stack_kept_series(target: Target, arrays: list[np.ndarray]) -> np.ndarray:
    if not target.is_kept.all():
        arrays = [array if len(array) == 1 else array[target.is_kept] for array in arrays]
    return covariates.stack_covariates(arrays, len(target.steps.dates))


def _build_history(
    target: Target, joined: list[Covariate], attributes: dict[str, np.ndarray]
) -> History:
    steps = target.steps
    columns = [values[target.is_kept] for values in attributes.values()]
    return History(
        dates=steps.dates,
        prices=np.ascontiguousarray(steps.prices),
        closes=np.ascontiguousarray(steps.closes),
        covariates=_stack_kept_series(target, [covariate.known for covariate in joined]),
        static=np.column_stack(columns) if columns else np.empty((len(target.series), 0)),
        season=calendar.SEASONS[steps.frequency],
        covariate_names=tuple(covariate.name for covariate in joined),
    )


def _describe_undated_rows(panel: Panel, target: Target) -> list[str]:
    """A note on rows around the table, such as totals, that have a number but no date."""
    grid, layout = panel.table.grid, panel.table.layout
    outside_rows = grid.get_rows(max(layout.start - 1, 0), layout.start) + grid.get_rows(
        layout.stop, len(grid)
    )
    column = target.columns[0]
    numeric_rows = [
        r
        for r in outside_rows
        if r[column] != panel.table.get_name(column) and parse_number_parts(r[column] or "")
    ]
    texts = [" ".join(filter(None, row)) for row in numeric_rows]
    return [f"Left out, as they have no date: {names.format_names(texts, 3)}."] if texts else []


def _describe_future_prices(target: Target) -> list[str]:
    count = calendar.is_future_period(target.steps.dates, target.steps.frequency).sum()
    return [f"Its last {count:,} date(s) lie in the future, and are taken as prices."] * bool(count)


def _describe_provenance(
    source: Source,
    panel: Panel,
    target: Target,
    joined: list[Covariate],
    used_row_count: int,
    curve_columns: list[int],
) -> tuple[tuple[str, str], ...]:
    table, first = panel.table, target.columns[0]
    facts = [
        ("source", source.label),
        ("format", table.grid.kind),
        (
            "rows",
            f"{len(table):,} from {table.describe_row(0)}, of which {used_row_count:,} are used",
        ),
        ("dates", f"{table.get_name(table.layout.date_column)!r}, {panel.date_description}"),
        ("target", names.format_names(map(table.get_name, target.columns), 12)),
    ]
    if table.grid.separator:
        facts.append(
            ("decimal mark", {".": "point", ",": "comma"}[table.infer_decimal_mark(first)])
        )
    if target.close is not None:
        facts.append(("close", repr(table.get_name(target.close))))
    if curve_columns:
        facts.append(("curve", names.format_names(map(table.get_name, curve_columns), 12)))
    names_by_description: dict[str, list[str]] = {}
    for covariate in joined:
        names_by_description.setdefault(covariate.description, []).append(covariate.name)
    facts += [
        ("covariates", f"{names.format_names(n, 6)}: {description}")
        for description, n in names_by_description.items()
    ]
    return tuple(facts)
