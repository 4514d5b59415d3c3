"""Submitting a sweep's distinct, unfinished jobs to one of Hydra's launchers."""

import logging
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import batched, groupby
from pathlib import Path
from typing import Any, Self

import jax
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import JobStatus
from omegaconf import DictConfig

from commodax.benchmark.config.composer import Config, add_import_directories
from commodax.benchmark.config.jax_settings import DEFAULT_VALUES
from commodax.benchmark.config.sweep_spec import SweepSpec
from commodax.benchmark.errors import convert_system_exit, describe_error
from commodax.benchmark.store import Record
from commodax.benchmark.sweep.job import Job
from commodax.benchmark.sweep.planner import Planner
from commodax.benchmark.sweep.runs import read_finished_runs, remove_seeds, run_job
from commodax.benchmark.sweep.sweep import Sweep
from commodax.benchmark.sweep.worker_resources import claim_resources, get_lock_directory
from commodax.optimizers.runtime.progress import Monitor

log = logging.getLogger(__name__)

DEFAULT_MAX_ARRAY_SIZE = 1001  # Slurm's own default for MaxArraySize
SCONTROL_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Worker:
    """Hydra's task function. It may be pickled and run in another process, on another machine."""

    planner: Planner
    code_directories: list[Path]
    jax_settings: dict[str, Any]  # the parent's values of the options that are in a run's key
    lock_directory: Path = field(default_factory=lambda: Path(get_lock_directory().name))
    parent_pid: int = field(default_factory=os.getpid)

    @classmethod
    def from_sweep(cls, sweep: Sweep) -> Self:
        settings = {key: value for key, value in jax.config.values.items() if key in DEFAULT_VALUES}
        return cls(sweep.planner.copy_without_cache(), sweep.composer.code_directories, settings)

    def plan_job(self, composed: DictConfig) -> Job:
        hydra = HydraConfig.get()
        os.chdir(hydra.runtime.cwd)  # The user's paths are relative to the original directory.
        add_import_directories(self.code_directories)
        if os.getpid() != self.parent_pid:
            for name, value in self.jax_settings.items():
                jax.config.update(name, value)
            if "n_jobs" in hydra.launcher:
                claim_resources(hydra.launcher.n_jobs, self.lock_directory)
        with convert_system_exit():
            return self.planner.plan_job(Config.from_composed(composed, hydra.runtime.choices))

    def __call__(self, composed: DictConfig) -> float | None:
        job = self.plan_job(composed)
        for each in (*job.get_baselines(), job):
            if seeds := remove_seeds(each, read_finished_runs(each)).seeds:
                run_job(each, list(seeds), Monitor())
        return None


def launch_jobs(sweep: Sweep, grid: Sequence[Job], pending: Sequence[Job]) -> list[list[Record]]:
    """Run `pending`, the unfinished part of `grid`, and return the records of each pending job.

    Workers report through the store, so one that dies hides no other worker's results.
    """
    tasks = list(build_tasks(grid, pending))
    batch_size = _get_batch_size(sweep.spec) or len(tasks)
    log.info("Submitting %d task(s)", len(tasks))
    cause = (
        "its worker stopped before it finished, is still running, or stored it under another key, "
        "as happens when the model reads a module-level value that differs between processes"
    )
    with sweep.composer.open_launcher(Worker.from_sweep(sweep), sweep.overrides) as launcher:
        for batch_index, batch in enumerate(batched(tasks, batch_size)):
            try:
                returns = launcher.launch(batch, initial_job_idx=batch_index * batch_size)
                for returned in returns:
                    if returned.status == JobStatus.FAILED:
                        returned.return_value  # noqa: B018  # The property raises the task's error.
            except Exception as error:
                log.warning("The launcher reports: %s", describe_error(error))
    return [
        [
            job.store.find_run(job.key, seed)
            or job.store.find_failure(job.key, seed)
            or job.create_record(seed, error=cause)
            for seed in job.seeds
        ]
        for job in pending
    ]


def build_tasks(grid: Sequence[Job], pending: Sequence[Job]) -> Iterator[list[str]]:
    """The overrides of each task, such that every pending run is in exactly one.

    Seeds stay divided among tasks as they are among the points of `grid`. A task also runs
    the baselines that its board lacks, so they have a task only where the board has no other.
    """
    pending_jobs = {job.row_id: job for job in pending}
    assigned_seeds: defaultdict[tuple[Path, str], set[int]] = defaultdict(set)
    covered_baselines: set[tuple[Path, str]] = set()
    for point in grid:
        row_id, baseline_ids = point.row_id, _get_baseline_ids(point)
        if row_id not in baseline_ids and (job := pending_jobs.get(row_id)):
            unassigned_seeds = sorted(set(point.seeds) - assigned_seeds[row_id])
            assigned_seeds[row_id].update(unassigned_seeds)
            for seed_range in _split_consecutive(unassigned_seeds):
                if seeds := sorted(set(seed_range).intersection(job.seeds)):
                    covered_baselines |= baseline_ids
                    yield _set_seeds(job, seeds[0], seeds[-1] - seeds[0] + 1)
    for point in grid:
        baseline_ids = _get_baseline_ids(point)
        if any(row_id in pending_jobs for row_id in baseline_ids - covered_baselines):
            covered_baselines |= baseline_ids
            yield list(point.spec.config.overrides)


def _get_baseline_ids(job: Job) -> set[tuple[Path, str]]:
    return {baseline.row_id for baseline in job.get_baselines()}


def _split_consecutive(values: Iterable[int]) -> Iterator[list[int]]:
    for _, group in groupby(enumerate(values), key=lambda item: item[1] - item[0]):
        yield [value for _, value in group]


def _set_seeds(job: Job, first_seed: int, seed_count: int) -> list[str]:
    if not job.model.forecaster.random:
        return list(job.spec.config.overrides)
    other_overrides = [
        each for each in job.spec.config.overrides if not re.match(r"\+*(seed|repeats)=", each)
    ]
    return [*other_overrides, f"seed={first_seed}", f"repeats={seed_count}"]


def _get_batch_size(spec: SweepSpec) -> int | None:
    """The maximum tasks in a submission: `hydra.sweeper.max_batch_size`, and Slurm's limit."""
    limits = [spec.max_batch_size or 0]
    if spec.has_slurm_launcher:
        limits.append(_query_max_array_size())
    return min((limit for limit in limits if limit > 0), default=None)


def _query_max_array_size() -> int:
    try:
        command = ["scontrol", "show", "config"]
        config = subprocess.check_output(command, text=True, timeout=SCONTROL_TIMEOUT_SECONDS)
    except (OSError, subprocess.SubprocessError):
        return DEFAULT_MAX_ARRAY_SIZE
    limits = re.findall(r"(?:MaxArraySize|max_array_tasks)\s*=\s*(\d+)", config)
    # Where arrays are disabled the limit is 0, and submitit sends a single task as a plain job.
    return max(1, min(map(int, limits), default=DEFAULT_MAX_ARRAY_SIZE))
