"""The probability that a series reaches a price at any step up to the end of each figure."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from commodax.benchmark.forecasting.request import Schedule
from commodax.benchmark.forecasting.result import SeriesForecast
from commodax.models.barrier import compute_touch_probabilities, estimate_step_correlation

MIN_PROBABILITY = 0.01  # as for `--above` and `--below`


def estimate_touch_probabilities(
    steps: SeriesForecast, errors: np.ndarray, schedule: Schedule, prices: Sequence[float]
) -> dict[float, np.ndarray]:
    """(K,) for each of `prices`, which is approached from the side of the latest price.

    `steps` has a figure for each step, and `errors` (n, steps) are its past paths' errors.
    """
    not_reached = []
    for price in prices:
        sign = 1 if price >= steps.latest_price else -1
        log_odds = _interpolate_log_odds(steps, price, tie=-sign * np.inf)
        not_reached.append(expit(sign * log_odds) * (price != steps.latest_price))
    correlation = estimate_step_correlation(errors[:, : len(steps.forecast)])
    by_step = compute_touch_probabilities(np.array(not_reached), correlation)
    by_figure = by_step[:, schedule.delays - 1].clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    return dict(zip(prices, by_figure, strict=True))


def _interpolate_log_odds(steps: SeriesForecast, price: float, tie: float) -> np.ndarray:
    """(steps,): of being below `price`; `tie` where the step is certain to equal it.

    The tails are extended as a logistic distribution's. A floor on each step's probability would
    add up over the steps.
    """
    log_odds = logit(np.array(list(steps.percentiles)) / 100)
    values = np.array(list(steps.percentiles.values()))  # (levels, steps)
    inner = np.array([np.interp(price, step, log_odds) for step in values.T])
    excess, widths = price - np.clip(price, values[0], values[-1]), np.ptp(values, axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        extended = inner + excess * np.ptp(log_odds) / widths
    return np.where((widths == 0) & np.isclose(values[0], price), tie, extended)
