"""The European Central Bank's daily reference rates: for `--currency`, and as a covariate.

Exporters' currencies move with commodity prices and are quoted every day. Where they ended a
period, against their average over it, hints at where a price that is only published as an
average ended it too.
"""

import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from currency_converter import CURRENCY_FILE

from commodax.benchmark.data import calendar, download
from commodax.benchmark.data.config import get_data_directories
from commodax.benchmark.data.ecb_rates import CURRENCIES, Rates, list_currencies, read_rates
from commodax.benchmark.data.steps import Steps
from commodax.optimizers.errors import ConfigError

REFRESH_INTERVAL_SECONDS = 3600  # the rates are published once a day
# This download is optional, so a blocked network may delay a forecast only briefly.
READ_TIMEOUT_SECONDS = 5.0


def load_currency_gaps(steps: Steps) -> tuple[np.ndarray, list[str]]:
    """Each step's `compute_currency_gap`, (T,), and a note if the rates could not be updated."""
    period = calendar.get_period_indices(steps.dates, steps.frequency)
    starts, ends = (
        calendar.get_period_starts(period, steps.frequency),
        calendar.get_period_ends(period, steps.frequency),
    )
    # Each window ends on the day that the price is set, and no later.
    shift = np.where(steps.is_early | (steps.frequency == "weekly"), ends - steps.origins, 0)
    starts, ends = starts - shift, ends - shift
    required_days = np.busday_offset(ends, 0, roll="backward")
    required_days = required_days[required_days <= calendar.get_today()]
    notes = _update_rates(required_days.max()) if len(required_days) else []
    return compute_currency_gap(starts, ends), notes


def compute_currency_gap(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """(T,): the log of each period's last dollar value over its mean, averaged over currencies.

    `starts` and `ends` are the periods' first and last days. A period gets NaN unless the rates
    span all its weekdays and at least one falls inside it.
    """
    days, dollars = _load_rates()
    starts, ends = starts.astype("datetime64[D]"), ends.astype("datetime64[D]")
    first, stop = np.searchsorted(days, starts), np.searchsorted(days, ends, side="right")
    is_covered = (
        (np.busday_offset(starts, 0, roll="forward") >= days[0])
        & (np.busday_offset(ends, 0, roll="backward") <= days[-1])
        & (stop > first)
    )
    first, stop = first[is_covered], stop[is_covered]
    totals = np.cumsum(np.insert(dollars, 0, 0, axis=0), axis=0)
    means = (totals[stop] - totals[first]) / (stop - first)[:, None]
    gap = np.full(len(starts), np.nan)
    gap[is_covered] = np.where(stop - first > 1, np.log(dollars[stop - 1] / means).mean(axis=1), 0)
    return gap


def parse_currency_pair(text: object) -> tuple[str, str]:
    """The source and destination codes of `[FROM:]TO`. The source defaults to USD."""
    source, _, destination = str(text).upper().replace(" ", "").rpartition(":")
    pair, known = (source or "USD", destination), list_currencies(Path(CURRENCY_FILE))
    if not set(pair) <= set(known):
        raise ConfigError(
            f"--currency takes a code such as EUR, or FROM:TO for prices that are not in US "
            f"dollars, not {text!r}. For a currency other than {', '.join(sorted(known))}, give "
            "your own --exchange-rate"
        )
    return pair


def load_exchange_rates(
    source: str, destination: str, last_day: np.datetime64
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The days, units of `destination` per `source`, and a note if an update failed."""
    notes = _update_rates(np.busday_offset(min(last_day, calendar.get_today()), 0, "backward"))
    days, dollars = _load_rates((source, destination))
    return days, dollars[:, 0] / dollars[:, 1], notes


def _update_rates(required_day: np.datetime64) -> list[str]:
    """Download the rates if they end before `required_day`. Returns a note if that fails."""
    last_day = _load_rates().days[-1]
    remote = download.get_remote("currencies")
    if last_day >= required_day or _is_fresh(remote.path):
        return []
    try:
        download.download_file(remote, READ_TIMEOUT_SECONDS, max_attempts=1)
    except OSError as error:
        source = "bundled" if last_day == _load_bundled_rates(CURRENCIES).days[-1] else "cached"
        return [
            f"The current exchange rates could not be downloaded ({error.__cause__ or error}), so "
            f"the {source} rates are used, which end on {last_day}. To update them, run "
            "`commodax fetch currencies`."
        ]
    return []


def _is_fresh(path: Path) -> bool:
    is_valid = _try_read_rates(path) is not None
    return is_valid and time.time() - path.stat().st_mtime < REFRESH_INTERVAL_SECONDS


def _load_rates(currencies: tuple[str, ...] = CURRENCIES) -> Rates:
    """The bundled rates, extended by newer days only, so a download changes no older digest."""
    rates = _load_bundled_rates(currencies)
    cached_path = download.get_remote("currencies").path
    for path in (
        *(directory / cached_path.name for directory in get_data_directories()),
        cached_path,
    ):
        if newer_rates := _try_read_rates(path, currencies):
            is_newer = newer_rates.days > rates.days[-1]
            rates = Rates(
                np.concatenate([rates.days, newer_rates.days[is_newer]]),
                np.concatenate([rates.dollars, newer_rates.dollars[is_newer]]),
            )
    return rates


@cache
def _load_bundled_rates(currencies: tuple[str, ...]) -> Rates:
    return read_rates(Path(CURRENCY_FILE), currencies)


def _try_read_rates(path: Path, currencies: tuple[str, ...] = CURRENCIES) -> Rates | None:
    """None if the file is absent or corrupt; the next download replaces it."""
    with suppress(OSError, ValueError):
        status = path.stat()
        return _read_file_version(path, currencies, status.st_mtime_ns, status.st_size)
    return None


@cache
def _read_file_version(path: Path, currencies: tuple[str, ...], mtime_ns: int, size: int) -> Rates:
    """`mtime_ns` and `size` only invalidate the cache."""
    return read_rates(path, currencies)
