"""Running a job's seeds, and storing their results."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import batched
from typing import Any

from commodax.benchmark import runtime
from commodax.benchmark.errors import describe_error
from commodax.benchmark.evaluation.backtest import run_backtest
from commodax.benchmark.evaluation.unstacking import unstack_seeds
from commodax.benchmark.store import Record
from commodax.benchmark.sweep.job import Job
from commodax.benchmark.sweep.stage_timer import StageTimer
from commodax.optimizers.runtime.batching import get_cpu_count
from commodax.optimizers.runtime.progress import Monitor, track_stage, use_monitor

# On a CPU, a multiple of the 5 seeds that a small search runs at a time, to avoid padding.
SEED_BATCH_SIZES = {"cpu": 60, "accelerator": 1024}


def run_job(job: Job, seeds: list[int], monitor: Monitor) -> list[Record]:
    """Run and store `seeds`. A failure is a record too, so this raises only if interrupted."""
    records: list[Record] = []
    try:
        job.store.add_prices(job.board.data, job.backtest.dataset.frame())
        with (
            runtime.use_device(job.spec.device) as device,
            use_monitor(monitor),
            track_stage("seeds", len(seeds)) as advance,
        ):
            for batch in _split_seeds(job, seeds, device):
                records.extend(_run_batch(job, batch, monitor, device))
                advance(len(batch))
    except (Exception, SystemExit) as error:
        cause = describe_job_error(job, error)
        for seed in seeds[len(records) :]:
            records.append(job.create_record(seed, error=cause))
            with suppress(OSError):  # The disk may be what failed.
                job.store.add_run(records[-1])
    return records


def describe_job_error(job: Job, error: BaseException) -> str:
    """`describe_error`, counting an installed package that provides the model as user code."""
    package = job.spec.model.model["_target_"].partition(".")[0]
    return describe_error(error, [package] if job.model.source else [])


def read_finished_runs(job: Job) -> list[Record]:
    """The records of the job's seeds that its store holds."""
    return [record for seed in job.seeds if (record := job.store.find_run(job.key, seed))]


def remove_seeds(job: Job, records: list[Record]) -> Job:
    """The job without the seeds of `records`."""
    finished_seeds = {record.seed for record in records}
    return replace(job, seeds=tuple(seed for seed in job.seeds if seed not in finished_seeds))


def _split_seeds(job: Job, seeds: list[int], device: str) -> Iterator[tuple[int, ...]]:
    """Batches large enough to fill the device, and small enough to lose little work to a kill."""
    size = SEED_BATCH_SIZES["cpu" if device.endswith("cpu") else "accelerator"]
    if device == "cpu":
        is_slow = job.model.forecaster.trains_by_gradient
        size = get_cpu_count() if is_slow else max(size, 8 * get_cpu_count())
    return batched(seeds, size)


def _run_batch(job: Job, seeds: tuple[int, ...], monitor: Monitor, device: str) -> Iterator[Record]:
    backtest, forecaster, timer = job.backtest, job.model.forecaster, StageTimer(monitor)
    checkpoint_directory = job.store.path / "checkpoints" / f"{job.key}-{seeds[0]}-{seeds[-1]}"
    with use_monitor(timer):
        result = run_backtest(forecaster, backtest, seeds, checkpoint_directory)
    if job.spec.device == "auto" and not (job.model.source or timer.used_accelerator):
        device = "cpu"  # A built-in model reports any work that it places on an accelerator.
    shared_fields: dict[str, Any] = {
        "seconds": timer.get_seconds_per_seed(len(seeds)),
        "device": device,
        "versions": runtime.get_library_versions(),
        "has_own_quantiles": result.prediction.has_distribution,
    }
    for seed_fields, batch in unstack_seeds(forecaster, backtest, seeds, result):
        records = [job.create_record(**fields, **shared_fields) for fields in seed_fields]
        yield from job.store.add_runs(records, batch)
    shutil.rmtree(checkpoint_directory, ignore_errors=True)
