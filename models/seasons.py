"""The seasonal index of a date."""

import numpy as np

WEEKS_PER_YEAR = 52


def get_season_index(dates: np.ndarray, season: int) -> np.ndarray:
    """Each date's index, 0..season-1, in a year of weeks, months or quarters.

    It comes from the date, not its row, so that a fitted model applies to any span of the data.
    """
    if season == WEEKS_PER_YEAR:
        day = (dates - dates.astype("datetime64[Y]")).astype(np.int64)
        return np.minimum(day // 7, WEEKS_PER_YEAR - 1)
    if season > 12:
        # Ten-day, twice-monthly and fortnightly dates lie near period boundaries, so round.
        day = (dates - dates.astype("datetime64[Y]")).astype(np.int64)
        return np.rint(day * season / 365).astype(np.int64) % season
    return dates.astype("datetime64[M]").astype(np.int64) % 12 * season // 12
