"""Profiling each job in a new process, so that no measurement depends on the jobs' order."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import cloudpickle
import pandas as pd

from commodax.benchmark.config.composer import OWN_FILE, Config
from commodax.benchmark.config.overrides import check_overrides_are_used
from commodax.benchmark.errors import convert_system_exit
from commodax.benchmark.profiling.timeline import STAGES
from commodax.benchmark.sweep.job import Job
from commodax.benchmark.sweep.planner import Planner
from commodax.benchmark.sweep.progress import ProgressDisplay
from commodax.benchmark.sweep.sweep import Sweep
from commodax.optimizers.errors import ConfigError

SCALES = ("seeds", "length", "population")
SCALE_FACTORS = (1, 2, 4, 8)


@convert_system_exit()
def profile_sweep(
    sweep: Sweep, warm: bool, scale: str | None, trace_directory: str | Path | None
) -> pd.DataFrame:
    """A row of measurements for each distinct job of `sweep`, at each size of `scale`."""
    if scale not in (None, *SCALES):
        raise ConfigError(f"scale must be one of {', '.join(SCALES)}, not {scale!r}")
    cases = {}
    for overrides in sweep.expand_grid(sweep.grid_overrides):
        label = " ".join(each for each in overrides if each != f"data={OWN_FILE}")
        for planner, config in _scale_job(sweep.planner, sweep.composer.compose(overrides), scale):
            job = planner.plan_job(config)
            cases[job.key, job.seeds] = job, label, planner.copy_without_cache()
    usage = ((job.spec.config, job.used_keys) for job, _, _ in cases.values())
    check_overrides_are_used(sweep.composer, sweep.overrides, usage)
    rows = []
    with ProgressDisplay(len(cases)) as display:
        for number, (job, label, planner) in enumerate(cases.values(), start=1):
            name = f"{number}-{job.model.name}"
            trace = str(Path(trace_directory, name).resolve()) if trace_directory else None
            arguments = planner, job.spec.config, sweep.composer.code_directories
            with display.track_job(job.model.name, job.label):
                measurements = _run_probe(arguments, warm, trace)
            rows.append(_build_row(job, measurements) | {"overrides": label, "warm": warm})
    return pd.DataFrame(rows)


def _scale_job(
    planner: Planner, config: Config, scale: str | None
) -> Iterator[tuple[Planner, Config]]:
    """The job at each of `SCALE_FACTORS`, or as it is if `scale` is None."""
    values = config.values
    if scale is None:
        yield planner, config
    elif scale == "seeds":
        for factor in SCALE_FACTORS:
            yield planner, replace(config, values=values | {"repeats": values["repeats"] * factor})
    elif scale == "population":
        if "population" not in values["model"]:
            name = config.choices["model"]
            raise ConfigError(f"{name} has no population to scale: try model=mlp")
        for factor in SCALE_FACTORS:
            model = values["model"] | {"population": values["model"]["population"] * factor}
            yield planner, replace(config, values=values | {"model": model})
    else:
        dates = planner.plan_job(config).backtest.history.dates
        for factor in reversed(SCALE_FACTORS):
            since = str(dates[-max(len(dates) // factor, 1)])
            yield planner.copy_without_cache(since=since), config


def _run_probe(arguments: tuple[Any, ...], warm: bool, trace: str | None) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        command = [sys.executable, "-P", "-m", "commodax.benchmark.profiling.probe", name]
        environment = os.environ | {"COMMODAX_COMPILE_CACHE": str(directory / "cache")}
        environment.pop("JAX_COMPILATION_CACHE_DIR", None)
        measurements: dict[str, Any] = {}
        # Tracing has a run of its own, so that its overhead is in no measurement.
        for trace_path in [None] * (1 + warm) + [trace] * bool(trace):
            (directory / "job").write_bytes(cloudpickle.dumps((*arguments, trace_path)))
            process = subprocess.run(command, env=environment, capture_output=True, text=True)
            if process.returncode:
                last_line = "".join(process.stderr.splitlines()[-1:])
                return {"error": f"its process ended with status {process.returncode}. {last_line}"}
            measurements |= json.loads((directory / "result").read_text())
        return measurements


def _build_row(job: Job, measurements: dict[str, Any]) -> dict[str, Any]:
    row = {name: getattr(job.board, name) for name in ("dataset", "protocol", "split", "horizon")}
    row |= {
        "model": job.model.name,
        "seeds": len(job.seeds),
        "length": len(job.backtest.history),
        "population": job.spec.model.model.get("population"),
        "error": measurements["error"],
    }
    if "seconds" not in measurements:
        return row
    seconds, counts = measurements["seconds"], measurements["counts"]
    rates = {
        f"{unit}_per_second": counts[unit] / seconds["training"] if unit in counts else None
        for unit in ("steps", "evaluations")
    }
    flops = counts["flops"] / seconds["training"] if "flops" in counts else None
    return row | {
        "device": measurements["device"],
        "seconds": sum(seconds.values()),
        **{stage: seconds[stage] for stage in STAGES},
        **rates,
        "flops_per_second": flops,
        "share_of_peak": flops and flops / counts["peak flops"],
        "compilations": int(counts.get("programs", 0) - counts.get("programs from the cache", 0)),
        "peak_memory_mb": measurements["peak_bytes"] / 1e6,
        "device_peak_memory_mb": measurements["device_peak_bytes"] / 1e6 or None,
    }
