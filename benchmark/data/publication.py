"""The default publication lag of a covariate from another file."""

import re

import numpy as np

from commodax.benchmark.data import calendar
from commodax.benchmark.data.asof import Lag
from commodax.benchmark.data.trading_days import list_holidays

# FRED's ids of the daily bilateral rates and dollar indices in the Federal Reserve's H.10 release.
H10_SERIES = re.compile(r"DEX(US[A-Z]{2}|[A-Z]{2}US)|DTWEX[A-Z]+")


class H10Lag(Lag):
    """A week's rates are released after markets close on the next week's first business day."""

    def __str__(self) -> str:
        return "until the day after the weekly H.10 release"

    def get_publication_days(self, ends: np.ndarray) -> np.ndarray:
        """The first day on which each of the sorted days `ends` is known in every market."""
        mondays = calendar.get_period_starts(
            calendar.get_period_indices(ends, "weekly") + 1, "weekly"
        )
        holidays = list_holidays("XFED", mondays[0], mondays[-1])
        return np.busday_offset(mondays, 0, roll="forward", holidays=holidays) + calendar.DAY


def get_default_lag(column_name: str) -> Lag:
    """One day, as markets close at different hours, unless the column is a known slower release."""
    return H10Lag() if H10_SERIES.fullmatch(column_name) else Lag(days=1)
