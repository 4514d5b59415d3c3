"""From a budget request and the base case's backtest to a `Budget`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from commodax.benchmark.data import Dataset, get_future_dates
from commodax.benchmark.data.drivers import DriverFinder
from commodax.benchmark.data.scenarios import read_scenario
from commodax.benchmark.data.sources import label_errors
from commodax.benchmark.forecasting.backtests import BacktestResults, ModelBacktest
from commodax.benchmark.forecasting.budget.assumptions import build_assumptions
from commodax.benchmark.forecasting.budget.basket import (
    BASKET,
    forecast_weighted_sum,
    index_rows,
    resolve_weights,
)
from commodax.benchmark.forecasting.budget.conditioning import (
    ConditionalPaths,
    ScenarioModel,
    adjust_for_scenario_distance,
    condition_paths,
    fit_scenario,
    match_base_calibration,
)
from commodax.benchmark.forecasting.budget.request import BASE_CASE, BudgetRequest
from commodax.benchmark.forecasting.budget.result import Budget, Case
from commodax.benchmark.forecasting.budget.touch import estimate_touch_probabilities
from commodax.benchmark.forecasting.calendar_groups import count_panel_steps
from commodax.benchmark.forecasting.drivers import EXACT, REMAINDER
from commodax.benchmark.forecasting.request import (
    ForecastRequest,
    build_schedule,
    count_required_steps,
)
from commodax.benchmark.forecasting.result import Driver, ForecastResult, SeriesForecast
from commodax.benchmark.forecasting.series_forecast import build_series_forecasts
from commodax.benchmark.scoring.benchmarks import NAIVE_MODELS, can_read_covariates
from commodax.models.forecast import Forecast
from commodax.models.volatility import estimate_volatility

COMBINED = "combined"  # the model of a basket whose series use different models
CONDITIONAL = "conditional"  # the model of a scenario's forecasts


@dataclass(frozen=True, eq=False)
class BudgetPlan:
    """A budget request, validated against the data before any model is fitted."""

    dataset: Dataset
    request: ForecastRequest
    weights: Mapping[str, float]
    scenarios: list[ScenarioModel]
    touch_prices: tuple[float, ...]
    step_count: int  # of each series' own dates, as from `count_required_steps`
    step_dates: np.ndarray

    @classmethod
    def create(
        cls,
        options: BudgetRequest,
        dataset: Dataset,
        config: Mapping[str, Any],
        request: ForecastRequest,
    ) -> "BudgetPlan":
        """Read the scenarios and estimate their effects. `config` is the dataset's."""
        weights = resolve_weights(dataset, options.weights)
        step_count = count_required_steps(dataset, request)
        dates = get_future_dates(dataset, count_panel_steps(dataset, step_count))
        used_count = len(dates)
        if request.per:
            origin = len(dataset.history) - 1
            used_count = int(build_schedule(dataset, request, origin, len(dates)).delays[-1])
        finder, models = DriverFinder(dataset, config), []
        for name, source in options.scenarios.items():
            scenario = read_scenario(name, source, dataset, config)
            if scenario.is_data_file:
                notes = tuple(
                    note for note in dataset.notes if note not in dataset.future_row_notes
                )
                dataset = replace(dataset, notes=notes)
            assumptions = build_assumptions(scenario, finder, dataset, dates, used_count)
            with label_errors(scenario.label):
                models.append(fit_scenario(name, assumptions, dataset, used_count))
        prices = options.touch_prices
        return cls(dataset, request, weights, models, prices, step_count, dates[:used_count])

    def extend_result(self, result: ForecastResult, backtests: BacktestResults) -> ForecastResult:
        """Add to `result`, which came from `backtests`. Its own forecasts are not changed."""
        builder = _CaseBuilder(self, backtests, result.forecasts)
        cases = [builder.build_base_case(), *map(builder.build_scenario_case, self.scenarios)]
        budget = Budget(self.dataset.series, self.weights, cases, self.step_dates)
        return replace(
            result,
            dataset=self.dataset,
            forecasts=cases[0].forecasts,
            touch_probabilities=cases[0].touch_probabilities,
            budget=budget if self.weights or self.scenarios else None,
        )


@dataclass(frozen=True, eq=False)
class _CaseBuilder:
    plan: BudgetPlan
    backtests: BacktestResults
    base: list[SeriesForecast]
    _base_alone: dict[tuple[str, ForecastRequest], SeriesForecast] = field(default_factory=dict)
    _gap_corrections: dict[ForecastRequest, np.ndarray] = field(default_factory=dict)

    def build_base_case(self) -> Case:
        plan = self.plan
        models = {self._models[name] for name in plan.weights}
        model = models.pop() if len(models) == 1 else COMBINED

        def forecast_basket(request: ForecastRequest) -> list[SeriesForecast]:
            if not plan.weights:
                return []
            return [self._forecast_sum(BASKET, request, model, self._base_paths)]

        steps = []
        if plan.touch_prices:
            steps = self._base_steps + forecast_basket(self._step_request)
        forecasts = [*map(self._add_basket_drivers, forecast_basket(plan.request)), *self.base]
        return Case(
            BASE_CASE, forecasts, self._estimate_touches(forecasts, steps, self._base_paths)
        )

    def build_scenario_case(self, model: ScenarioModel) -> Case:
        conditional = condition_paths(model, self.backtests.windows, self._base_paths)

        def forecast_all(request: ForecastRequest) -> list[SeriesForecast]:
            return [self._forecast_scenario(n, request, model, conditional) for n in self._sums]

        forecasts = forecast_all(self.plan.request)
        steps = forecast_all(self._step_request) if self.plan.touch_prices else []
        touches = self._estimate_touches(forecasts, steps, conditional.paths)
        return Case(model.name, forecasts, touches, model)

    @cached_property
    def _models(self) -> dict[str, str]:
        return {forecast.series: forecast.model for forecast in self.base}

    @cached_property
    def _sums(self) -> dict[str, Mapping[str, float]]:
        """The weights of each forecast series. Any but the basket is a sum of itself alone."""
        sums: dict[str, Mapping[str, float]] = {name: {name: 1.0} for name in self._models}
        return ({BASKET: self.plan.weights} if self.plan.weights else {}) | sums

    @cached_property
    def _base_paths(self) -> np.ndarray:
        """(N, steps): each row's path by the model that was selected for its series."""
        paths = np.empty((len(self.backtests.windows), self.backtests.step_count))
        row_models = np.array([self._models.get(name, "") for name in self.plan.dataset.series])
        row_models = row_models[self.backtests.windows.series]
        for model in set(self._models.values()):
            paths[row_models == model] = self.backtests.by_name[model].paths[row_models == model]
        return paths

    @property
    def _step_request(self) -> ForecastRequest:
        return ForecastRequest(self.plan.step_count)

    @cached_property
    def _base_steps(self) -> list[SeriesForecast]:
        """The base case with a figure for each step."""
        dataset, request = self.plan.dataset, self._step_request
        return build_series_forecasts(dataset, request, self.backtests, self._models)

    def _get_base_pair(
        self, name: str, request: ForecastRequest
    ) -> tuple[SeriesForecast, SeriesForecast]:
        """A series' base case as reported, and as calibrated on that series alone."""
        reported = self.base if request is self.plan.request else self._base_steps
        if (name, request) not in self._base_alone:
            alone = self._forecast_sum(name, request, COMBINED, self._base_paths)
            self._base_alone[name, request] = alone
        return reported[list(self._models).index(name)], self._base_alone[name, request]

    def _forecast_sum(
        self, name: str, request: ForecastRequest, model: str, paths: np.ndarray
    ) -> SeriesForecast:
        plan, by_name = self.plan, self.backtests.by_name
        # A sum reads covariates, and so inherits a likely leak, if any of its components does.
        names = sorted(
            {self._models[series] for series in self._sums[name]}.difference(NAIVE_MODELS)
        )
        models = filter(None, (by_name[each].model for each in names))
        representative = max(models, key=lambda m: can_read_covariates(m.settings), default=None)
        derived = ModelBacktest(Forecast(paths), representative)
        naive = {key: each for key, each in by_name.items() if key in NAIVE_MODELS}
        backtests = replace(self.backtests, by_name=naive | {model: derived})
        forecast = forecast_weighted_sum(
            name, self._sums[name], plan.dataset, backtests, request, model
        )
        if name != BASKET or not plan.weights or not request.per:
            return forecast
        # A period's average over the common dates differs from the weighted sum of the series' own
        # averages if one has a gap. The base case is built first, and sets the correction.
        if request not in self._gap_corrections:
            figures = {each.series: each.forecast for each in self.base}
            total = sum(weight * figures[series] for series, weight in plan.weights.items())
            self._gap_corrections[request] = total - forecast.forecast
        correction = self._gap_corrections[request]
        percentiles = {level: values + correction for level, values in forecast.percentiles.items()}
        return replace(forecast, forecast=forecast.forecast + correction, percentiles=percentiles)

    def _add_basket_drivers(self, basket: SeriesForecast) -> SeriesForecast:
        """Each series' share of the basket's change. Differing calendars leave a remainder."""
        weights = self.plan.weights
        drivers = [
            Driver(each.series, EXACT, weights[each.series] * (each.forecast - each.latest_price))
            for each in self.base
            if each.series in weights
        ]
        total = basket.latest_price + sum(driver.contribution for driver in drivers)
        if not np.allclose(total, basket.forecast, rtol=1e-9, atol=1e-9):
            drivers.append(Driver(REMAINDER, EXACT, basket.forecast - total))
        return replace(basket, drivers=tuple(drivers))

    def _forecast_scenario(
        self,
        name: str,
        request: ForecastRequest,
        model: ScenarioModel,
        conditional: ConditionalPaths,
    ) -> SeriesForecast:
        """Calibrated alone, as the drivers explain a different share of each series' errors."""
        forecast = self._forecast_sum(name, request, CONDITIONAL, conditional.paths)
        if set(self._sums[name]) <= model.fixed_series:
            return replace(
                forecast, percentiles=dict.fromkeys(forecast.percentiles, forecast.forecast)
            )
        if name in self._models and (len(self.base) > 1 or self.base[0].has_own_quantiles):
            forecast = match_base_calibration(forecast, *self._get_base_pair(name, request))
        return adjust_for_scenario_distance(forecast, self._index_weights(name), model, conditional)

    def _index_weights(self, name: str) -> dict[int, float]:
        series = self.plan.dataset.series
        return {series.index(each): weight for each, weight in self._sums[name].items()}

    def _estimate_touches(
        self, forecasts: list[SeriesForecast], steps: list[SeriesForecast], paths: np.ndarray
    ) -> dict[str, dict[float, np.ndarray]]:
        """`steps` are the same series as `forecasts` with a figure for each step, or empty."""
        if not steps:
            return {}
        history, windows = self.backtests.history, self.backtests.windows
        errors = history.future(windows, paths.shape[1]) - paths
        sizes = estimate_volatility(history).size[windows.series, windows.origin]
        all_rows = index_rows(windows, history.prices.shape)
        schedules, touches = {each.series: each.schedule for each in forecasts}, {}
        for forecast in steps:
            weights = self._index_weights(forecast.series)
            rows, factors = all_rows[list(weights)], np.array(list(weights.values()))
            rows = rows[:, (rows >= 0).all(axis=0)]
            scaled = (
                np.tensordot(factors, errors[rows], 1) / (np.abs(factors) @ sizes[rows])[:, None]
            )
            touches[forecast.series] = estimate_touch_probabilities(
                forecast, scaled, schedules[forecast.series], self.plan.touch_prices
            )
        return touches
