"""CSV files in which users' text stays text, even when a spreadsheet opens them."""

import re
from pathlib import Path

import pandas as pd

from commodax.optimizers.runtime.files import write_atomically

FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")


def escape_formula(cell: str) -> str:
    """Prefix `cell` with an apostrophe if a spreadsheet would run it as a formula."""
    return f"'{cell}" if FORMULA.match(cell) else cell


def unescape_formula(cell: str) -> str:
    """Undo `escape_formula`."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write a frame without its index, atomically and as UTF-8."""
    escaped = frame.rename(columns=_escape_if_text)
    for index, dtype in enumerate(escaped.dtypes):
        if dtype.kind == "O":
            escaped.isetitem(index, escaped.iloc[:, index].astype(object).map(_escape_if_text))
    write_atomically(path, escaped.to_csv(index=False, lineterminator="\n").encode())


def _escape_if_text(cell: object) -> object:
    return escape_formula(cell) if isinstance(cell, str) else cell
