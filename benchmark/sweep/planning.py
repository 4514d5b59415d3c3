"""From a sweep to its validated jobs, by a grid or by tuning."""

__lazy_modules__ = ["commodax.benchmark.sweep.tuning"]

from commodax.benchmark.config.overrides import check_overrides_are_used
from commodax.benchmark.errors import convert_system_exit
from commodax.benchmark.sweep.job import Job
from commodax.benchmark.sweep.sweep import Sweep, merge_jobs
from commodax.benchmark.sweep.tuning import tune_jobs


@convert_system_exit()
def plan_jobs(sweep: Sweep) -> list[Job]:
    """A job for each point of a grid, or for the best trial of each tuning study."""
    if sweep.spec.is_tuning:
        return tune_jobs(sweep)
    grid = sweep.plan_grid()
    usage = ((job.spec.config, job.used_keys) for job in grid)
    check_overrides_are_used(sweep.composer, sweep.overrides, usage)
    return grid


def list_jobs(sweep: Sweep) -> list[Job]:
    """One job for each row that the sweep puts on a board, baselines included."""
    return merge_jobs(plan_jobs(sweep))
