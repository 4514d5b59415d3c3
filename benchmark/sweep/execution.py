"""Running the jobs that a store lacks: in this process, or through one of Hydra's launchers."""

__lazy_modules__ = ["commodax.benchmark.sweep.launching"]

import logging

from commodax.benchmark.store import Record
from commodax.benchmark.sweep.concurrency import map_jobs_concurrently
from commodax.benchmark.sweep.job import Job
from commodax.benchmark.sweep.launching import launch_jobs
from commodax.benchmark.sweep.planning import plan_jobs
from commodax.benchmark.sweep.repair import repeat_audit, restore_prices, select_damaged_audits
from commodax.benchmark.sweep.results import Results
from commodax.benchmark.sweep.runs import read_finished_runs, remove_seeds, run_job
from commodax.benchmark.sweep.sweep import Sweep, merge_jobs
from commodax.optimizers.runtime.progress import Monitor

log = logging.getLogger(__name__)


def run_sweep(sweep: Sweep) -> Results:
    """Validate every job, then run the seeds that the store lacks."""
    grid = plan_jobs(sweep)
    jobs = merge_jobs(grid)
    for store in {job.store.path: job.store for job in jobs}.values():
        store.open()
    for note in dict.fromkeys(note for job in jobs for note in job.backtest.dataset.notes):
        log.warning("Note: %s", note)
    restore_prices(jobs)
    map_jobs_concurrently(select_damaged_audits(jobs), repeat_audit)
    records = {job: read_finished_runs(job) for job in jobs}
    remainders = {job: remove_seeds(job, records[job]) for job in jobs}
    pending = {job: remainder for job, remainder in remainders.items() if remainder.seeds}
    run_count = sum(len(job.seeds) for job in jobs)
    pending_count = sum(len(job.seeds) for job in pending.values())
    stored_count = run_count - pending_count
    log.info("%d runs: %d in the store, %d to do", run_count, stored_count, pending_count)
    for job in jobs:
        if job.model.source:
            job.store.add_request(job.key)
    if pending and sweep.spec.needs_launcher:
        new_records = launch_jobs(sweep, grid, list(pending.values()))
    else:
        new_records = map_jobs_concurrently(list(pending.values()), _run_all_seeds)
    for job, job_records in zip(pending, new_records, strict=True):
        records[job] += job_records
    return list(records.items())


def _run_all_seeds(job: Job, monitor: Monitor) -> list[Record]:
    return run_job(job, list(job.seeds), monitor)
