"""The encoding of a run's file, alone or in a batch of seeds."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from commodax.benchmark.store.columns import FORECAST_SCHEMA, QUANTILE_COLUMNS
from commodax.benchmark.store.parquet import TableTemplate, write_table
from commodax.benchmark.store.record import Record
from commodax.benchmark.store.redaction import redact_text, redact_values

NO_ROWS = FORECAST_SCHEMA.empty_table()
MIN_TEMPLATE_RUNS = 4  # fewer are faster to encode one by one

type Columns = Mapping[str, Any] | pd.DataFrame


class RunBatch(NamedTuple):
    """The contents of several seeds' files. Those of a failed seed are ignored."""

    targets: dict[str, pa.Array]  # the columns that all seeds share
    forecasts: dict[str, np.ndarray]  # the other columns, each (seeds, targets)
    curves: list[dict[str, list[float]]]
    fitted: list[dict[str, list[Any]]]

    def get_forecasts(self, index: int) -> dict[str, np.ndarray]:
        return {name: values[index] for name, values in self.forecasts.items()}


def write_run(
    path: Path,
    record: Record,
    forecasts: Columns | None = None,
    curves: Mapping[str, list[float]] | None = None,
    fitted: Mapping[str, list[Any]] | None = None,
) -> None:
    """`forecasts` has the columns of `FORECAST_SCHEMA`, of which the quantiles are optional."""
    rows = NO_ROWS if forecasts is None else _build_table(forecasts)
    write_table(path, rows, record=_to_header(record, {}), curves=curves or {}, fitted=fitted)


class BatchWriter:
    """Writes the files of `batch`, whose seeds have these `records`."""

    def __init__(self, records: Sequence[Record], batch: RunBatch) -> None:
        self._records, self._batch = records, batch
        self._template: TableTemplate | None = None
        if len(records) < MIN_TEMPLATE_RUNS:
            return
        memo: dict[int, Any] = {}
        headers = [_to_header(record, memo) for record in records]
        metadata = {"record": headers, "curves": batch.curves, "fitted": batch.fitted}
        self._texts = {
            name: [json.dumps(value).encode() for value in values]
            for name, values in metadata.items()
        }
        self._template = TableTemplate(
            _build_table(batch.targets | batch.get_forecasts(0)),
            list(batch.forecasts),
            {name: max(map(len, texts)) for name, texts in self._texts.items()},
        )

    def write_run(self, path: Path, index: int) -> None:
        record, batch = self._records[index], self._batch
        forecasts = batch.get_forecasts(index)
        if record.error:
            write_run(path, record)
        elif self._template:
            metadata = {name: texts[index] for name, texts in self._texts.items()}
            self._template.write_file(path, forecasts, metadata)
        else:
            columns = batch.targets | forecasts
            write_run(path, record, columns, batch.curves[index], batch.fitted[index])


def _build_table(forecasts: Columns) -> pa.Table:
    absent = QUANTILE_COLUMNS.keys() - set(forecasts)
    schema = pa.schema([field for field in FORECAST_SCHEMA if field.name not in absent])
    return pa.table([forecasts[name] for name in schema.names], schema=schema)


def _to_header(record: Record, memo: dict[int, Any]) -> dict[str, Any]:
    """The record as it is stored. See `redact_values` for `memo`."""
    header = record.to_dict() | {
        "settings": redact_values(record.settings, memo),
        "config": redact_values(record.config, memo),
        "error": record.error and redact_text(record.error),
    }
    if record.source_names:
        header["source_names"] = [redact_values(name) for name in record.source_names]
    return header
