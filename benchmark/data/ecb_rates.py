"""Reading the European Central Bank's history of reference rates, eurofxref-hist.zip."""

import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from commodax.optimizers.errors import DataError

CURRENCIES = ("AUD", "CAD", "NOK", "NZD", "ZAR")
MAX_ROW_COUNT = 50_000  # two centuries of business days


class Rates(NamedTuple):
    days: np.ndarray  # (D,), ascending
    dollars: np.ndarray  # (D, C), the value of each currency in US dollars


def list_currencies(path: Path) -> list[str]:
    """The codes that the file quotes."""
    return ["EUR", *(name for name in pd.read_csv(path, nrows=0) if len(name) == 3)]


def read_rates(path: Path, currencies: tuple[str, ...] = CURRENCIES) -> Rates:
    """Raises ValueError if `path` is not a history of positive rates."""
    columns = list({"Date", "USD", *currencies} - {"EUR"})
    try:
        per_euro = pd.read_csv(path, usecols=columns, index_col="Date", nrows=MAX_ROW_COUNT)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise DataError(f"invalid zip archive: {error}") from None
    per_euro = per_euro.dropna().sort_index().astype(float).assign(EUR=1.0)
    if per_euro.empty or not per_euro.index.is_unique or (per_euro <= 0).any(axis=None):
        raise DataError("expected one row of positive rates for each date")
    dollars = per_euro[["USD"]].to_numpy() / per_euro[list(currencies)].to_numpy()
    return Rates(per_euro.index.to_numpy().astype("datetime64[D]"), dollars)
