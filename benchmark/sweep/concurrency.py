"""Running jobs concurrently in this process."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from commodax.benchmark import runtime
from commodax.benchmark.sweep.job import Job
from commodax.benchmark.sweep.progress import ProgressDisplay
from commodax.optimizers.runtime.batching import get_cpu_count
from commodax.optimizers.runtime.jax_context import bind_context
from commodax.optimizers.runtime.merging import CallMerger
from commodax.optimizers.runtime.progress import Monitor

MAX_OPEN_JOBS = 128


def map_jobs_concurrently[T](jobs: Sequence[Job], work: Callable[[Job, Monitor], T]) -> list[T]:
    """Map `work` over `jobs` in threads, so that one computes while another compiles or writes."""
    if not jobs:
        return []
    devices = set()
    for device in {job.spec.device for job in jobs}:
        with runtime.use_device(device) as description:
            devices.add(description)
    # A user's code may not be thread-safe.
    concurrency = 1 if any(job.model.source for job in jobs) else get_cpu_count()
    # With an accelerator, more jobs are started, so that their device calls can be merged.
    thread_count = concurrency if devices == {"cpu"} else max(concurrency, MAX_OPEN_JOBS)
    with (
        runtime.use_device(),
        ThreadPoolExecutor(thread_count) as pool,
        CallMerger(len(jobs), thread_count, concurrency) as merger,
        ProgressDisplay(len(jobs)) as display,
    ):

        def run_with_progress(index: int, job: Job) -> T:
            with (
                merger.run_task(index),
                runtime.use_device(job.spec.device),
                display.track_job(job.model.name, job.label) as monitor,
            ):
                return work(job, monitor)

        return list(pool.map(bind_context(run_with_progress), range(len(jobs)), jobs))
