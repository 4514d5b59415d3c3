"""Dates, prices and ratios as the forecast report writes them."""

import math
from functools import lru_cache

import numpy as np
import pandas as pd

from commodax.benchmark.data import calendar
from commodax.benchmark.data.calendar import Frequency
from commodax.benchmark.forecasting.result import ForecastResult, SeriesForecast
from commodax.benchmark.report.text import BLANK

SAME = "the same"
NUMBER_WORDS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
STEP_UNITS = calendar.UNITS | {"daily": "trading day"}


def format_date(result: ForecastResult, date: np.datetime64) -> str:
    """A date of the data."""
    return format_at_frequency(date, result.dataset.frequency)


def format_period(result: ForecastResult, date: np.datetime64) -> str:
    """The date or period of a figure."""
    request = result.request
    if request.fiscal_start == 1:
        return format_at_frequency(date, request.get_frequency(result.dataset))
    month_index = int(np.datetime64(date, "M").astype(np.int64)) + 1 - request.fiscal_start
    year, month = divmod(1970 * 12 + month_index, 12)
    return f"Q{month // 3 + 1} " * (request.per == "quarter") + f"FY{year}/{(year + 1) % 100:02}"


def format_at_frequency(date: np.datetime64, frequency: Frequency) -> str:
    """Such as "2024", "Q1 2024", "Jan 2024" or "5 Jan 2024"."""
    return _format_day_number(int(np.datetime64(date, "D").astype(np.int64)), frequency)


def format_lead(result: ForecastResult, figure: int) -> str:
    """How far ahead the figure with this index lies."""
    if result.request.per:
        return f"for the {'final' if figure else 'first'} {result.request.per}'s average"
    number = NUMBER_WORDS[figure] if figure < len(NUMBER_WORDS) else figure + 1
    return f"{number} {STEP_UNITS[result.dataset.frequency]}{'s' * (figure > 0)} ahead"


def list_key_figures(forecast: SeriesForecast) -> list[int]:
    """The indices of the first figure and the last, without a repeat."""
    return sorted({0, len(forecast.forecast) - 1})


def format_price(value: float, forecast: SeriesForecast) -> str:
    return BLANK if np.isnan(value) else f"{value:z,.{count_decimals(forecast)}f}"


def format_signed_price(value: float, forecast: SeriesForecast, extra_decimals: int = 0) -> str:
    """With its sign, unless it rounds to 0."""
    if np.isnan(value):
        return BLANK
    decimals = count_decimals(forecast) + extra_decimals
    return f"{value:{'+' if round(value, decimals) else 'z'},.{decimals}f}"


def count_decimals(forecast: SeriesForecast) -> int:
    """The decimals that give a series' recent prices about four significant digits."""
    magnitude = np.abs(forecast.prices.to_numpy()[-12:]).mean()
    return max(3 - math.floor(math.log10(magnitude)), 0) if magnitude > 0 else 2


def format_change(value: float, forecast: SeriesForecast) -> str:
    """From the latest price: in percent if that is positive."""
    if forecast.latest_price <= 0:
        return format_signed_price(value - forecast.latest_price, forecast)
    change = value / forecast.latest_price - 1
    return f"{change:+.1%}" if abs(change) >= 0.0005 else "0.0%"


def format_difference(ratio: float) -> str:
    """A relative RMSE, as how much lower or higher the error is."""
    if np.isnan(ratio):
        return BLANK
    if abs(ratio - 1) < 0.0005:
        return SAME
    return f"{abs(ratio - 1):.1%} {'lower' if ratio < 1 else 'higher'}"


def format_probability(probability: float) -> str:
    return "<2%" if probability < 0.015 else ">98%" if probability > 0.985 else f"{probability:.0%}"


def format_number(value: float) -> str:
    """Without trailing zeros, as in a column's name."""
    return np.format_float_positional(float(value), trim="-")


@lru_cache(maxsize=4096)
def _format_day_number(day_number: int, frequency: Frequency) -> str:
    day = pd.Timestamp(np.datetime64(day_number, "D"))
    if frequency == "half-yearly":
        return f"H{(day.quarter + 1) // 2} {day.year}"
    if frequency in ("quarterly", "yearly"):
        return f"Q{day.quarter} " * (frequency == "quarterly") + str(day.year)
    return f"{day.day} " * (frequency != "monthly") + f"{day.month_name()[:3]} {day.year}"
