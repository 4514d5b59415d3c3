"""Recomputes a sweep's damaged store files other than runs, which resuming recomputes anyway."""

import logging
from collections.abc import Sequence

from commodax.benchmark.sweep.audit import audit_job
from commodax.benchmark.sweep.job import Job
from commodax.optimizers.runtime.progress import Monitor

log = logging.getLogger(__name__)


def restore_prices(jobs: Sequence[Job]) -> None:
    """Write each dataset's prices where the store lacks them or they are damaged."""
    for job in {(job.store.path, job.board.data): job for job in jobs}.values():
        job.store.add_prices(job.board.data, job.backtest.dataset.frame())


def select_damaged_audits(jobs: Sequence[Job]) -> list[Job]:
    """The jobs whose stored audit is damaged."""
    return [job for job in jobs if job.store.list_damaged_audits(job.key)]


def repeat_audit(job: Job, monitor: Monitor) -> None:
    """Audit the job again, which replaces its damaged audit."""
    audit = audit_job(job, monitor)
    log.warning("%s had a damaged audit, which was repeated: %s", job.label, audit.detail)
