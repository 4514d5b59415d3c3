"""The sentences that state a forecast, its date and its drivers."""

import numpy as np

from commodax.benchmark.forecasting.drivers import OCCLUSION
from commodax.benchmark.forecasting.result import ForecastResult, SeriesForecast
from commodax.benchmark.report.forecast.formatting import (
    STEP_UNITS,
    format_at_frequency,
    format_date,
    format_difference,
    format_period,
    format_price,
    format_probability,
    format_signed_price,
)
from commodax.benchmark.report.forecast.verdicts import list_interval_warnings
from commodax.benchmark.report.text import format_count

MAX_LISTED_DRIVERS = 3


def describe_as_of(result: ForecastResult) -> str:
    """The date of the data, and its age on the issue date."""
    as_of = max(forecast.as_of for forecast in result.forecasts)
    issue_date = format_at_frequency(result.issue_date, "daily")
    return (
        f"As of {format_date(result, as_of)}. On {issue_date}, "
        f"when this was made, the data was {format_count(result.get_data_age(as_of), 'day')} old."
    )


def describe_forecast(result: ForecastResult, forecast: SeriesForecast) -> str:
    """The next figure with its interval and the probability of a rise, then the last figure."""

    def format_figure(figure: int) -> tuple[str, ...]:
        period = format_period(result, forecast.schedule.dates[figure])
        values = forecast.forecast, forecast.percentiles[10], forecast.percentiles[90]
        subject = f"the average over {period}" if result.request.per else period
        return subject, *(format_price(each[figure], forecast) for each in values)

    latest_price = format_price(forecast.latest_price, forecast)
    sentences = [
        "The forecast for {} is {}, with an 80% chance of lying between {} and {}.".format(
            *format_figure(0)
        ),
        *list_interval_warnings(result, forecast),
        f"The chance of a rise from the latest price, {latest_price} "
        f"({format_date(result, forecast.as_of)}), is "
        f"{format_probability(forecast.probability_up[0])}.",
    ]
    if len(forecast.forecast) > 1:
        sentences.append("The forecast for {} is {}, between {} and {}.".format(*format_figure(-1)))
    return " ".join(sentences)


def describe_averages(result: ForecastResult, forecast: SeriesForecast) -> list[str]:
    """With `per`: what is known of the first period, or else how the one before it compares."""
    if not result.request.per:
        return []
    if forecast.observed_count:
        period = format_period(result, forecast.schedule.dates[0])
        steps = format_count(forecast.observed_count, STEP_UNITS[result.dataset.frequency])
        return [f"The average for {period} counts {steps} already observed."]
    sentences = _describe_final_average(result, forecast)
    if not np.isnan(forecast.previous_average_ratio):
        sentences.append(
            f"Against repeating the previous {result.request.per}'s average, a weaker benchmark "
            "than the latest price, the error was "
            f"{format_difference(forecast.previous_average_ratio)}."
        )
    return sentences


def describe_drivers(result: ForecastResult, forecast: SeriesForecast) -> list[str]:
    """The largest contributions to the next figure, and every covariate in use."""
    ranked = sorted(forecast.drivers, key=lambda driver: -abs(driver.contribution[0]))
    terms = [
        f"{driver.name} ({format_signed_price(driver.contribution[0], forecast, 1)})"
        for driver in ranked[:MAX_LISTED_DRIVERS]
        if driver.contribution[0]
    ]
    sentences = []
    if terms:
        period = format_period(result, forecast.schedule.dates[0])
        change = format_signed_price(forecast.forecast[0] - forecast.latest_price, forecast, 1)
        source = "mainly " * (len(ranked) > MAX_LISTED_DRIVERS)
        sentences.append(
            f"The change of {change} for {period} comes {source}from {', '.join(terms)}."
        )
    if covariates := [driver.name for driver in ranked if driver.is_covariate]:
        sentences.append(f"Other data that the model uses: {'; '.join(covariates)}.")
    return sentences


def describe_driver_method(forecast: SeriesForecast) -> str:
    if any(driver.method == OCCLUSION for driver in forecast.drivers):
        method = (
            "Each input's part is what the forecast loses when that input alone is held at its "
            "average. The remainder comes from inputs acting together."
        )
    else:
        method = "The parts are the terms of the model's own equation."
    return f"{method} They show what the model leans on, not what causes the price."


def describe_panel_covariates(result: ForecastResult) -> list[str]:
    """Every covariate that any series' model uses."""
    names = [d.name for forecast in result.forecasts for d in forecast.drivers if d.is_covariate]
    uses = [f"{name} ({names.count(name):,} series)" for name in dict.fromkeys(names)]
    return [f"Other data that the models use: {'; '.join(uses)}."] if uses else []


def _describe_final_average(result: ForecastResult, forecast: SeriesForecast) -> list[str]:
    """The average of the period that the latest price completes."""
    request, dataset = result.request, result.dataset
    periods = request.get_period_indices(forecast.prices.index.to_numpy("datetime64[D]"), dataset)
    if request.get_frequency(dataset) == dataset.frequency or periods[0] == periods[-1]:
        return []
    average = format_price(forecast.prices[periods == periods[-1]].mean(), forecast)
    return [f"The average for {format_period(result, forecast.as_of)} is final, at {average}."]
