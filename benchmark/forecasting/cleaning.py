"""Data errors that would distort today's forecast: stray zeros, and changes of unit."""

from dataclasses import replace

import numpy as np

from commodax.benchmark.data import Dataset
from commodax.benchmark.data.inspection import JUMP
from commodax.benchmark.data.zeros import find_stray_zeros
from commodax.benchmark.forecasting.backtests import find_first_test_index
from commodax.models.support import infer_support

MIN_BREAK = np.log(2)  # of the log price; pounds to kilograms is 2.2-fold
MAX_BREAKS = 3  # more level shifts than this are part of the series
CONTEXT_PRICES, MIN_LATER_PRICES = 6, 3  # on each side of a break, to confirm that it lasts
MAX_LISTED_FINDINGS = 3  # findings that a note lists


def clean_prices(dataset: Dataset, breaks_until: np.datetime64 | None = None) -> Dataset:
    """`dataset` without isolated non-positive prices, and with early changes of unit removed.

    A break is recognized by the prices after it, so one inside the backtest is only reported:
    removing it would hide a real shock from the scores. Every change is described in a note. With
    `breaks_until`, the backtest is that of a model saved on the prices up to that date.
    """
    history = dataset.history
    outliers = find_stray_zeros(history.prices)
    without_zeros = replace(history, prices=np.where(outliers, np.nan, history.prices))
    positive = ~infer_support(without_zeros).signed[:, -1]
    # A second negative price would have made the series signed, so these are isolated.
    is_followed = np.logical_or.accumulate(history.prices[:, ::-1] > 0, axis=1)[:, ::-1]
    outliers |= (history.prices < 0) & is_followed & positive[:, None]
    curve = None if history.curve is None else history.curve.copy()
    prices, closes = (np.where(outliers, np.nan, each) for each in (history.prices, history.closes))
    fitted = prices if breaks_until is None else prices[:, history.dates <= breaks_until]
    first_test_index = find_first_test_index(fitted)

    def format_location(series: int, index: int) -> str:
        return f"{dataset.series[series]}, " * (len(dataset.series) > 1) + str(history.dates[index])

    dropped = [
        f"{history.prices[s, t]:g} ({format_location(s, t)})" for s, t in np.argwhere(outliers)
    ]

    def describe_break(series: int, index: int, ratio: float) -> str:
        direction = "rose" if ratio > 1 else "fell"
        return f"{direction} {max(ratio, 1 / ratio):,.1f}-fold ({format_location(series, index)})"

    converted, unconverted = [], []
    for series in np.flatnonzero(positive):
        for index, ratio in _find_breaks(prices[series, :first_test_index]):
            prices[series, :index] *= ratio
            closes[series, :index] *= ratio
            if curve is not None:
                curve[series, :index] *= ratio
            converted.append(describe_break(series, index, ratio))
        unconverted += [describe_break(series, *each) for each in _find_breaks(prices[series])]
    notes = []
    if dropped:
        notes.append(
            "Treated as missing, as a price of zero or less far from the others: "
            f"{_join_findings(dropped)}."
        )
    if converted:
        notes.append(
            f"The price {_join_findings(converted)}, as after a change of unit or a one-off shock. "
            "Earlier prices are rescaled by that factor, so that it does not set today's range."
        )
    if unconverted:
        notes.append(
            f"The price {_join_findings(unconverted)}, and the backtest includes that jump. "
            "If it is a change of unit, convert the earlier prices, or leave them out with --since."
        )
    if not notes:
        return dataset
    history = replace(history, prices=prices, closes=closes, curve=curve)
    # Unlike a 0, a negative price is a real quote, so it still counts in a period's average.
    negatives = tuple(
        (dataset.series[s], history.dates[t], float(dataset.history.prices[s, t]))
        for s, t in np.argwhere(outliers & (dataset.history.prices < 0))
    )
    return replace(
        dataset, history=history, notes=(*notes, *dataset.notes), excluded_prices=negatives
    )


def _find_breaks(prices: np.ndarray) -> list[tuple[int, float]]:
    """The index and ratio of each jump that is large, abnormal for the series, and lasting."""
    indices = np.flatnonzero(prices > 0)
    logs = np.log(prices[indices])
    sizes = np.abs(np.diff(logs))
    if not (sizes > MIN_BREAK).any():
        return []
    # A move across a gap is compared with the typical move over as many steps.
    scaled = sizes / np.sqrt(np.diff(indices))
    is_jump = (sizes > MIN_BREAK) & (scaled > JUMP * np.median(scaled[scaled > 0]))
    breaks = []
    for first in np.flatnonzero(is_jump) + 1:
        before, after = logs[:first][-CONTEXT_PRICES:], logs[first:][:CONTEXT_PRICES]
        move, shift = after[0] - before[-1], np.median(after) - np.median(before)
        if len(after) >= MIN_LATER_PRICES and shift / move > 0.75:
            breaks.append((int(indices[first]), float(np.exp(move))))
    return breaks if len(breaks) <= MAX_BREAKS else []


def _join_findings(findings: list[str]) -> str:
    remaining = len(findings) - MAX_LISTED_FINDINGS
    return "; ".join(findings[:MAX_LISTED_FINDINGS]) + f" and {remaining:,} more" * (remaining > 0)
