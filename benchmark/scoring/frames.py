"""Normalize imported forecasts, from Nixtla's cross-validation frame or from forecasts.csv."""

import logging
import re
from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd

from commodax.benchmark.store import INTERVAL_COLUMNS, QUANTILE_COLUMNS
from commodax.optimizers.errors import DataError

NIXTLA_COLUMNS = {"unique_id": "series", "cutoff": "origin", "ds": "date", "y": "actual"}
LONG_COLUMNS = ("model", "series", "origin", "date", "actual", "forecast")
BOARD_COLUMNS = ("dataset", "protocol", "split", "horizon", "board")
INDEX_COLUMN = re.compile(r"index|Unnamed: \d+|")
NIXTLA_QUANTILE = re.compile(r"(.*)(-lo-|-hi-|-q-|_ql)(\d+(?:\.\d+)?)", re.DOTALL)
LONG_QUANTILE = re.compile(r"p(\d+(?:\.\d+)?)")
STORED_PERCENTILES = {name: round(100 * level) for name, level in QUANTILE_COLUMNS.items()}

log = logging.getLogger(__name__)


def to_long_forecasts(frame: pd.DataFrame) -> pd.DataFrame:
    """`LONG_COLUMNS`, `seed` and the deciles, typed, with any of `BOARD_COLUMNS` in `frame`.

    A decile that `frame` lacks is NaN. `release_date` is ISO text, or "".
    """
    if set(frame.index.names) & {*NIXTLA_COLUMNS, *LONG_COLUMNS}:
        frame = frame.reset_index()
    frame = frame.rename(columns=str)
    if frame.columns.has_duplicates:
        raise DataError("two columns have the same name: give each model its own")
    if set(LONG_COLUMNS) <= set(frame):
        matches = filter(None, map(LONG_QUANTILE.fullmatch, frame))
        deciles = _select_deciles(frame, {float(match[1]): match[0] for match in matches})
        long = frame.filter([*BOARD_COLUMNS, *LONG_COLUMNS, "seed", "release_date"])
        long = long.assign(**deciles)
    elif set(NIXTLA_COLUMNS) <= set(frame):
        long = _melt_nixtla_frame(frame)
    else:
        raise DataError(
            f"the forecasts need the columns {', '.join(NIXTLA_COLUMNS)} and one for each model, "
            f"as Nixtla's cross_validation gives, or {', '.join(LONG_COLUMNS)}; "
            f"found {', '.join(frame)}"
        )
    if long.empty:
        raise DataError("there are no forecasts to import: the table has no rows")
    long = long.assign(seed=long.get("seed", 0), release_date=long.get("release_date", ""))
    return _convert_types(long.reset_index(drop=True))


def _melt_nixtla_frame(frame: pd.DataFrame) -> pd.DataFrame:
    columns = [n for n in frame if n not in NIXTLA_COLUMNS and not INDEX_COLUMN.fullmatch(n)]
    models = [name for name in columns if not NIXTLA_QUANTILE.fullmatch(name)]
    if not models:
        raise DataError(f"there is no column of forecasts beside {', '.join(NIXTLA_COLUMNS)}")
    quantile_columns = _group_quantile_columns(columns, models)
    targets = frame[list(NIXTLA_COLUMNS)].rename(columns=NIXTLA_COLUMNS)
    return pd.concat(
        targets.assign(
            model=model,
            forecast=_parse_numbers(frame[model]),
            **_select_deciles(frame, quantile_columns[model]),
        )
        for model in models
    )


def _group_quantile_columns(columns: list[str], models: list[str]) -> dict[str, dict[float, str]]:
    """For each of `models`, the names of its quantile columns by percentile."""
    groups: dict[str, dict[float, str]] = defaultdict(dict)
    for match in filter(None, map(NIXTLA_QUANTILE.fullmatch, columns)):
        prefix, kind, number = match[1], match[2], float(match[3])
        # NeuralForecast names a quantile model's point forecast MODEL-median.
        model = prefix if prefix in models else f"{prefix}-median"
        if model not in models:
            raise DataError(f"the column {match[0]} has no column of point forecasts {prefix}")
        percentiles = {"-lo-": 50 - number / 2, "-hi-": 50 + number / 2, "_ql": 100 * number}
        groups[model][round(percentiles.get(kind, number), 6)] = match[0]
    for model, group in groups.items():
        group.setdefault(50, model)  # Intervals have no median, so the point forecast is used.
    return groups


def _select_deciles(
    frame: pd.DataFrame, columns: Mapping[float, str]
) -> dict[str, pd.Series | float]:
    """`p10` to `p90` from `columns`, which names quantile columns by percentile.

    Other quantiles cannot be converted to deciles without assuming a distribution.
    """
    columns = {level: name for level, name in columns.items() if frame[name].notna().any()}
    bounds = [name for level, name in columns.items() if level != 50]
    if bounds and not all(STORED_PERCENTILES[name] in columns for name in INTERVAL_COLUMNS):
        raise DataError(
            "the board scores the 80% interval, from P10 to P90, and the columns "
            f"{', '.join(bounds)} do not give it. Add it (level=[80] in Nixtla), or "
            "remove those columns to import only the point forecasts"
        )
    deciles = {
        name: frame[columns.pop(level)] if level in columns else np.nan
        for name, level in STORED_PERCENTILES.items()
    }
    if columns:
        log.warning("Only deciles are imported, not %r", list(columns.values()))
    return deciles


def _convert_types(long: pd.DataFrame) -> pd.DataFrame:
    text_columns = long.columns.intersection([*BOARD_COLUMNS, "model", "series"])
    for name in (*text_columns, "seed", "origin", "date"):
        if long[name].isna().any():
            raise DataError(f"the {name} of the forecasts is blank on some rows")
    numbers = {
        n: _parse_numbers(long[n]) for n in ("actual", "forecast", "seed", *QUANTILE_COLUMNS)
    }
    if (numbers["seed"] % 1 != 0).any() or (numbers["seed"] < 0).any():
        raise DataError("each seed must be a whole number, 0 or more")
    release_dates = long["release_date"].astype(object).replace("", None).dropna()
    long = long.assign(
        **numbers,
        origin=_parse_dates(long["origin"]),
        date=_parse_dates(long["date"]),
        release_date=_parse_dates(release_dates).dt.strftime("%Y-%m-%d"),
    )
    types = dict.fromkeys([*text_columns, "release_date"], str) | {"seed": int}
    return long.astype(types).fillna({"release_date": ""})


def _parse_numbers(column: pd.Series) -> pd.Series:
    try:
        return column.astype(float)
    except (ValueError, TypeError) as error:
        raise DataError(f"the column {column.name} must hold only numbers: {error}") from None


def _parse_dates(column: pd.Series) -> pd.Series:
    if column.dtype.kind != "M":
        days = column.astype(str).str.extract(r"^(\d{4}-\d\d-\d\d)", expand=False)
        parsed = pd.to_datetime(days, format="%Y-%m-%d", errors="coerce")
        if parsed.isna().any():
            raise DataError(
                f"each {column.name} must be written as 2020-01-31, "
                f"not {column[parsed.isna()].iloc[0]}"
            )
        column = parsed
    return column.dt.tz_localize(None)
