"""`commodax forecast`, as a function."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from commodax.benchmark.config.composer import Composer
from commodax.benchmark.data import build_data_config
from commodax.benchmark.data.config import Source, to_list
from commodax.benchmark.data.input_files import list_input_files
from commodax.benchmark.errors import convert_system_exit
from commodax.benchmark.forecasting.backtests import (
    DEFAULT_MODEL,
    backtest_models,
    finalize_paths,
    list_default_models,
)
from commodax.benchmark.forecasting.budget.planner import BudgetPlan
from commodax.benchmark.forecasting.budget.request import BudgetRequest
from commodax.benchmark.forecasting.calendar_groups import count_panel_steps
from commodax.benchmark.forecasting.candidates import (
    build_candidates,
    check_model_overrides,
    use_jax_if_needed,
)
from commodax.benchmark.forecasting.drivers import add_drivers
from commodax.benchmark.forecasting.inputs import CURRENCY_MODELS, allows_currencies, load_inputs
from commodax.benchmark.forecasting.previous_report import read_previous_report
from commodax.benchmark.forecasting.request import (
    ForecastRequest,
    count_required_steps,
    parse_fiscal_start,
    resolve_horizon,
)
from commodax.benchmark.forecasting.result import ForecastResult
from commodax.benchmark.forecasting.revisions import compare_with_previous
from commodax.benchmark.forecasting.saved import SavedModels
from commodax.benchmark.forecasting.saved_checks import (
    check_plain_overrides,
    create_restricted_composer,
)
from commodax.benchmark.forecasting.series_forecast import build_series_forecasts
from commodax.benchmark.io.files import check_outputs, match_zip_member
from commodax.benchmark.report.forecast import export
from commodax.benchmark.report.forecast.budget_wording import list_budget_notes
from commodax.benchmark.report.forecast.formatting import format_period
from commodax.benchmark.report.forecast.frames import build_forecast_frame
from commodax.benchmark.report.forecast.notes import list_all_notes
from commodax.benchmark.report.forecast.verdicts import describe_verdict
from commodax.benchmark.scoring.benchmarks import NO_CHANGE
from commodax.optimizers.errors import ConfigError


def forecast(data: Source, horizon: int | None = None, **options: Any) -> pd.DataFrame:
    """Forecast beyond the last date, and return the rows of forecast.csv.

    `data` is a DataFrame, a file or a dataset's name. `options` are the command's flags, such as
    `per="quarter"`, `levels=[5, 95]`, `model="lstm"`, `out="report"` and `target="Price"`.
    The frame's `attrs` hold the "verdicts", by series, and the "notes". With `scenario`, they also
    hold each driver's estimated "effects".
    """
    result = compute_forecast(data, horizon, **options)
    frame = build_forecast_frame(result)
    verdicts = {each.series: describe_verdict(result, each) for each in result.forecasts}
    frame.attrs = {"verdicts": verdicts, "notes": list_all_notes(result)}
    if result.budget:
        frame.attrs["notes"] += list_budget_notes(result.budget, result)
        frame.attrs["effects"] = result.budget.build_effect_table().to_dict("records")
    return frame


@convert_system_exit()
def compute_forecast(
    data: Source,
    horizon: int | None = None,
    *,
    per: str | None = None,
    levels: float | Sequence[float] = (),
    above: float | Sequence[float] = (),
    below: float | Sequence[float] = (),
    fiscal_start: int | str | None = None,
    weight: Any = None,
    scenario: Any = None,
    touch: float | Sequence[float] = (),
    model: str | None = None,
    overrides: str | Sequence[str] = (),
    config_dir: str | Path | None = None,
    out: str | Path | None = None,
    title: str | None = None,
    previous: str | Path | None = None,
    save: str | Path | None = None,
    load: str | Path | None = None,
    **flags: Any,
) -> ForecastResult:
    """The command's whole result. The report is written to the directory `out`, if given."""
    config, overrides = build_data_config(data, **flags), to_list(overrides)
    _check_options(model, overrides, bool(save), bool(load))
    budget_request = BudgetRequest.parse(weight, scenario, touch)
    config = budget_request.apply_default_targets(config)
    if out or save:
        input_files = list_input_files(data, config) + ([Path(load)] if load else [])
        input_files += budget_request.list_input_files()
        _check_output_paths(out, save, input_files, has_previous=bool(previous))
    previous_rows = read_previous_report(Path(previous)) if previous else None
    saved = SavedModels.read(Path(load)) if load else None
    if saved:
        horizon, per, overrides = horizon or saved.horizon, per or saved.per, saved.overrides
        fiscal_start = fiscal_start or (saved.fiscal_start if per == saved.per else None)
    levels, above, below = (tuple(map(float, to_list(each))) for each in (levels, above, below))
    request = ForecastRequest(
        resolve_horizon(horizon, per), per, levels, above, below, parse_fiscal_start(fiscal_start)
    )
    model_names = saved.models if saved else [model or DEFAULT_MODEL]
    uses_auto = any(name in model_names for name in CURRENCY_MODELS)
    dataset = load_inputs(config, uses_auto and allows_currencies(flags), saved)
    step_count = count_required_steps(dataset, request)
    plan = BudgetPlan.create(budget_request, dataset, config, request) if budget_request else None

    if saved:
        names = [name for name in saved.models if name != NO_CHANGE]
    else:
        names = [model] if model else list_default_models(dataset.history)
    with use_jax_if_needed(names, overrides):
        if saved:
            composer = create_restricted_composer(names, overrides, config_dir)
            models = build_candidates(names, overrides, composer)
            backtests, fixed_models = saved.resume(dataset, models, step_count), saved.choices
        else:
            models = build_candidates(names, overrides, Composer(config_dir), check_overrides=True)
            panel_step_count = count_panel_steps(dataset, step_count)
            backtests = backtest_models(dataset.history, models, panel_step_count)
            fixed_models = dict.fromkeys(dataset.series, model) if model else {}
        final_backtests = finalize_paths(backtests)
        forecasts = build_series_forecasts(dataset, request, final_backtests, fixed_models)
        forecasts = add_drivers(dataset, backtests, forecasts)

    fitted_until = np.datetime64(saved.until) if saved else None
    result = ForecastResult(dataset, request, forecasts, title, fitted_until)
    if plan:
        result = plan.extend_result(result, final_backtests)
    if previous_rows is not None:
        revisions = compare_with_previous(result, previous_rows, partial(format_period, result))
        result = replace(result, revisions=revisions)
    if out:
        export.write_forecast_report(result, Path(out))
    if save:
        choices = {each.series: each.model for each in forecasts}
        saved = SavedModels.from_backtest(dataset, request, overrides, backtests, choices, config)
        saved.write(Path(save))
    return result


def _check_options(model: str | None, overrides: list[str], saves: bool, loads: bool) -> None:
    if loads and (model or overrides or saves):
        raise ConfigError("--load uses the model as it was saved: leave out --model and --save")
    check_model_overrides(model, overrides)
    if saves:
        check_plain_overrides(overrides)


def _check_output_paths(
    out: str | Path | None, save: str | Path | None, input_files: list[Path], has_previous: bool
) -> None:
    """Raise ConfigError, before any fitting, if `out` or `save` is unusable or holds user data."""
    report_files = export.list_report_files(Path(out), has_previous) if out else {}
    check_outputs("--out", report_files, input_files)
    if save:
        check_outputs("--save", {Path(save): match_zip_member("index.npy")}, input_files)
        if any(path.resolve().is_relative_to(Path(save).resolve()) for path in report_files):
            raise ConfigError(f"--save {save} is part of the report in {out}: choose another path")
