"""Detection of covariates that contain future prices.

The look-ahead audit checks a model's code, and cannot see a leak inside the data: a centred
average, a change computed on a newest-first sheet, or a survey dated before its publication.
Such a column explains far more of the next move than any published predictor does.
"""

__lazy_modules__ = ["scipy.special"]

import numpy as np
from scipy.special import betainc

from commodax.benchmark.data.reading.names import format_names
from commodax.models.history import History, Windows

MAX_PLAUSIBLE_GAIN = 1 / 3  # in RMSE; a period's close gains 29% on a random walk's averages
FALSE_POSITIVE_RATE = 1e-4  # over all covariates
MAX_LAGS = 6  # enough to invert a centred average of 12 steps
MIN_ROWS, MAX_ROWS = 20, 2000
MAX_SINGLE_SERIES_TESTS = 200  # pairs of a panel's series and a covariate, besides the pooled tests


def find_likely_leaks(history: History) -> tuple[str, ...]:
    """The covariates that predict the next move implausibly well.

    Each is added to a regression of the next move on the price's own past. It is reported if it
    lowers the residual standard error by over MAX_PLAUSIBLE_GAIN, and an F-test rules out chance.
    """
    covariate_count = len(history.covariate_names)
    if not covariate_count:
        return ()
    windows = history.windows()
    windows = windows[(windows.age > 2) & ~np.isnan(history.future(windows, 1)[:, 0])]
    groups = [windows[-MAX_ROWS:]]
    if len(history.prices) > 1:
        series_count = min(len(history.prices), MAX_SINGLE_SERIES_TESTS // covariate_count)
        groups += [windows[windows.series == index][-MAX_ROWS:] for index in range(series_count)]
    level = FALSE_POSITIVE_RATE / (len(groups) * covariate_count)
    return tuple(
        name
        for column, name in enumerate(history.covariate_names)
        if any(_is_implausible(history, group, column, level) for group in groups)
    )


def describe_likely_leaks(names: tuple[str, ...]) -> list[str]:
    """A note on the result of `find_likely_leaks`, if it is not empty."""
    if not names:
        return []
    return [
        f"Likely leak: {format_names(names, 6)} predicts the next price move implausibly well, "
        "so no model that uses it counts as a win. If it is computed from later prices, leave it "
        "out; if it is published later than its date, state its --lag."
    ]


def _is_implausible(history: History, windows: Windows, column: int, level: float) -> bool:
    columns = slice(column, column + 1)
    windows = windows[~np.isnan(windows.covariates(1, columns)[:, 0, 0])]
    if len(windows) < MIN_ROWS:
        return False
    lags = int(np.clip(len(windows) // 15, 1, MAX_LAGS))
    prices, values = windows.prices(2 * lags + 1), windows.covariates(lags + 1, columns)[..., 0]
    close = np.where(np.isnan(windows.closes(1)), prices[:, -1:], windows.closes(1))
    prices = _to_logs_if_positive(np.hstack([prices, close, history.future(windows, 1)]))
    values = _to_logs_if_positive(values)
    *_, price, close, future = prices.T
    own = np.column_stack([np.ones(len(windows)), price, np.diff(prices[:, :-1])])
    added = np.column_stack([values[:, -1], np.nan_to_num(np.diff(values))])
    restricted, restricted_dof = _get_residual_sum(own, future - close)
    full, full_dof = _get_residual_sum(np.hstack([own, added]), future - close)
    if restricted_dof == full_dof or restricted <= 1e-12 * np.sum(price**2) / len(price):
        return False
    if full / full_dof >= (1 - MAX_PLAUSIBLE_GAIN) ** 2 * restricted / restricted_dof:
        return False
    # The F-test's p-value, in the form that is defined when the residual sum is 0.
    return bool(betainc(full_dof / 2, (restricted_dof - full_dof) / 2, full / restricted) < level)


def _to_logs_if_positive(values: np.ndarray) -> np.ndarray:
    return values if (values <= 0).any() else np.log(values)


def _get_residual_sum(regressors: np.ndarray, target: np.ndarray) -> tuple[float, int]:
    """The residual sum of squares of a least-squares fit, and its degrees of freedom."""
    scale = np.abs(regressors).max(axis=0)
    regressors = regressors / np.where(scale > 0, scale, 1)
    coefficients, _, rank, _ = np.linalg.lstsq(regressors, target, rcond=1e-10)
    return float(np.sum((target - regressors @ coefficients) ** 2)), len(target) - int(rank)
