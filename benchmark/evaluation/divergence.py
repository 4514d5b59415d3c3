"""The test for forecasts of a model whose training diverged."""

import numpy as np

from commodax.models.history import History

# Diverged weights often stay finite. No plausible forecast is this multiple of the highest price.
MAX_PRICE_MULTIPLE = 100


def describe_divergence(forecasts: np.ndarray, history: History) -> str | None:
    """Why `forecasts` of prices in `history` count as diverged, or None if they do not.

    The forecasts' errors play no part: dropping seeds by error would bias the remaining scores.
    """
    if count := np.count_nonzero(~np.isfinite(forecasts)):
        return f"its forecasts are not finite ({count} of {forecasts.size}): training diverged"
    max_forecast, max_price = np.abs(forecasts).max(initial=0), np.nanmax(np.abs(history.prices))
    if max_forecast > MAX_PRICE_MULTIPLE * max_price > 0:
        return (
            f"its forecasts reach {max_forecast:.3g} in magnitude, over {MAX_PRICE_MULTIPLE} times "
            f"the highest price ({max_price:.3g}): training diverged"
        )
    return None
