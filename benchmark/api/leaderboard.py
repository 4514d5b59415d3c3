"""`commodax leaderboard`, as a function."""

__lazy_modules__ = ["commodax.benchmark.report.leaderboard.export"]

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from commodax.benchmark.report.leaderboard.export import check_report_directory, write_report
from commodax.benchmark.scoring import score_boards
from commodax.benchmark.scoring.reference import compare_with_reference
from commodax.benchmark.scoring.tables import to_leaderboard_frame
from commodax.benchmark.store import Record, Store


def leaderboard(
    store: Store | str | Path,
    records: Iterable[Record] | None = None,
    *,
    reference: str | None = None,
    out: str | Path | None = None,
) -> pd.DataFrame:
    """Score a store, or only `records` of it, and return the rows of leaderboard.csv.

    `reference` names a model, such as "metl" or "ridge (decomposition=vmd)", to test against every
    other row. `out` is a directory for the whole report, which with `reference` has ablation.tex.
    """
    store = store if isinstance(store, Store) else Store(store)
    output_directory = None if out is None else Path(out).expanduser()
    if output_directory:
        check_report_directory(output_directory, has_reference=reference is not None)
    boards = score_boards(store, records)
    if reference is not None:
        compare_with_reference(boards, reference)
    if output_directory:
        write_report(store, boards, output_directory)
    return to_leaderboard_frame(boards)
