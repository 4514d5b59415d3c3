"""`commodax run`, as a function."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from commodax.benchmark.api.leaderboard import leaderboard
from commodax.benchmark.sweep.arguments import create_sweep
from commodax.benchmark.sweep.execution import run_sweep
from commodax.benchmark.sweep.results import group_by_store, raise_failures


def run(
    data: pd.DataFrame | str | Path | None = None,
    overrides: Sequence[str] = (),
    *,
    config_dir: str | Path | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Train, score and store models, and return their rows of the leaderboard.

    `data` is a DataFrame, a file or a dataset's name. `options` are data flags (`target="Price"`)
    and keys (`model=["ridge", "lstm"]`, where a list is a sweep). Any other key goes in
    `overrides`, as on the command line: `["train.epochs=20"]`.

    A model is a name, or an instance: a Forecaster, a Flax Linen module or a scikit-learn
    regressor. An instance's row has its class's name, or its key in `{"name": instance}`.

    If a run fails, the others are stored, and then a ValueError lists the failures.
    """
    results = run_sweep(create_sweep(data, overrides, config_dir, options))
    raise_failures(results)
    boards = pd.concat([leaderboard(store, records) for store, records in group_by_store(results)])
    return boards[boards["key"].isin([job.key for job, _ in results])].reset_index(drop=True)
