"""Add forecasts made elsewhere to the board whose targets they forecast."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from commodax.benchmark.data.calendar import get_period_indices
from commodax.benchmark.data.dataset import Frequency
from commodax.benchmark.scoring.benchmarks import NO_CHANGE
from commodax.benchmark.scoring.boards import read_stored_records
from commodax.benchmark.scoring.frames import BOARD_COLUMNS, to_long_forecasts
from commodax.benchmark.scoring.labels import IMPORTED, format_board_title, get_board_id
from commodax.benchmark.scoring.rows import is_no_change
from commodax.benchmark.store import QUANTILE_COLUMNS, Board, Record, Store
from commodax.optimizers.errors import DataError, StoreError

VALUE_COLUMNS = ["forecast", *QUANTILE_COLUMNS]

ValuesBySeed = dict[int, np.ndarray]  # each (the board's table rows, VALUE_COLUMNS)


def import_forecasts(store: Store | str | Path, forecasts: pd.DataFrame) -> list[Record]:
    """Add Nixtla's cross-validation frame, or a forecasts.csv, to the store as unaudited rows.

    Each model must forecast every target of a board, from the same origins and with the same
    actual prices. Otherwise this raises ValueError and adds nothing. Importing a model again
    replaces its row.
    """
    store = store if isinstance(store, Store) else Store(store)
    if "conditional" in forecasts and forecasts["conditional"].eq(True).any():
        raise DataError(
            "rows with conditional=True used future values of their drivers: import only the others"
        )
    long = to_long_forecasts(forecasts)
    long = long[long["model"] != NO_CHANGE]
    if long.empty:
        raise DataError("there is nothing to import but no_change, which every board has")
    baselines = {
        r.board: r for r in read_stored_records(store) if is_no_change(r) and r.error is None
    }
    layouts = [_BoardLayout(b, store.read_forecasts(r).to_pandas()) for b, r in baselines.items()]
    runs: dict[tuple[Board, str], list[tuple[Record, pd.DataFrame]]] = {}
    group_columns = [*long.columns.intersection(BOARD_COLUMNS), "model"]
    for values, rows in long.groupby(group_columns, sort=False):
        fields = dict(zip(group_columns, values, strict=True))
        model, release_date = fields["model"], rows["release_date"].max() or None
        for layout, values_by_seed in _match_boards(layouts, fields, rows):
            if (key := (layout.board, model)) in runs:
                raise DataError(f"{model} is given twice for {format_board_title(layout.board)}")
            runs[key] = list(_build_runs(layout, model, release_date, values_by_seed))
    return [store.add_run(*run) for row_runs in runs.values() for run in row_runs]


class _MismatchError(Exception):
    """The forecasts do not fit a board. A higher `similarity` means a closer match."""

    def __init__(self, reason: str, similarity: float) -> None:
        super().__init__(reason)
        self.similarity = similarity


@dataclass(frozen=True, eq=False)
class _BoardLayout:
    """A board, and the table rows of its no-change run."""

    board: Board
    rows: pd.DataFrame

    def align(self, given: pd.DataFrame) -> np.ndarray:
        """`VALUE_COLUMNS` of `given` for each of `rows`. Steps before the last may be absent."""
        if given["series"].nunique() == self.rows["series"].nunique() == 1:
            given = given.assign(series=self.rows["series"].iloc[0])
        index = self._build_index(given)
        if index.has_duplicates:
            target = _describe_target(given[index.duplicated()].iloc[0])
            raise _MismatchError(f"it has two {self.board.frequency} forecasts of {target}", 0)
        aligned = given[["actual", *VALUE_COLUMNS]].set_axis(index)
        aligned = aligned.reindex(self._build_index(self.rows))
        self._check_targets(aligned["actual"].to_numpy(), aligned["forecast"].to_numpy())
        return aligned[VALUE_COLUMNS].to_numpy()

    def _check_targets(self, actual: np.ndarray, forecast: np.ndarray) -> None:
        is_scored = (self.rows["step"] == self.board.horizon).to_numpy()
        is_given, expected = np.isfinite(forecast), self.rows["actual"].to_numpy()
        differs = is_given & ~np.isclose(actual, expected, rtol=1e-5, atol=0)
        similarity = np.mean(is_given[is_scored]) + np.mean((is_given & ~differs)[is_scored])
        if differs.any():
            index = differs.argmax()
            raise _MismatchError(
                f"it gives {actual[index]:g} as the actual price of "
                f"{_describe_target(self.rows.iloc[index])}, where the board has "
                f"{expected[index]:g}",
                similarity,
            )
        if (is_absent := is_scored & ~is_given).any():
            raise _MismatchError(
                f"it lacks {is_absent.sum()} of the {is_scored.sum()} targets, first "
                f"{_describe_target(self.rows.iloc[is_absent.argmax()])}. With Nixtla, "
                f"cross-validate with h={self.board.horizon}, step_size=1, "
                f"n_windows={self.rows['origin'].nunique()}",
                similarity,
            )

    def _build_index(self, rows: pd.DataFrame) -> pd.MultiIndex:
        """Dates become periods, so that a month matches any of its days."""
        frequency = cast(Frequency, self.board.frequency)
        periods = [
            get_period_indices(rows[name].to_numpy("datetime64[D]"), frequency)
            for name in ("origin", "date")
        ]
        return pd.MultiIndex.from_arrays([rows["series"], *periods])


def _match_boards(
    layouts: list[_BoardLayout], fields: dict[str, str], rows: pd.DataFrame
) -> list[tuple[_BoardLayout, ValuesBySeed]]:
    """The largest boards that `rows` cover, and each seed's values on them."""
    matches, mismatches = [], []
    for layout in _list_candidates(layouts, fields):
        try:
            matches.append((layout, {s: layout.align(r) for s, r in rows.groupby("seed")}))
        except _MismatchError as error:
            mismatches.append((error.similarity, f"{format_board_title(layout.board)}: {error}"))
    if not matches:
        _, reason = max(mismatches, key=lambda mismatch: mismatch[0])
        raise DataError(f"{fields['model']} fits no board. The nearest is {reason}")
    max_row_count = max(len(layout.rows) for layout, _ in matches)
    return [match for match in matches if len(match[0].rows) == max_row_count]


def _list_candidates(layouts: list[_BoardLayout], fields: dict[str, str]) -> list[_BoardLayout]:
    """Forecasts keep the board, protocol and horizon in `fields`. The default is causal."""
    if candidates := [each for each in layouts if get_board_id(each.board) == fields.get("board")]:
        return candidates
    protocol, horizon = fields.get("protocol", "causal"), fields.get("horizon")
    layouts = [each for each in layouts if each.board.protocol == protocol]
    if candidates := [each for each in layouts if horizon in (None, str(each.board.horizon))]:
        return candidates
    raise StoreError(
        f"the store has no {protocol} board{f' of horizon {horizon}' if horizon else ''} for "
        f"{fields['model']}: make one with `commodax run model=no_change` on the same data"
    )


def _build_runs(
    layout: _BoardLayout, model: str, release_date: str | None, values_by_seed: ValuesBySeed
) -> Iterator[tuple[Record, pd.DataFrame]]:
    identity = get_board_id(layout.board), model, list(values_by_seed), release_date
    digest = hashlib.sha256(repr(identity).encode())
    for values in values_by_seed.values():
        digest.update(values.tobytes())
    key = digest.hexdigest()[:20]
    for seed, values in values_by_seed.items():
        columns = dict(zip(VALUE_COLUMNS, values.T, strict=True))
        record = Record(
            key=key,
            seed=int(seed),
            board=layout.board,
            model=IMPORTED + model,
            settings={},
            source=key,
            imported=True,
            release_date=release_date,
            has_own_quantiles=bool(np.isfinite(columns["p10"]).any()),
        )
        yield record, layout.rows.assign(**columns)


def _describe_target(row: pd.Series) -> str:
    return f"{row['series']} on {row['date']:%Y-%m-%d} from {row['origin']:%Y-%m-%d}"
