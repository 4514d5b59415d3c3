"""Rows after the last price that hold other values, as a what-if sheet has."""

import numpy as np

from commodax.benchmark.data.covariates import get_candidate_columns
from commodax.benchmark.data.panel import Panel
from commodax.benchmark.data.reading.names import format_names
from commodax.benchmark.data.target import Target
from commodax.optimizers.errors import DataError


def find_future_rows(
    panel: Panel, target: Target, reserved_columns: list[int]
) -> tuple[int, list[str]]:
    """The number of rows dated after the last price, and a note if they hold other numbers.

    `reserved_columns` cannot be covariates.
    """
    table = panel.table
    is_trailing = panel.timestamps >= target.steps.dates[-1] + np.timedelta64(1, "D")
    if not is_trailing.any():
        return 0, []
    rows, timestamps = panel.rows[is_trailing], panel.timestamps[is_trailing]

    def has_number(column: int, rows: np.ndarray) -> np.ndarray:
        try:
            return ~np.isnan(table.read_numbers(column, rows)[0])
        except DataError:  # An unused column's ambiguous format must not stop the command.
            return np.ones(len(rows), bool)

    # Resampling drops an unfinished period, whose prices are later than the last step.
    has_price = np.any([has_number(column, rows) for column in target.columns], axis=0)
    is_future = timestamps > timestamps[has_price].max() if has_price.any() else ~has_price
    rows, days = rows[is_future], timestamps[is_future].astype("datetime64[D]")
    if not len(rows):
        return 0, []
    candidates = get_candidate_columns(table, reserved_columns)
    filled_names = [
        table.get_name(column) for column in candidates if has_number(column, rows).any()
    ]
    note = (
        f"{len(rows):,} row(s) after the last price ({days.min()} to {days.max()}) hold "
        f"{format_names(filled_names, 4)} and no price. They are unused: a forecast rests only on "
        "what was known at the last price. For a forecast that is conditional on them, pass the "
        "file to `forecast --scenario` too."
    )
    return len(rows), [note] if filled_names else []
