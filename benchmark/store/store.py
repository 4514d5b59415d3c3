"""The store: a directory of Parquet files, each named by a hash of what determines its content."""

import logging
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from commodax.benchmark.store.columns import QUANTILE_COLUMNS
from commodax.benchmark.store.identity import select_current_keys
from commodax.benchmark.store.parquet import (
    CorruptFileError,
    check_format_version,
    is_corrupt,
    read_metadata,
    read_table,
    write_table,
)
from commodax.benchmark.store.record import FORMAT, Audit, Board, Record
from commodax.benchmark.store.redaction import redact_text
from commodax.benchmark.store.run_files import NO_ROWS, BatchWriter, Columns, RunBatch, write_run
from commodax.optimizers.runtime.files import write_atomically

LOST_LEAK_DETAIL = "an audit found a leak, and the details were lost when its file was damaged"

log = logging.getLogger(__name__)


class Store:
    """Many processes may write at once, and two stores merge by copying one over the other."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()

    def open(self) -> None:
        """Prepare for writing. Raises if that is impossible, or if the store's format is newer."""
        self._check_format()
        for path in islice(self._list_files("runs"), 1):
            with suppress(CorruptFileError):
                read_metadata(path)
        if not (self.path / f"format-{FORMAT}").exists():
            write_atomically(self.path / f"format-{FORMAT}", b"A commodax store.\n")

    def add_run(
        self,
        record: Record,
        forecasts: Columns | None = None,
        curves: Mapping[str, list[float]] | None = None,
        fitted: Mapping[str, list[Any]] | None = None,
    ) -> Record:
        """Store a run. A failed one has no `forecasts`."""
        record = replace(record, created=_get_timestamp())
        write_run(self._get_run_path(record), record, forecasts, curves, fitted)
        self._remove_failure(record)
        return record

    def add_runs(self, records: Sequence[Record], batch: RunBatch) -> Iterator[Record]:
        """Store the seeds of one job, and yield each record when its file is in place."""
        created = _get_timestamp()
        records = [replace(record, created=created) for record in records]
        writer = BatchWriter(records, batch)
        for index, record in enumerate(records):
            writer.write_run(self._get_run_path(record), index)
            self._remove_failure(record)
            yield record

    def find_run(self, key: str, seed: int) -> Record | None:
        """The run, if it is stored and intact."""
        path = self.path / "runs" / f"{key}-{seed}.parquet"
        try:
            return Record.from_dict(*read_metadata(path, "record"))
        except FileNotFoundError:
            return None
        except CorruptFileError as error:
            log.warning("%s, and will be computed again", error)
            return None

    def has_runs(self, key: str) -> bool:
        """Whether a run of any seed is stored under `key`."""
        return any((self.path / "runs").glob(f"{key}-*.parquet"))

    def find_failure(self, key: str, seed: int) -> Record | None:
        """The last failure of this run, if there was one."""
        with suppress(FileNotFoundError, CorruptFileError):
            return Record.from_dict(
                *read_metadata(self.path / "failures" / f"{key}-{seed}.parquet", "record")
            )
        return None

    def read_records(
        self, boards: Container[Board] | None = None, known: Iterable[Record] = ()
    ) -> list[Record]:
        """Every run that is not superseded, and each failure that no later run has replaced.

        `known` are records that the caller has just read or written. Their files are not read.
        """
        records = self.read_all_records(boards, known)
        current_keys = self.select_current_keys(records)
        return [record for record in records if record.key in current_keys]

    def read_all_records(
        self, boards: Container[Board] | None = None, known: Iterable[Record] = ()
    ) -> list[Record]:
        """The same with the superseded runs, ordered by key and seed."""
        self._check_format()
        known_by_path = {self._get_run_path(record): record for record in known}
        runs = {
            (record.key, record.seed): record
            for directory in ("failures", "runs")
            for record in self._iterate_records(directory, boards, known_by_path)
        }
        return [runs[run_id] for run_id in sorted(runs)]

    def select_current_keys(self, records: Iterable[Record]) -> set[str]:
        """The keys among `records` that no other one supersedes."""
        requests = self._iterate_metadata("requests", "request")
        return select_current_keys(records, {entry["key"]: entry["time"] for entry in requests})

    def list_run_files(self, record: Record) -> list[Path]:
        """The existing files of one run: its result, its last failure, or both."""
        name = f"{record.key}-{record.seed}.parquet"
        paths = (self.path / directory / name for directory in ("runs", "failures"))
        return [path for path in paths if path.exists()]

    def list_key_files(self, key: str) -> list[Path]:
        """The existing files that serve all runs of `key`, except an audit that found a leak.

        That one must still apply if the runs are computed again.
        """
        paths = [self._get_audit_path(key, leaks=False), self.path / "requests" / f"{key}.parquet"]
        paths += sorted(self.path.glob(f"checkpoints/{key}-*/**/*"))
        return [path for path in paths if path.is_file()]

    def get_prices_path(self, data: str) -> Path:
        return self.path / "data" / f"{data}.parquet"

    def read_forecasts(self, record: Record, columns: list[str] | None = None) -> pa.Table:
        """A run's test forecasts, ordered by origin, series and step.

        Of `columns`, a quantile that the run lacks is NaN. May raise `CorruptFileError`.
        """
        table = read_table(self._get_run_path(record), columns)
        for name in QUANTILE_COLUMNS.keys() & set(columns or ()) - set(table.column_names):
            table = table.append_column(name, pa.array(np.full(len(table), np.nan)))
        return table.select(columns) if columns else table

    def read_curves(self, record: Record) -> dict[str, list[float]]:
        """The first fit's curves: `train` and `validation` by epoch, or `best` by `evaluations`."""
        return read_metadata(self._get_run_path(record), "curves")[0]

    def read_fitted(self, record: Record) -> dict[str, np.ndarray]:
        """In-sample forecasts at the last step, late in the training span. May be empty."""
        (fitted,) = read_metadata(self._get_run_path(record), "fitted")
        types = {"series": "str", "date": "datetime64[ms]", "forecast": "float"}
        return {name: np.array((fitted or {}).get(name, []), kind) for name, kind in types.items()}

    def add_prices(self, data: str, prices: pd.DataFrame) -> None:
        """Store a dataset's target, as `date, series, value`, unless an intact copy exists."""
        path = self.get_prices_path(data)
        if not path.exists() or is_corrupt(path):
            write_table(path, pa.Table.from_pandas(prices, preserve_index=False))

    def read_prices(self, data: str) -> pd.DataFrame:
        """The whole target of the dataset with this hash, as `date, series, value`."""
        return read_table(self.get_prices_path(data)).to_pandas()

    def add_audit(self, audit: Audit) -> None:
        """Store an audit. A leak has its own file name, so that no later pass replaces it."""
        for path in self.list_damaged_audits(audit.key):
            if path == self._get_audit_path(audit.key, leaks=True):
                self._write_audit(Audit(audit.key, True, LOST_LEAK_DETAIL))
            else:
                path.unlink(missing_ok=True)
        self._write_audit(audit)

    def read_audits(self) -> dict[str, Audit]:
        """Audits by the key of the row that they checked. A damaged leak is still a leak."""
        leak_keys = [
            path.name.partition("-")[0] for path in self.path.glob("audits/*-leak.parquet")
        ]
        stored = [Audit.from_dict(entry) for entry in self._iterate_metadata("audits", "audit")]
        audits = [Audit(key, True, LOST_LEAK_DETAIL) for key in leak_keys] + stored
        return {audit.key: audit for audit in sorted(audits, key=lambda audit: audit.leaks)}

    def list_damaged_audits(self, key: str) -> list[Path]:
        """The files of this row's audits whose checksum is wrong."""
        paths = (self._get_audit_path(key, leaks) for leaks in (False, True))
        return [path for path in paths if path.exists() and is_corrupt(path)]

    def add_request(self, key: str) -> None:
        """Record that a user's code was run now, so that reverting an edit restores its rows."""
        entry = {"key": key, "time": _get_timestamp()}
        write_table(self.path / "requests" / f"{key}.parquet", NO_ROWS, request=entry)

    def _check_format(self) -> None:
        """A store has a marker for each format ever written to it, so that a merge loses none."""
        for marker in self.path.glob("format-*"):
            if (version := marker.name.removeprefix("format-")).isdigit():
                check_format_version(self.path, int(version))

    def _remove_failure(self, record: Record) -> None:
        if record.error is None:
            (self.path / f"failures/{record.key}-{record.seed}.parquet").unlink(missing_ok=True)

    def _write_audit(self, audit: Audit) -> None:
        header = replace(audit, detail=redact_text(audit.detail)).to_dict()
        write_table(self._get_audit_path(audit.key, audit.leaks), NO_ROWS, audit=header)

    def _get_audit_path(self, key: str, leaks: bool) -> Path:
        return self.path / "audits" / f"{key}-{'leak' if leaks else 'pass'}.parquet"

    def _get_run_path(self, record: Record) -> Path:
        directory = "runs" if record.error is None else "failures"
        return self.path / f"{directory}/{record.key}-{record.seed}.parquet"

    def _iterate_records(
        self, directory: str, boards: Container[Board] | None, known: Mapping[Path, Record]
    ) -> Iterator[Record]:
        other_keys = set()  # keys of other boards, whose other seeds need not be read
        for path in self._list_files(directory):
            if path in known:
                yield known[path]
            elif path.stem.rpartition("-")[0] not in other_keys:
                for record in map(Record.from_dict, _read_intact_metadata([path], "record")):
                    if boards is None or record.board in boards:
                        yield record
                    else:
                        other_keys.add(record.key)

    def _iterate_metadata(self, directory: str, name: str) -> Iterator[dict[str, Any]]:
        return _read_intact_metadata(self._list_files(directory), name)

    def _list_files(self, directory: str) -> Iterator[Path]:
        return (self.path / directory).glob("[!.]*.parquet")


def _read_intact_metadata(paths: Iterable[Path], name: str) -> Iterator[dict[str, Any]]:
    for path in paths:
        try:
            yield read_metadata(path, name)[0]
        except CorruptFileError as error:
            log.warning("%s, and is ignored: run its sweep again to recompute it", error)


def _get_timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")
