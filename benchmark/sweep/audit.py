"""Audits each job of a sweep, and stores the results."""

from collections import defaultdict
from functools import partial

import pandas as pd

from commodax.benchmark.evaluation.audit import (
    FAILED,
    LOOKS_AHEAD,
    AuditResult,
    find_leak,
    run_audit,
)
from commodax.benchmark.scoring.labels import label_rows
from commodax.benchmark.store import Audit
from commodax.benchmark.sweep.concurrency import map_jobs_concurrently
from commodax.benchmark.sweep.job import Job
from commodax.benchmark.sweep.planning import list_jobs
from commodax.benchmark.sweep.sweep import Sweep
from commodax.optimizers.runtime.progress import Monitor, use_monitor

BOARD_COLUMNS = ("dataset", "protocol", "split", "horizon")


def audit_sweep(sweep: Sweep) -> pd.DataFrame:
    """A row for each job, with `BOARD_COLUMNS`, `model`, `result` and `detail`."""
    jobs, boards = list_jobs(sweep), defaultdict(list)
    for job in jobs:
        job.store.open()
        boards[job.board].append(job.create_record(0))
    labels = {key: name for rows in boards.values() for key, name in label_rows(rows).items()}
    return pd.DataFrame(
        {name: getattr(job.board, name) for name in BOARD_COLUMNS}
        | {"model": labels[job.key], **result._asdict()}
        for job, result in zip(jobs, map_jobs_concurrently(jobs, audit_job), strict=True)
    )


def audit_job(job: Job, monitor: Monitor) -> AuditResult:
    """Audit the job's first seed, and store the result unless the audit failed."""
    with use_monitor(monitor):
        audit = run_audit(partial(find_leak, job.model.forecaster, job.backtest, job.seeds[0]))
    if audit.result != FAILED:
        job.store.add_audit(Audit(job.key, audit.result == LOOKS_AHEAD, audit.detail))
    return audit
