"""`commodax profile`, as a function."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from commodax.benchmark.profiling.measurement import profile_sweep
from commodax.benchmark.sweep.arguments import create_sweep


def profile(
    data: pd.DataFrame | str | Path | None = None,
    overrides: Sequence[str] = (),
    *,
    config_dir: str | Path | None = None,
    warm: bool = False,
    scale: str | None = None,
    trace: str | Path | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Time the jobs that `run` would create from the same arguments. No store is read or written.

    Jobs start with an empty compile cache, unless `warm`. `scale` repeats each at four sizes of
    "seeds", "length" or "population". `trace` is a directory for JAX's Perfetto traces.
    """
    return profile_sweep(create_sweep(data, overrides, config_dir, options), warm, scale, trace)
