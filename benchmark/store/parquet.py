"""Parquet files that are written atomically, with a checksum that detects corruption.

The `checksum` in a file's metadata is the CRC-32 of the whole file with that value zeroed.
"""

import json
import os
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from commodax.benchmark.store.record import FORMAT
from commodax.optimizers.errors import StoreError
from commodax.optimizers.runtime.files import write_atomically

CHECKSUM_PREFIX = b"\tcrc32\t"  # JSON escapes tabs, so no other metadata can hold this.
ZERO_CHECKSUM = b"00000000"
MIN_PLACEHOLDER_BYTES = 16  # so that a random one occurs only once in a file
# Forecasts are nearly all distinct, so a dictionary would only cost time.
WRITER_OPTIONS = {
    "store_schema": False,
    "write_statistics": False,
    "use_dictionary": ["series", "origin", "step", "date", "actual"],
}


class CorruptFileError(StoreError):
    """A store file does not match its checksum."""


def write_table(path: Path, table: pa.Table, **metadata: Any) -> None:
    """Write a Parquet file, with each value of `metadata` as JSON."""
    encoded = {name: json.dumps(value).encode() for name, value in metadata.items()}
    write_atomically(path, _insert_checksum(_encode_table(table, encoded)))


class TableTemplate:
    """Writes files that differ only in their metadata and in the values of some float64 columns.

    Encoding a small table takes several times as long as writing it. So it is encoded once, with
    random placeholders, uncompressed and in one page each, and these are overwritten for each file.
    """

    def __init__(
        self, table: pa.Table, variable_columns: Sequence[str], metadata_sizes: Mapping[str, int]
    ) -> None:
        sizes = dict.fromkeys(variable_columns, 8 * len(table))
        sizes |= {name: max(size, MIN_PLACEHOLDER_BYTES) for name, size in metadata_sizes.items()}
        placeholders = {name: os.urandom(size) for name, size in sizes.items()}
        for name in variable_columns:
            values = pa.array(np.frombuffer(placeholders[name], "<f8"))
            table = table.set_column(table.schema.get_field_index(name), name, values)
        self._content = _encode_table(
            table,
            {name: placeholders[name] for name in metadata_sizes},
            compression={n: "none" if n in sizes else "snappy" for n in table.column_names},
            max_rows_per_page=len(table),
            data_page_size=2**30,
        )
        starts = {name: self._content.index(value[:64]) for name, value in placeholders.items()}
        self._slices = {name: slice(start, start + sizes[name]) for name, start in starts.items()}
        assert all(self._content[self._slices[name]] == placeholders[name] for name in sizes)

    def write_file(
        self, path: Path, columns: Mapping[str, np.ndarray], metadata: Mapping[str, bytes]
    ) -> None:
        """`metadata` holds JSON of at most the template's sizes, which is padded with spaces."""
        content = bytearray(self._content)
        with memoryview(content) as view:  # Unlike a bytearray, it refuses a wrong length.
            for name, values in columns.items():
                view[self._slices[name]] = values.astype("<f8", copy=False).tobytes()
            for name, text in metadata.items():
                span = self._slices[name]
                view[span] = text.ljust(span.stop - span.start)
        write_atomically(path, _insert_checksum(content))


def read_metadata(path: Path, *names: str) -> list[Any]:
    """The named metadata values of a file made by `write_table`, without decoding its rows."""
    metadata = pq.read_metadata(_open_verified(path)).metadata
    check_format_version(path, int(metadata[b"format"]))
    return [json.loads(metadata[name.encode()]) for name in names]


def read_table(path: Path, columns: list[str] | None = None) -> pa.Table:
    """The rows of a file made by `write_table`."""
    return (
        pq.ParquetFile(_open_verified(path))
        .read(columns, use_threads=False)
        .replace_schema_metadata()
    )


def is_corrupt(path: Path) -> bool:
    """Whether the file's content does not match its checksum."""
    try:
        _open_verified(path)
    except CorruptFileError:
        return True
    return False


def check_format_version(path: Path, version: int) -> None:
    if version > FORMAT:
        raise StoreError(
            f"{path} is in store format {version}, and this commodax reads up to format {FORMAT}: "
            "upgrade commodax, or use another store"
        )


def _encode_table(table: pa.Table, metadata: dict[str, bytes], **options: Any) -> bytes:
    metadata |= {"format": str(FORMAT).encode(), "checksum": CHECKSUM_PREFIX + ZERO_CHECKSUM}
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(sink, table.schema, **WRITER_OPTIONS, **options) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata(metadata)
    return sink.getvalue().to_pybytes()


def _open_verified(path: Path) -> pa.BufferReader:
    content = path.read_bytes()
    if _insert_checksum(content) != content:
        raise CorruptFileError(f"{path} is damaged")
    return pa.BufferReader(content)


def _insert_checksum(content: bytes | bytearray) -> bytes:
    before, _, rest = content.rpartition(CHECKSUM_PREFIX)
    after = rest[len(ZERO_CHECKSUM) :]
    checksum = zlib.crc32(after, zlib.crc32(CHECKSUM_PREFIX + ZERO_CHECKSUM, zlib.crc32(before)))
    return b"".join([before, CHECKSUM_PREFIX, b"%08x" % checksum, after])
