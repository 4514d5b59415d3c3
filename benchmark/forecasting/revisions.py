"""Earlier reports' forecasts beside today's, and beside the prices that followed."""

import logging
from collections.abc import Callable

import numpy as np
import pandas as pd

from commodax.benchmark.data import calendar
from commodax.benchmark.data.reading.names import format_names
from commodax.benchmark.forecasting.previous_report import VINTAGE_COLUMNS
from commodax.benchmark.forecasting.result import ForecastResult, SeriesForecast
from commodax.benchmark.forecasting.saved import PRICE_TOLERANCE
from commodax.optimizers.errors import DataError

MAX_TRADING_GAP_DAYS = 20  # between two steps of daily data
MAX_INTERVAL_WIDTHS = 5  # from the origin's price to the first forecast, in one unit

log = logging.getLogger(__name__)


def compare_with_previous(
    result: ForecastResult, previous: pd.DataFrame, format_period: Callable[[np.datetime64], str]
) -> pd.DataFrame:
    """A row for each forecast in `previous`, from `read_previous_report`, oldest first.

    It has today's `forecast` and the `revision` for a period that is still open, and the `actual`
    price, the `error` and `in_range` for one that has ended. `format_period` labels a figure's
    date. Raises DataError if the previous report forecast other prices or periods.
    """
    names = [forecast.series for forecast in result.forecasts]
    # A CSV file has an apostrophe before a name that a spreadsheet would run as a formula.
    unescaped = {f"'{name}": name for name in names} | {name: name for name in names}
    previous = previous.assign(series=[unescaped.get(name, name) for name in previous["series"]])
    reported = previous.loc[previous["is_latest"], "series"].unique().tolist()
    if not set(reported) & set(names):
        raise DataError(
            f"--previous forecasts {format_names(reported, 3)}, and this data has "
            f"{format_names(names, 3)}"
        )
    forecasts, tables = dict(zip(names, result.forecasts, strict=True)), []
    is_same_unit = []
    for name, rows in previous.groupby("series", sort=False):
        if name in forecasts:
            rows = _compare_series(result, forecasts[name], rows, format_period)
            is_same_unit += rows.loc[rows["is_latest"], "is_comparable"].tolist()[:1]
        tables.append(rows)  # A series that is absent today keeps its record.
    if sum(is_same_unit) < len(is_same_unit) / 2:
        raise DataError(
            "--previous started from prices that differ from this data's on the same date: is it "
            "another column, unit, currency or period?"
        )
    table = pd.concat(tables, ignore_index=True)
    if skipped_count := int(table["is_comparable"].eq(False).sum()):
        log.warning(
            "%d earlier forecast(s) are not compared: their starting prices or periods differ from "
            "this data's",
            skipped_count,
        )
    table["revision"] = table["current"] - table["forecast"]
    table["error"] = table["actual"] - table["forecast"]
    is_covered = table["actual"].between(table["p10"], table["p90"]).astype("boolean")
    table["in_range"] = is_covered.mask(table["actual"].isna())
    table = table.astype({"step": int}).rename(columns=VINTAGE_COLUMNS | {"current": "forecast"})
    columns = [*VINTAGE_COLUMNS.values(), "forecast", "revision", "actual", "error", "in_range"]
    return table[[name for name in columns if name != "period" or table[name].notna().any()]]


def _compare_series(
    result: ForecastResult,
    forecast: SeriesForecast,
    rows: pd.DataFrame,
    format_period: Callable[[np.datetime64], str],
) -> pd.DataFrame:
    request, dataset = result.request, result.dataset
    dates, prices = _to_days(forecast.prices.index), forecast.prices.to_numpy()
    rows = rows.assign(as_of=rows["as_of"].fillna(_infer_as_of(rows, dates)))
    rows = rows.drop_duplicates(["as_of", "step"]).sort_values(["as_of", "step"])
    is_same_period = np.concatenate(
        [_match_periods(result, each, format_period) for _, each in rows.groupby("as_of")]
    )
    if not is_same_period[rows["is_latest"]].all():
        raise DataError(
            f"--previous does not forecast the same {request.get_frequency(dataset)} periods: give "
            "the --per and --resample that it was made with"
        )
    origins = calendar.get_period_indices(_to_days(rows["as_of"]), dataset.frequency)
    steps = calendar.get_period_indices(dates, dataset.frequency)
    if (origins[rows["is_latest"]] > steps[-1]).any():
        raise DataError(
            f"--previous is as of {rows['as_of'].max():%Y-%m-%d}, which is after this data's last "
            f"price ({forecast.as_of})"
        )
    origin_prices = pd.Series(prices, steps).reindex(origins).to_numpy()
    is_comparable = is_same_period & _match_unit(rows, origin_prices)

    periods = request.get_period_indices(_to_days(rows["date"]), dataset)
    open_periods = request.get_period_indices(forecast.schedule.dates, dataset)
    outcomes = pd.Series(prices).groupby(request.get_period_indices(dates, dataset)).mean()
    actual = outcomes[outcomes.index < open_periods[0]].reindex(periods)
    current = pd.Series(forecast.forecast, open_periods).reindex(periods)
    return rows.assign(
        is_comparable=is_comparable,
        current=np.where(is_comparable, current, np.nan),
        actual=np.where(is_comparable, actual, np.nan),
    )


def _infer_as_of(rows: pd.DataFrame, dates: np.ndarray) -> pd.Timestamp:
    """For a report that does not state it: the date of the last price before its first step."""
    first = rows.iloc[0]
    observed_count = 0 if np.isnan(first["observed"]) else int(first["observed"])
    index = np.searchsorted(dates, _to_days(rows["date"])[0]) + observed_count - 1
    if not 0 <= index < len(dates):
        return first["date"] - pd.Timedelta(days=1)
    return pd.Timestamp(dates[index])


def _match_periods(
    result: ForecastResult, rows: pd.DataFrame, format_period: Callable[[np.datetime64], str]
) -> np.ndarray:
    """(rows,): whether one report's figures are of the kind that `result` has."""
    dates = _to_days(rows["date"])
    if result.request.per:
        is_match = rows["period"].tolist() == [format_period(date) for date in dates]
    else:
        dates = np.append(_to_days(rows["as_of"])[0], dates)
        gaps = np.diff(calendar.get_period_indices(dates, result.dataset.frequency))
        gaps = gaps / np.diff(rows["step"], prepend=0)
        max_gap = MAX_TRADING_GAP_DAYS if result.dataset.frequency == "daily" else 1
        is_match = rows["period"].isna().all() and 1 <= np.median(gaps) <= max_gap
    return np.full(len(rows), is_match)


def _match_unit(rows: pd.DataFrame, origin_prices: np.ndarray) -> np.ndarray:
    """(rows,): False where a report started from another price than the data has on that date."""
    stated = rows["latest_price"].to_numpy()
    width = (rows["p90"] - rows["p10"]).groupby(rows["as_of"]).transform("first").to_numpy()
    first_forecast = rows.groupby("as_of")["forecast"].transform("first").to_numpy()
    tolerance = np.maximum(PRICE_TOLERANCE * np.abs(stated), width / 2)
    is_different = np.where(
        np.isnan(stated),
        np.abs(first_forecast - origin_prices) > MAX_INTERVAL_WIDTHS * width,
        np.abs(stated - origin_prices) > tolerance,
    )
    return ~is_different


def _to_days(dates: pd.Series | pd.Index) -> np.ndarray:
    return dates.to_numpy().astype("datetime64[D]")
