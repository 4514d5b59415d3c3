"""forecasts.csv: every scored forecast, written in chunks, and read back for import."""

import csv
import io
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import batched
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from commodax.benchmark.report.spreadsheet import escape_formula, unescape_formula
from commodax.benchmark.report.text import to_printable
from commodax.benchmark.scoring import ScoredBoard
from commodax.benchmark.store import INTERVAL_COLUMNS, Record, Store
from commodax.optimizers.errors import DataError

VALUE_COLUMNS = ["forecast", *INTERVAL_COLUMNS]
COLUMNS = (
    *("dataset", "protocol", "split", "horizon", "model", "seed"),
    *("series", "origin", "step", "date", "actual", *VALUE_COLUMNS),
    *("synthetic", "board", "release_date"),
)
TEXT_COLUMNS = ("dataset", "split", "model", "series", "unique_id", "board")
THREAD_COUNT = 2
CHUNK_LINES = 12_000  # formatted in one task


def write_forecasts(store: Store, boards: Sequence[ScoredBoard], path: Path) -> None:
    """Stream the file, so that memory use does not depend on the number of runs."""
    with path.open("wb") as file:
        file.write(f"{','.join(COLUMNS)}\n".encode())
        file.writelines(_generate_chunks(store, boards))


def read_forecasts(path: Path) -> pd.DataFrame:
    """A CSV or Parquet file of forecasts, in our layout or Nixtla's."""
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            return pd.read_parquet(path)
        # Names are never numbers or missing values, even if they are 007 or NA.
        types = dict.fromkeys(TEXT_COLUMNS, pa.dictionary(pa.int32(), pa.string()))
        frame = arrow_csv.read_csv(
            path,
            parse_options=arrow_csv.ParseOptions(newlines_in_values=True),
            convert_options=arrow_csv.ConvertOptions(column_types=types),
        ).to_pandas(date_as_object=False)
    except ValueError as error:
        raise DataError(to_printable(f"{path} must be UTF-8 CSV or Parquet: {error}")) from None
    names = frame.columns.intersection(TEXT_COLUMNS)
    return frame.assign(**{name: frame[name].map(unescape_formula) for name in names})


def _generate_chunks(store: Store, boards: Sequence[ScoredBoard]) -> Iterator[pa.Buffer]:
    """The lines in order, formatted by Arrow on worker threads a few chunks ahead."""
    with ThreadPoolExecutor(THREAD_COUNT) as executor:
        pending: deque[Future[pa.Buffer]] = deque()
        for board in boards:
            if not (runs := [(row.label, run) for row in board.rows for run in row.runs]):
                continue
            # A board's runs share their targets, which are therefore formatted once.
            targets = _format_targets(store.read_forecasts(runs[0][1]))
            for chunk in batched(runs, max(CHUNK_LINES // len(targets), 1)):
                pending.append(executor.submit(_format_runs, store, board, chunk, targets))
                if len(pending) > THREAD_COUNT:
                    yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _format_runs(
    store: Store, scored: ScoredBoard, runs: Sequence[tuple[str, Record]], targets: pa.Array
) -> pa.Buffer:
    """Each number is the shortest text that parses back exactly, and NaN is an empty cell."""
    board = scored.board
    board_cells = board.dataset, board.protocol, board.split, board.horizon
    prefixes = pa.array(_format_cells(*board_cells, label, run.seed) for label, run in runs)
    suffixes = pa.array(
        _format_cells(board.synthetic, scored.id, run.release_date or "") + "\n" for _, run in runs
    )
    table = pa.concat_tables(store.read_forecasts(run, VALUE_COLUMNS) for _, run in runs)
    numbers = (pa.array(c.to_numpy(), from_pandas=True).cast(pa.string()) for c in table.columns)
    run_index = np.arange(len(runs)).repeat(len(targets))
    lines = pc.binary_join_element_wise(
        prefixes.take(run_index),
        pa.concat_arrays([targets] * len(runs)),
        *numbers,
        suffixes.take(run_index),
        ",",
        null_handling="replace",
    )
    _, offsets, data = lines.buffers()  # A string array stores its values back to back.
    return data[: np.frombuffer(offsets, np.int32)[len(lines)]]


def _format_targets(table: pa.Table) -> pa.Array:
    names = table["series"].combine_chunks().dictionary_encode()
    series = pa.array(map(_format_cells, names.dictionary.to_pylist())).take(names.indices)
    origin, date = (table[name].cast(pa.date32()).cast(pa.string()) for name in ("origin", "date"))
    step, actual = (table[name].cast(pa.string()) for name in ("step", "actual"))
    return pc.binary_join_element_wise(series, origin, step, date, actual, ",").combine_chunks()


def _format_cells(*values: object) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(escape_formula(str(value)) for value in values)
    return line.getvalue().removesuffix("\r\n")
