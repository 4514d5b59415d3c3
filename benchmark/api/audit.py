"""`commodax audit`, as functions."""

__lazy_modules__ = ["commodax.benchmark.sweep.arguments", "commodax.benchmark.sweep.audit"]

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from commodax.benchmark.config.composer import Composer
from commodax.benchmark.data import build_data_config, load_dataset
from commodax.benchmark.data.config import Source, apply_covariate_default, to_list
from commodax.benchmark.errors import convert_system_exit
from commodax.benchmark.evaluation.audit import run_audit
from commodax.benchmark.forecasting.audit import ForecastAudit
from commodax.benchmark.forecasting.backtests import DEFAULT_MODEL, list_default_models
from commodax.benchmark.forecasting.candidates import (
    build_candidates,
    check_model_overrides,
    use_jax_if_needed,
)
from commodax.benchmark.forecasting.inputs import CURRENCY_MODELS, allows_currencies, load_inputs
from commodax.benchmark.forecasting.request import (
    ForecastRequest,
    count_required_steps,
    resolve_horizon,
)
from commodax.benchmark.sweep.arguments import create_sweep
from commodax.benchmark.sweep.audit import audit_sweep

SELECTION_ROW = "model selection"


def audit(
    data: pd.DataFrame | str | Path | None = None,
    overrides: Sequence[str] = (),
    *,
    config_dir: str | Path | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Audit the rows that `run` would make from the same arguments, and store the results.

    `result` is "passes", "looks ahead" or "failed", and `detail` says why.
    """
    return audit_sweep(create_sweep(data, overrides, config_dir, options))


@convert_system_exit()
def audit_forecast(
    data: Source,
    horizon: int | None = None,
    *,
    per: str | None = None,
    model: str | None = None,
    overrides: str | Sequence[str] = (),
    config_dir: str | Path | None = None,
    **flags: Any,
) -> pd.DataFrame:
    """Audit what `forecast` would do with the same arguments. Nothing is stored.

    There is a row for each candidate model and, without `model`, one for the choice among them.
    """
    config, overrides = build_data_config(data, **flags), to_list(overrides)
    check_model_overrides(model, overrides)
    request = ForecastRequest(resolve_horizon(horizon, per), per)
    uses_auto = (model or DEFAULT_MODEL) in CURRENCY_MODELS
    dataset = load_inputs(config, uses_auto and allows_currencies(flags), None)
    count_required_steps(dataset, request)
    names = [model] if model else list_default_models(dataset.history)
    # The audit repeats the cleaning, so it starts from the prices as they were read.
    raw = load_dataset(apply_covariate_default(config)).history
    history = replace(dataset.history, prices=raw.prices, closes=raw.closes, curve=raw.curve)
    with use_jax_if_needed(names, overrides):
        models = build_candidates(names, overrides, Composer(config_dir), check_overrides=True)
        auditor = ForecastAudit(replace(dataset, history=history), request, models)
        checks = {name: partial(auditor.find_model_leak, name) for name in models}
        checks |= {} if model else {SELECTION_ROW: partial(auditor.find_selection_leak)}
        rows = [{"model": name, **run_audit(check)._asdict()} for name, check in checks.items()]
    return pd.DataFrame(rows)
