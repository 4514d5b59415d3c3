"""Reads the forecasts that an earlier report issued."""

from pathlib import Path

import numpy as np
import pandas as pd

from commodax.optimizers.errors import DataError

REQUIRED_COLUMNS = ("series", "date", "step", "forecast", "p10", "p90")
# The columns that describe an issued forecast, and their names in revisions.csv.
VINTAGE_COLUMNS = {
    "series": "series",
    "date": "date",
    "period": "period",
    **{
        name: f"previous_{name}"
        for name in ("as_of", "step", "latest_price", "forecast", "p10", "p90")
    },
}
NUMBER_COLUMNS = ("step", "latest_price", "forecast", "p10", "p90", "observed")


def read_previous_report(path: Path) -> pd.DataFrame:
    """The rows of a report's forecast.csv or .xlsx, then the older ones of its revisions.csv.

    `path` is the report's directory or a file in it. `is_latest` marks the report's own rows.
    `as_of` and `latest_price` are missing where the report does not state them.
    """
    if path.is_dir() or path.suffix.lower() == ".html":
        path = (path if path.is_dir() else path.parent) / "forecast.csv"
    if not path.is_file():
        raise DataError(f"--previous needs an earlier report, and {path} does not exist")
    table = _read_table(path)
    if "scenario" in table:
        table = table[table["scenario"] == "base"]
    tables = [_parse_columns(table, path).assign(is_latest=True)]
    revisions_path = path.with_name("revisions.csv")
    if revisions_path.is_file() and "previous_forecast" in (older := _read_table(revisions_path)):
        names = {stored: name for name, stored in VINTAGE_COLUMNS.items() if stored in older}
        older = _parse_columns(older[list(names)].rename(columns=names), revisions_path)
        tables.append(older.assign(is_latest=False))
    return pd.concat(tables, ignore_index=True)


def _read_table(path: Path) -> pd.DataFrame:
    """Every cell as text, so that a series may be named "NA" or "007"."""
    try:
        if path.suffix.lower() == ".xlsx":
            return pd.read_excel(path, "Forecast", engine="calamine", dtype=str, na_filter=False)
        return pd.read_csv(path, dtype=str, na_filter=False)
    except Exception as error:  # pandas, its codecs and calamine each have their own.
        raise DataError(f"--previous: {path} is not a forecast report ({error})") from error


def _parse_columns(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    advice = "If a spreadsheet has rewritten it, give the report's forecast.xlsx"
    if missing := [name for name in REQUIRED_COLUMNS if name not in table]:
        raise DataError(
            f"--previous: {path} is not a forecast report, as it has no column {missing[0]!r}. "
            + advice
        )
    if table.empty:
        raise DataError(f"--previous: {path} holds no forecast")
    parsed = table.reindex(columns=["series", "period"]).astype("str")
    parsed["period"] = parsed["period"].where(parsed["period"] != "")
    for name in ("date", "as_of", *NUMBER_COLUMNS):
        cells = table.get(name, pd.Series("", table.index))
        if name in NUMBER_COLUMNS:
            parsed[name], kind = pd.to_numeric(cells, errors="coerce").astype(float), "a number"
        else:
            parsed[name] = pd.to_datetime(cells, format="ISO8601", errors="coerce").dt.as_unit("s")
            kind = "a date such as 2024-01-31"
        is_invalid = ~np.isfinite(parsed[name].to_numpy())
        is_invalid &= (cells != "").to_numpy() | (name in REQUIRED_COLUMNS)
        if is_invalid.any():
            raise DataError(
                f"--previous: column {name!r} of {path} holds {cells[is_invalid].iloc[0]!r}, "
                f"which is not {kind}. {advice}"
            )
    return parsed
