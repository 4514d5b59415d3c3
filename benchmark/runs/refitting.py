"""A stored run's fitted state, recovered by fitting its seed again.

A store holds no weights: 1,000 seeds of a network would take gigabytes. A seed is deterministic, so
it is refitted, and the state is used only if it reproduces the run's stored forecasts.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd

from commodax.benchmark import runtime
from commodax.benchmark.config.composer import OWN_FILE, Composer, Config
from commodax.benchmark.data.dataset import Dataset
from commodax.benchmark.evaluation.backtest import run_backtest
from commodax.benchmark.store import Record, Store
from commodax.benchmark.store.components import list_targets
from commodax.benchmark.store.identity import list_outdated_components
from commodax.benchmark.store.redaction import get_redacted_name
from commodax.benchmark.sweep.job import Job
from commodax.benchmark.sweep.planner import Planner
from commodax.models.forecaster import Forecaster
from commodax.models.history import History
from commodax.optimizers.errors import DataError, StoreError

MAX_RELATIVE_DIFFERENCE = 1e-5  # of the highest price: float32 rounding, and no other training run

type DataSource = str | Path | pd.DataFrame


@dataclass(frozen=True)
class RefittedRun:
    """The run's first fit, which is its only one unless it has `refit`."""

    forecaster: Forecaster
    state: Any
    dataset: Dataset
    history: History  # the whole data, as the protocol presents it
    max_difference: float  # between its forecasts and the stored ones, in the price's units


def refit_run(
    store: Store,
    record: Record,
    files: Sequence[DataSource] = (),
    config_dir: str | Path | None = None,
) -> RefittedRun:
    """Raises StoreError or DataError unless the refit reproduces the stored forecasts.

    Each of `files` replaces the run's file of the same name, or else its target's file.
    """
    config = _compose_config(record, Composer(config_dir, import_from_cwd=config_dir is not None))
    data = _restore_files(config.values["data"], files)
    values = config.values | {"data": data, "store": str(store.path)}
    try:
        job = Planner().plan_job(replace(config, values=values))
    except (DataError, OSError) as error:
        raise DataError(f"cannot read the run's data, so name it with --file: {error}") from error
    if job.board.data != record.board.data:
        raise DataError(
            f"{record.board.dataset} is not the data that the run used (hash {job.board.data}, and "
            f"not {record.board.data}): name the original files with --file"
        )
    backtest, forecaster = job.backtest, job.model.forecaster
    with runtime.use_device(job.spec.device) as device:
        first_origin = int(backtest.windows.origin[0])
        result = run_backtest(forecaster, backtest, (record.seed,), last_origin=first_origin)
    stored = np.full(backtest.actual.shape, np.nan)
    stored[~np.isnan(backtest.actual)] = store.read_forecasts(record, ["forecast"])[0].to_numpy()
    rows = next(backtest.generate_folds()).rows
    difference = float(np.abs(result.forecasts[0] - stored)[rows][~np.isnan(stored[rows])].max())
    if not difference <= MAX_RELATIVE_DIFFERENCE * np.nanmax(np.abs(backtest.history.prices)):
        raise StoreError(
            f"refitting {record.model} gives forecasts up to {difference:.3g} from the stored "
            f"ones, so its weights are not the run's: {_explain_difference(record, job, device)}"
        )
    state = result.first_fit.state
    return RefittedRun(forecaster, state, backtest.dataset, backtest.history, difference)


def _compose_config(record: Record, composer: Composer) -> Config:
    """The stored configuration, with today's defaults for keys that were added since.

    A store may come from someone else, so it can name only code that the composed files name.
    """
    choices = {"model": record.model, "data": OWN_FILE}
    if "optimizer._target_" in record.settings:
        for optimizer in composer.list_options("optimizer"):
            if record.model.endswith(f"-{optimizer}"):
                choices["model"] = record.model.removesuffix(f"-{optimizer}")
                choices["optimizer"] = optimizer
    choices |= {g: record.settings[g] for g in ("decomposition", "select") if g in record.settings}
    for group, choice in choices.items():
        if group != "data" and choice not in composer.list_options(group):
            raise StoreError(
                f"the run used {group}={choice}, which is not built in: name the directory of its "
                "YAML file with -cd"
            )
    config = composer.compose([f"{group}={choice}" for group, choice in choices.items()])
    stored = {key: value for key, value in record.config.items() if key != "likely_leaks"}
    # A group that the model does not use may hold any choice.
    unused = {"optimizer", "decomposition", "select"} - choices.keys()
    values = _merge_values(config.values, {k: v for k, v in stored.items() if k not in unused})
    if "${" in json.dumps(stored):  # A stored one is resolved, and an interpolation can name code.
        raise StoreError("the run's configuration holds an unresolved interpolation")
    if unknown := sorted(set(list_targets(values)) - set(list_targets(config.values))):
        raise StoreError(
            f"the run names the code {unknown[0]}, and model/{choices['model']}.yaml does not: "
            "write a YAML file of that name that does, and name its directory with -cd"
        )
    return replace(config, values=values)


def _merge_values(defaults: Any, stored: Any) -> Any:
    if not (isinstance(defaults, dict) and isinstance(stored, dict)):
        return stored
    return defaults | {
        key: _merge_values(defaults.get(key), value) for key, value in stored.items()
    }


def _restore_files(data: dict[str, Any], files: Sequence[DataSource]) -> dict[str, Any]:
    """`data` with `files` in it, and with the names of other files whose directory was redacted."""
    paths = {Path(file).name: str(file) for file in files if not isinstance(file, pd.DataFrame)}
    used_names = set()

    def restore_value(value: Any, key: str) -> Any:
        if isinstance(value, dict):
            return {name: restore_value(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [restore_value(item, key) for item in value]
        if not isinstance(value, str) or key not in ("file", "with", "exchange_rate", "deflate"):
            return value
        value = get_redacted_name(value) or value
        used_names.add(name := PureWindowsPath(value).name)
        return paths.get(name, value)

    restored = restore_value(data, "")
    others = [f for f in files if isinstance(f, pd.DataFrame) or Path(f).name not in used_names]
    if len(others) > 1:
        raise DataError("only one --file may have another name than it had in the run")
    for file in others:
        restored["file"] = file if isinstance(file, pd.DataFrame) else str(file)
    return restored


def _explain_difference(record: Record, job: Job, device: str) -> str:
    if components := list_outdated_components(record):
        return f"{', '.join(components)} has been revised since"
    if job.model.source != record.source:
        return "its code has been edited since"
    versions = runtime.get_library_versions()
    changes = [
        f"{name} {old}" for name, old in record.versions.items() if versions.get(name) != old
    ]
    changes += [f"the device {record.device}"] * (device != record.device)
    if changes:
        return f"it ran with {', '.join(changes)}"
    return "it ran on another processor, or its randomness does not depend on the seed alone"
