"""A tuning trial: a backtest inside the training span, on data that ends before the test span.

Only its loss is stored, and never its forecasts, so nothing can be selected by its test score.
"""

import hashlib
import logging
import math
from contextlib import suppress
from dataclasses import replace

import numpy as np
from omegaconf import DictConfig

from commodax.benchmark import runtime
from commodax.benchmark.errors import JobError, describe_error, list_user_frames
from commodax.benchmark.evaluation.backtest import Backtest, run_backtest
from commodax.benchmark.sweep.job import Job
from commodax.benchmark.sweep.launching import Worker
from commodax.benchmark.sweep.runs import describe_job_error
from commodax.optimizers.errors import DataError, InputError
from commodax.optimizers.runtime.files import write_atomically
from commodax.optimizers.runtime.progress import Monitor, use_monitor

log = logging.getLogger(__name__)


def create_validation_backtest(backtest: Backtest) -> Backtest:
    """The same backtest within the training span, with its validation tail as the test span."""
    dataset, end = backtest.dataset, int(backtest.cuts.min())
    training = replace(
        dataset, history=dataset.history.span(0, end), same_period=dataset.same_period[:, :end]
    )
    switches = tuple(switch for switch in backtest.switches if switch != "series_split")
    return replace(backtest, dataset=training, split=1 - backtest.validation, switches=switches)


def compute_validation_loss(job: Job) -> float:
    """RMSE over the validation tail, relative to no-change: the mean over series and seeds."""
    backtest = create_validation_backtest(job.backtest)
    forecasts = run_backtest(job.model.forecaster, backtest, job.seeds).forecasts[..., -1]
    is_scored = ~np.isnan(backtest.actual[:, -1])
    rows, actual = backtest.windows[is_scored], backtest.actual[is_scored, -1]
    naive = np.bincount(rows.series, np.square(rows.prices(1)[:, 0] - actual))
    squared_errors = np.square(forecasts[:, is_scored] - actual)
    errors = np.array([np.bincount(rows.series, seed_errors) for seed_errors in squared_errors])
    if not naive.any():
        raise DataError("the price never changes in the validation tail")
    loss = float(np.sqrt(errors[:, naive > 0] / naive[naive > 0]).mean())
    return loss if math.isfinite(loss) else math.inf


def evaluate_trial(job: Job, monitor: Monitor) -> float:
    """The job's validation loss, from the store if it is there. An invalid trial's is infinite.

    Raises JobError for an exception in the user's code, or a bug.
    """
    design = job.seeds, job.spec.validation, job.spec.refit, job.spec.sliding
    trial_id = hashlib.sha256(repr(design).encode()).hexdigest()[:8]
    path = job.store.path / "studies" / "losses" / f"{job.canonical_key}-{trial_id}"
    with suppress(OSError, ValueError):
        return float(path.read_text())
    try:
        with runtime.use_device(job.spec.device), use_monitor(monitor):
            loss = compute_validation_loss(job)
    except (Exception, SystemExit) as error:
        message = f"{job.label}: {describe_job_error(job, error)}"
        if not isinstance(error, InputError) or list_user_frames(error):
            # The message has the frames, since a traceback cannot leave a worker process.
            raise JobError(message) from None
        log.warning("trial skipped: %s", message)
        return math.inf
    write_atomically(path, repr(loss).encode())
    return loss


class Trial(Worker):
    """Hydra's task function for one trial. Returns its validation loss."""

    def __call__(self, composed: DictConfig) -> float:
        try:
            job = self.plan_job(composed)
        except InputError as error:  # Values that are each valid may not be valid together.
            log.warning("trial skipped: %s", describe_error(error))
            return math.inf
        return evaluate_trial(job, Monitor())
