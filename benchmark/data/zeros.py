"""Zeros that stand for a missing price, as exports write them on days without trading."""

import numpy as np
import pandas as pd

from commodax.models.support import NEAR_ZERO_MOVES

MAX_OUTLIER_SHARE = 0.1  # more non-positive prices than this are part of the series


def find_stray_zeros(prices: np.ndarray) -> np.ndarray:
    """(S, T): rare zeros that are more than a few typical moves below the nearest earlier price."""
    is_zero = prices == 0
    if not is_zero.any():
        return is_zero
    others = pd.DataFrame(np.where(is_zero, np.nan, prices).T)
    level = others.ffill().bfill()
    # The median so far, so that later moves do not decide what a backtest sees.
    typical_move = level.diff().abs().where(others.notna()).expanding().median().bfill()
    is_rare = is_zero.sum(axis=1) <= MAX_OUTLIER_SHARE * np.isfinite(prices).sum(axis=1)
    return is_zero & (level > NEAR_ZERO_MOVES * typical_move).to_numpy().T & is_rare[:, None]
