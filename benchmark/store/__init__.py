"""The only state that commodax keeps."""

from commodax.benchmark.store.columns import INTERVAL_COLUMNS, QUANTILE_COLUMNS
from commodax.benchmark.store.parquet import CorruptFileError
from commodax.benchmark.store.record import Audit, Board, Record
from commodax.benchmark.store.run_files import RunBatch
from commodax.benchmark.store.store import Store

__all__ = [
    "INTERVAL_COLUMNS",
    "QUANTILE_COLUMNS",
    "Audit",
    "Board",
    "CorruptFileError",
    "Record",
    "RunBatch",
    "Store",
]
