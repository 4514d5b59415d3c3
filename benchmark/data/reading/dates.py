"""Parsing of a date column. Exactly one field order must be valid and plausible for all rows."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from commodax.benchmark.data import calendar
from commodax.benchmark.data.reading.date_candidates import (
    FIELD_ORDERS,
    TIME_OF_DAY_PATTERN,
    UNIX_TIME_PATTERN,
    DateCandidates,
    parse_column_candidates,
)
from commodax.benchmark.data.reading.grid import (
    contains_any_byte,
    factorize_text,
    replace_blanks_with_null,
    to_text,
)
from commodax.benchmark.data.reading.time_zones import (
    convert_to_zone,
    has_time_of_day,
    restore_local_midnights,
)
from commodax.benchmark.data.reading.year_checks import check_years
from commodax.optimizers.errors import ConfigError, DataError

_ORDER_DESCRIPTIONS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_NAT = np.datetime64("NaT", "D")
_MICROSECONDS = np.dtype("timedelta64[us]")
_UTC_OFFSET_PATTERN = re.compile(
    r"(Z|UTC|GMT|(?P<sign>[-+])(?P<hours>\d\d?)(:?(?P<minutes>\d\d))?)$"
)


def parse_date_format(date_format: str | None) -> tuple[str | None, str | None]:
    """Return `date_format` as (field order, None) or (None, strptime pattern)."""
    if date_format is None or "%" in date_format:
        return None, date_format
    order = "".join(dict.fromkeys(re.findall("[a-z]", date_format.lower())))
    if order not in FIELD_ORDERS:
        raise ConfigError(
            f"--date-format takes dmy, mdy, ymd or a pattern such as %d/%m/%Y, not {date_format!r}"
        )
    return order, None


def read_dates(
    column: pa.Array,
    date_format: str | None,
    time_zone: str | None,
    describe_cell: Callable[[int], str],
) -> tuple[np.ndarray, str]:
    """Return each row's local timestamp (NaT if absent) and a description of the format.

    Times are converted to `time_zone` if it is given; those without an offset are then UTC.
    `describe_cell` formats a row's date cell for error messages.
    """
    timestamps, offsets, description = _parse_timestamps(column, date_format, describe_cell)
    check_years(timestamps, describe_cell)
    if time_zone is not None:
        if offsets is None and not has_time_of_day(timestamps):
            raise DataError("its dates have no time of day to convert: remove --time-zone")
        utc_timestamps = timestamps if offsets is None else timestamps - offsets
        return convert_to_zone(utc_timestamps, time_zone), f"{description}, in {time_zone}"
    if offsets is None or not offsets.any():
        local_dates = restore_local_midnights(timestamps, is_utc=offsets is not None)
        if local_dates is not None:
            return local_dates, f"{description}, local midnights stored in UTC"
    return timestamps, description


def _parse_timestamps(
    column: pa.Array, date_format: str | None, describe_cell: Callable[[int], str]
) -> tuple[np.ndarray, np.ndarray | None, str]:
    """Return the timestamps as written, their UTC offsets if stated, and the format."""
    if pa.types.is_timestamp(column.type):
        if column.type.tz is None:
            return _to_numpy(column), None, "stored as dates"
        local = column.to_pandas().dt.tz_localize(None).to_numpy()
        return local, _compute_offsets(local, _to_numpy(column)), "stored as dates"
    column = pc.fill_null(to_text(column), "")
    order, pattern = parse_date_format(date_format)
    if not pattern and (parsed := _parse_iso(column)) is not None:
        return *parsed, "ISO"
    if not pattern and (timestamps := _parse_unix_times(column)) is not None:
        return timestamps, np.zeros(1, _MICROSECONDS), "Unix times"
    column, time_of_day, offsets = _split_time_of_day(column)
    texts, codes = factorize_text(column)
    candidates = parse_column_candidates(texts, pattern)
    days, description = _resolve_days(
        candidates, order, lambda cell: describe_cell(int(np.argmax(codes == cell)))
    )
    return days[codes].astype("datetime64[us]") + time_of_day, offsets, pattern or description


def _to_numpy(column: pa.Array) -> np.ndarray:
    return column.to_numpy(zero_copy_only=False)


def _compute_offsets(local: np.ndarray, utc: np.ndarray) -> np.ndarray:
    return np.where(np.isnat(local), np.zeros(1, _MICROSECONDS), local - utc)


def _parse_iso(column: pa.Array) -> tuple[np.ndarray, np.ndarray | None] | None:
    """Vectorized fast path. Return None unless every cell is ISO 8601 or blank."""
    first = column[0].as_py()
    if not re.match(r"\d{4}-\d\d-\d\d", first):
        return None
    column = replace_blanks_with_null(column)
    with suppress(pa.ArrowInvalid):
        if not (zone := re.search(r"(?<=:\d\d)(\.\d+)?(Z|[-+]\d\d:?\d\d)$", first)):
            return _to_numpy(column.cast(pa.timestamp("us"))), None
        local = pc.utf8_slice_codeunits(column, 0, zone.start(2)).cast(pa.timestamp("us"))
        utc = column.cast(pa.timestamp("us", "UTC"))
        return _to_numpy(local), _compute_offsets(_to_numpy(local), _to_numpy(utc))
    return None


def _parse_unix_times(column: pa.Array) -> np.ndarray | None:
    """Return None unless every cell is blank or a Unix time in seconds or milliseconds."""
    pattern = f"^({UNIX_TIME_PATTERN})?$"
    if not re.match(pattern, column[0].as_py()):
        return None
    if pc.match_substring_regex(column, pattern).false_count:
        return None
    numbers = replace_blanks_with_null(column).cast(pa.int64())
    microseconds = pc.multiply(numbers, pc.if_else(pc.less(numbers, 10**10), 10**6, 10**3))
    return _to_numpy(microseconds.cast(pa.timestamp("us")))


def _split_time_of_day(column: pa.Array) -> tuple[pa.Array, np.ndarray, np.ndarray | None]:
    """Split each cell into its date text, its time of day and, if stated, its UTC offset."""
    if not contains_any_byte(column, b":"):
        return column, np.zeros(1, _MICROSECONDS), None
    parts = pc.extract_regex(column, r"^(?P<day>.*?)(?P<time>(?:[ T,_]+\d?\d:\d\d.*)?)$")
    texts, codes = factorize_text(parts.field("time"))
    time_of_day = np.array([_parse_microseconds(text) for text in texts], _MICROSECONDS)[codes]
    zones = [_UTC_OFFSET_PATTERN.search(text) for text in texts]
    if not any(zones):
        return parts.field("day"), time_of_day, None
    offsets = np.array([_parse_offset_minutes(zone) for zone in zones], "timedelta64[m]")
    return parts.field("day"), time_of_day, offsets[codes]


def _parse_offset_minutes(zone: re.Match[str] | None) -> int:
    if not zone or not zone["sign"]:
        return 0
    return int(f"{zone['sign']}1") * (60 * int(zone["hours"]) + int(zone["minutes"] or 0))


def _parse_microseconds(text: str) -> int:
    if not (time := re.match(TIME_OF_DAY_PATTERN, text)):
        return 0
    hour = int(time["hour"])
    if time["half"]:
        hour = hour % 12 + 12 * (time["half"][0] in "pP")
    seconds = hour * 3600 + int(time["minute"]) * 60 + float(time["second"] or 0)
    return round(min(seconds, 86399.999) * 1e6)  # 24:00 stays on the same date


def _resolve_days(
    candidates: list[DateCandidates | None], order: str | None, describe_cell: Callable[[int], str]
) -> tuple[np.ndarray, str]:
    """Return each distinct cell's day; NaT for a minority precision, such as a yearly subtotal."""
    days = np.full(len(candidates), _NAT)
    precisions = Counter(candidate.precision for candidate in candidates if candidate)
    precision = max(precisions, key=precisions.__getitem__, default=None)
    candidates_by_cell = {n: s for n, s in enumerate(candidates) if s and s.precision == precision}
    if not candidates_by_cell:
        return days, ""
    cells, parsed = list(candidates_by_cell), list(candidates_by_cell.values())
    fields = np.array([candidate.by_order for candidate in parsed])
    days_by_order = {name: _assemble_days(fields[:, n]) for n, name in enumerate(FIELD_ORDERS)}
    unambiguous = (fields == fields[:, :1]).all(axis=(1, 2))
    valid = _filter_valid_orders(
        {order: days_by_order[order]} if order else days_by_order, lambda n: describe_cell(cells[n])
    )
    order = _select_order(
        valid,
        any(candidate.has_month_name for candidate in parsed),
        lambda n: describe_cell(cells[n]),
    )
    days[cells] = valid[order]
    _check_spreadsheet_corruption(valid[order], fields[:, 0], unambiguous, parsed)
    return days, f"one for each {precision}" if unambiguous.all() else _ORDER_DESCRIPTIONS[order]


def _assemble_days(fields: np.ndarray) -> np.ndarray:
    """Convert (n, 3) rows of year, month and day to datetime64[D]; NaT where invalid."""
    year, month, day = fields.T
    months = ((_add_century(year) - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    is_valid = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    return np.where(is_valid, days, _NAT)


def _add_century(year: np.ndarray) -> np.ndarray:
    """Expand two-digit years to the shortest possible range that ends in 1950-2049."""
    two_digit_years = np.unique(year[year < 100])
    if not len(two_digit_years):
        return year
    last = two_digit_years[np.diff(two_digit_years, append=two_digit_years[0] + 100).argmax()]
    century = 2000 if last < 50 else 1900
    return np.where(year < 100, year + century - 100 * (year > last), year)


def _filter_valid_orders(
    days_by_order: dict[str, np.ndarray], describe_cell: Callable[[int], str]
) -> dict[str, np.ndarray]:
    """Keep the field orders under which every cell is a valid date. Raise if there is none."""
    invalid = {order: np.isnat(days) for order, days in days_by_order.items()}
    best_order = min(invalid, key=lambda order: invalid[order].sum())
    if invalid[best_order].any():
        cell = int(invalid[best_order].argmax())
        always_invalid = len(invalid) > 1 and all(mask[cell] for mask in invalid.values())
        reason = (
            ""
            if always_invalid
            else f" when read {_ORDER_DESCRIPTIONS[best_order]} like the other rows"
        )
        raise DataError(
            f"{describe_cell(cell)} is not a date{reason}: correct it, or --date-format"
        )
    return {order: days for order, days in days_by_order.items() if not invalid[order].any()}


def _select_order(
    valid: dict[str, np.ndarray], has_month_name: bool, describe_cell: Callable[[int], str]
) -> str:
    """Eliminate orders with low coverage or high disorder. Raise if several remain."""
    coverage = {order: _compute_coverage(days) for order, days in valid.items()}
    if max(coverage.values()) >= 0.5:
        valid = {order: days for order, days in valid.items() if coverage[order] >= 0.25}
    disorder = {order: _compute_disorder(days) for order, days in valid.items()}
    if min(disorder.values()) <= 1.5:
        valid = {o: days for o, days in valid.items() if disorder[o] < 2 * min(disorder.values())}
    first, *others = valid
    alternatives = [order for order in others if (valid[order] != valid[first]).any()]
    # By convention 03-Jan-05 is day first, unless the row order contradicts that.
    is_conventional = has_month_name and disorder[first] <= min(disorder.values())
    if alternatives and not (
        is_conventional and calendar.infer_frequency(np.unique(valid[first])) != "yearly"
    ):
        cell = int((valid[alternatives[0]] != valid[first]).argmax())
        options = " or ".join(
            f"{valid[o][cell]} (--date-format {o})" for o in (first, *alternatives)
        )
        raise DataError(f"{describe_cell(cell)} could be {options}, and the other rows fit either")
    return first


def _compute_coverage(days: np.ndarray) -> float:
    """Return the fraction of periods between the first and last day that contain a date."""
    days = np.unique(days)
    period = np.unique(calendar.get_period_indices(days, calendar.infer_frequency(days)))
    return len(period) / (period[-1] - period[0] + 1)


def _compute_disorder(days: np.ndarray) -> float:
    """Return the total variation of `days` divided by their range: 1 if they are monotonic."""
    numbers = days.astype(np.int64)
    return max(1.0, np.abs(np.diff(numbers)).sum() / max(np.ptp(numbers), 1))


def _check_spreadsheet_corruption(
    days: np.ndarray, fields: np.ndarray, unambiguous: np.ndarray, parsed: list[DateCandidates]
) -> None:
    """Reject dates in which a spreadsheet swapped day and month, or dropped the year."""
    year, month, day = fields.T
    if (
        unambiguous.any()
        and not unambiguous.all()
        and (day[unambiguous] <= 12).all()
        and _compute_disorder(days) > 1
    ):
        raise DataError(
            "its dates are partly true dates and partly text, and out of order: a spreadsheet "
            "has probably swapped day and month in some. Use the original export"
        )
    lacks_year = (
        all(s.has_month_name and s.precision == "month" for s in parsed) and (year <= 31).all()
    )
    if lacks_year and len(days) > 1 and np.mean(np.diff(month) == 0) > 0.5:
        raise DataError(
            "its dates look like days and months with no year: save them with the year or, "
            "if the numbers are years, say so with a --date-format such as %b-%y"
        )
