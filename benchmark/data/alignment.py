"""A series' value in each of the target's own periods: for conversions and scenario drivers.

Unlike a covariate, such a value has no publication lag, and finer data is averaged like the price.
"""

from typing import NamedTuple

import numpy as np

from commodax.benchmark.data import calendar
from commodax.benchmark.data.asof import Lag, join_as_of
from commodax.benchmark.data.calendar import Frequency
from commodax.benchmark.data.steps import Steps


class PeriodValues(NamedTuple):
    """(S, T) arrays. A period without values takes the latest earlier one, until that expires."""

    mean: np.ndarray
    last: np.ndarray


def align_to_periods(
    days: np.ndarray, values: np.ndarray, dates: np.ndarray, frequency: Frequency
) -> PeriodValues:
    """`values` (S, D), dated `days`, in the `frequency` periods of `dates` (T,)."""
    is_period_label = calendar.has_fixed_day_of_month(dates)
    cutoffs = calendar.get_date_extents(dates, frequency)[1] if is_period_label else dates
    no_prices = np.empty((0, len(dates)))
    steps = Steps(frequency, dates, cutoffs, no_prices, no_prices)
    last = join_as_of("", days, values, Lag(), steps, "").known
    source_frequency = calendar.infer_observed_frequency(days, values)
    if calendar.DAYS[source_frequency] > calendar.DAYS[frequency]:
        return PeriodValues(last, last)

    day_periods = calendar.get_period_indices(days, frequency)
    periods = calendar.get_period_indices(dates, frequency)
    start, stop = (np.searchsorted(day_periods, periods, side) for side in ("left", "right"))
    if source_frequency != frequency:
        stop = np.minimum(stop, np.searchsorted(days, cutoffs, "right"))
    bounds = np.column_stack([start, stop]).ravel()
    padded = np.pad(values, ((0, 0), (0, 1)))  # `reduceat` needs every bound to be an index
    total, count = (
        np.add.reduceat(terms, bounds, axis=1, dtype=float)[:, ::2] * (stop > start)
        for terms in (np.nan_to_num(padded), ~np.isnan(padded))
    )
    mean = np.where(count > 0, total / np.maximum(count, 1), last)
    return PeriodValues(mean, mean if source_frequency == frequency else last)
