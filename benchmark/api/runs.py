"""`commodax runs export`, as a function."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from commodax.benchmark import runtime
from commodax.benchmark.data.config import to_list
from commodax.benchmark.errors import convert_system_exit
from commodax.benchmark.io.files import check_new_directory, stage_outputs
from commodax.benchmark.report.spreadsheet import write_csv
from commodax.benchmark.runs import tables
from commodax.benchmark.runs.refitting import DataSource, refit_run
from commodax.benchmark.runs.selection import read_run_groups, select_one_group
from commodax.benchmark.scoring.benchmarks import NAIVE_MODELS
from commodax.benchmark.store import Store
from commodax.optimizers.errors import InputError


@convert_system_exit()
def export_run(
    store: str | Path,
    run_id: str,
    out: str | Path,
    *,
    file: DataSource | Sequence[DataSource] = (),
    config_dir: str | Path | None = None,
    stored_only: bool = False,
) -> list[Path]:
    """Write one run's files to the new or empty directory `out`, and return their paths.

    `run_id` is `KEY-SEED`, or `KEY` for its lowest seed. Unless `stored_only`, the seed is refitted
    for its weights, modes and predictors. `file` is its data, if that has moved or was a DataFrame.
    """
    source, output_directory = Store(store), Path(out).expanduser()
    record = select_one_group(read_run_groups(source), [run_id]).records[0]
    check_new_directory("--out", output_directory)
    header = record.to_dict()
    documents = {"config.yaml": header.pop("config"), "run.yaml": header}
    frames: dict[str, pd.DataFrame | None] = {}
    weights: dict[str, np.ndarray] = {}
    if record.error is None:
        frames["forecasts.csv"] = source.read_forecasts(record).to_pandas()
        if curves := source.read_curves(record):
            frames["curves.csv"] = tables.build_curve_table(curves)
    if not (stored_only or record.error or record.imported or record.model in NAIVE_MODELS):
        try:
            run = refit_run(source, record, to_list(file), config_dir)
        except InputError as error:
            raise type(error)(f"{error}. With --stored-only, nothing is refitted") from error
        with runtime.use_device(record.config["device"]):
            frames["modes.csv"] = tables.build_mode_table(run)
        frames["predictors.csv"] = tables.build_predictor_table(run)
        weights = tables.flatten_state(run.state)
        header["refit_max_difference"] = run.max_difference
    with stage_outputs(output_directory) as staging_directory:
        for name, document in documents.items():
            text = yaml.safe_dump(document, sort_keys=False, allow_unicode=True)
            (staging_directory / name).write_text(text, encoding="utf-8")
        for name, frame in frames.items():
            if frame is not None:
                write_csv(frame, staging_directory / name)
        if weights:
            np.savez(staging_directory / "weights.npz", allow_pickle=False, **weights)
    return sorted(output_directory.iterdir())
