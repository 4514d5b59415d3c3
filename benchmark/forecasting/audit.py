"""The audit of `forecast`: its cleaning, rolling origins, intervals and choice of model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import itemgetter

import numpy as np

from commodax.benchmark.config.model_factory import Model
from commodax.benchmark.data import Dataset
from commodax.benchmark.evaluation.audit import Outputs, find_changed_outputs, list_cut_origins
from commodax.benchmark.forecasting.backtests import (
    BacktestResults,
    backtest_models,
    finalize_paths,
    find_first_test_index,
)
from commodax.benchmark.forecasting.calendar_groups import count_panel_steps
from commodax.benchmark.forecasting.cleaning import clean_prices
from commodax.benchmark.forecasting.request import ForecastRequest, count_required_steps
from commodax.benchmark.forecasting.series_forecast import build_series_forecasts
from commodax.benchmark.scoring.benchmarks import NO_CHANGE
from commodax.models.history import Windows


@dataclass(frozen=True)
class ForecastAudit:
    """Each `find_*` method describes an output that depends on later data, or returns None."""

    dataset: Dataset  # before cleaning
    request: ForecastRequest
    models: Mapping[str, Model]  # includes NO_CHANGE

    def find_model_leak(self, name: str) -> str | None:
        """Audit the figures and intervals that a model's track record scores."""
        procedure = partial(self._compute_track_record, name)
        return find_changed_outputs(procedure, self.dataset, self._origins)

    def find_selection_leak(self) -> str | None:
        """Audit the scores and the model that the backtest up to an origin would select."""
        return find_changed_outputs(self._compute_selections, self.dataset, self._selection_origins)

    @cached_property
    def _cleaned_prices(self) -> np.ndarray:
        return clean_prices(self.dataset).history.prices

    @cached_property
    def _origins(self) -> np.ndarray:
        """The backtest's origins that have a later date."""
        is_observed = np.isfinite(self._cleaned_prices).any(axis=0)
        origins = np.flatnonzero(is_observed)[:-1]
        return origins[origins >= find_first_test_index(self._cleaned_prices) - 1]

    @property
    def _selection_origins(self) -> np.ndarray:
        """The later half, where there are errors to select by."""
        return self._origins[len(self._origins) // 2 :]

    def _run_backtests(
        self, dataset: Dataset, last_origin: int, models: Mapping[str, Model]
    ) -> tuple[Dataset, BacktestResults]:
        """`dataset` cleaned, and the models' final paths on it."""
        # A later price that cleaning drops stays missing, so that the folds keep their dates.
        is_dropped = np.isnan(self._cleaned_prices)
        is_dropped[:, : last_origin + 1] = False
        prices = np.where(is_dropped, np.nan, dataset.history.prices)
        dataset = clean_prices(replace(dataset, history=replace(dataset.history, prices=prices)))
        step_count = count_panel_steps(dataset, count_required_steps(dataset, self.request))
        return dataset, finalize_paths(backtest_models(dataset.history, models, step_count))

    def _compute_track_record(self, name: str, dataset: Dataset, last_origin: int) -> Outputs:
        models = {each: self.models[each] for each in (name, NO_CHANGE)}
        dataset, results = self._run_backtests(dataset, last_origin, models)
        fixed_models = dict.fromkeys(dataset.series, name)
        series, origins, values = [], [], []
        for each in build_series_forecasts(dataset, self.request, results, fixed_models):
            # A series' last row is the forecast itself, from the fit on all dates.
            past, rows = each.past, slice(-1)
            origins.append(np.searchsorted(dataset.history.dates, past.dates[past.origins[rows]]))
            series.append(np.full(len(origins[-1]), dataset.series.index(each.series)))
            values.append(np.stack([past.forecast, past.low, past.high], axis=-1)[rows])
        windows = Windows(dataset.history, np.concatenate(series), np.concatenate(origins))
        figures, bounds = np.split(np.concatenate(values), [1], axis=-1)
        return Outputs(windows, {"forecasts": figures, "interval bounds": bounds})

    def _compute_selections(self, dataset: Dataset, last_origin: int) -> Outputs:
        dataset, results = self._run_backtests(dataset, last_origin, self.models)
        # In steps, because the steps that calendar periods need depend on the last date.
        request = ForecastRequest(count_required_steps(dataset, self.request))
        series, origins, choices, ratios = [], [], [], []
        for origin in list_cut_origins(self._selection_origins):
            if origin > last_origin:
                break
            past, past_results = _truncate(dataset, results, origin)
            for each in build_series_forecasts(past, request, past_results, {}):
                series.append(dataset.series.index(each.series))
                origins.append(origin)
                choices.append(list(each.scores).index(each.model))
                ratios.append([score.ratios for score in each.scores.values()])
        windows = Windows(dataset.history, np.array(series), np.array(origins))
        return Outputs(windows, {"choices": np.array(choices), "scores": np.array(ratios)})


def _truncate(
    dataset: Dataset, results: BacktestResults, last_index: int
) -> tuple[Dataset, BacktestResults]:
    """Both without the dates after `last_index`."""
    history, rows = dataset.history.span(0, last_index + 1), results.windows.origin <= last_index
    select_rows = itemgetter(np.s_[..., rows, :])
    by_name = {
        name: replace(backtest, prediction=backtest.prediction.map_arrays(select_rows))
        for name, backtest in results.by_name.items()
    }
    windows = Windows(history, results.windows.series[rows], results.windows.origin[rows])
    past = replace(dataset, history=history, same_period=dataset.same_period[:, : last_index + 1])
    return past, replace(results, history=history, windows=windows, by_name=by_name)
