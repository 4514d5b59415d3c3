"""Conversion of UTC timestamps to local time.

Databases and APIs store a local date as its midnight in UTC. East of Greenwich that falls on the
previous day, which would date every price a day early and leak it into earlier forecasts.
"""

from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from commodax.benchmark.data import calendar
from commodax.optimizers.errors import ConfigError, DataError

MICROSECONDS_PER_DAY = 86_400 * 10**6
_MINUTES_PER_DAY = 24 * 60
_EARLIEST_MIDNIGHT_MINUTE = 13 * 60  # midnight at UTC+11; noon is a common stamp for a whole day
_MIN_DATE_COUNT = 6  # fewer dates show no weekday pattern
_MAX_WEEKEND_FRACTION = 0.02  # of a five-day series, which may have a few weekend sessions
_SAMPLE_SIZE = 1000


def has_time_of_day(timestamps: np.ndarray) -> bool:
    """Return whether any of `timestamps` (datetime64[us]) is not at midnight."""
    microseconds = timestamps.view(np.int64)
    is_midnight = microseconds // MICROSECONDS_PER_DAY * MICROSECONDS_PER_DAY == microseconds
    return not (is_midnight | np.isnat(timestamps)).all()


def convert_to_zone(utc_timestamps: np.ndarray, time_zone: str) -> np.ndarray:
    """Return the wall-clock times of `utc_timestamps` in the IANA zone `time_zone`."""
    try:
        zone = ZoneInfo(time_zone)
    except (KeyError, ValueError, OSError):
        raise ConfigError(
            f"--time-zone takes a name such as Europe/London, Asia/Shanghai or UTC, "
            f"not {time_zone!r}"
        ) from None
    index = pd.DatetimeIndex(utc_timestamps, tz="UTC").tz_convert(zone).tz_localize(None)
    return index.to_numpy("datetime64[us]")


def restore_local_midnights(timestamps: np.ndarray, is_utc: bool) -> np.ndarray | None:
    """Return the local dates if `timestamps` are local midnights in UTC, and otherwise None.

    Raise DataError if they may be either midnights or times of day. Without `is_utc` the only
    accepted evidence is an alternation between 00:00 and 23:00.
    """
    if not _may_be_midnights(timestamps[:_SAMPLE_SIZE]) or not has_time_of_day(timestamps):
        return None
    if not _may_be_midnights(timestamps):
        return None
    unique = np.unique(timestamps[~np.isnat(timestamps)])
    utc_days, local_days = unique.astype("datetime64[D]"), _round_up_to_day(unique)
    shifted_count = int((utc_days != local_days).sum())
    crosses_midnight = shifted_count < len(unique)
    if not np.diff(local_days).all():
        return None
    if not is_utc and min(shifted_count, len(unique) - shifted_count) < _MIN_DATE_COUNT:
        return None
    if not crosses_midnight and len(unique) < _MIN_DATE_COUNT:
        return None
    utc_fits, local_fits = _fits_calendar(utc_days), _fits_calendar(local_days)
    if local_fits and not utc_fits:
        return _round_up_to_day(timestamps).astype("datetime64[us]")
    months = utc_days.astype("datetime64[M]")
    is_monthly = np.diff(months).all() and (months == local_days.astype(months.dtype)).all()
    if is_monthly or (utc_fits and not local_fits and not crosses_midnight):
        return None
    index = int(np.argmax(utc_days != local_days))
    raise DataError(
        f"its times, such as {unique[index].astype('datetime64[m]')} in UTC, may be midnights in "
        f"another time zone, so that date could be {utc_days[index]} or {local_days[index]}: give "
        "the market's zone, as in --time-zone Europe/London, or keep the dates with --time-zone UTC"
    )


def _may_be_midnights(timestamps: np.ndarray) -> bool:
    """Return whether all times of day are one zone's midnight, with or without summer time."""
    timestamps = timestamps[~np.isnat(timestamps)]
    minutes_early = (_round_up_to_day(timestamps) - timestamps) / np.timedelta64(1, "m")
    offsets = np.unique(minutes_early)
    return bool(
        len(offsets)
        and offsets[-1] <= _MINUTES_PER_DAY - _EARLIEST_MIDNIGHT_MINUTE
        and np.ptp(offsets) <= 60
        and not (offsets % 30).any()
    )


def _round_up_to_day(timestamps: np.ndarray) -> np.ndarray:
    days = timestamps.astype("datetime64[D]")
    return np.where(timestamps > days, days + calendar.DAY, days)


def _fits_calendar(days: np.ndarray) -> bool:
    """Return whether `days` avoid weekends, or share one position in their months."""
    months = days.astype("datetime64[M]")
    day_of_month = days - months
    is_month_end = (days + calendar.DAY).astype("datetime64[M]") != months
    if is_month_end.all() or not day_of_month.any():
        return True
    return bool(np.mean(calendar.get_weekdays(days) >= 5) <= _MAX_WEEKEND_FRACTION)
