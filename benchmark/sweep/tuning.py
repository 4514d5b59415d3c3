"""Tuning by Optuna or a swarm: one study of equal budget for each model and board."""

import logging
import math
import re
from collections.abc import Sequence
from functools import partial

import jax
import numpy as np
from hydra.core.override_parser.types import Override
from omegaconf import OmegaConf

from commodax.benchmark import runtime
from commodax.benchmark.config.overrides import check_overrides_are_used
from commodax.benchmark.errors import JobError, describe_error, prefix_errors
from commodax.benchmark.evaluation.backtest import check_forecaster
from commodax.benchmark.sweep.arguments import format_value
from commodax.benchmark.sweep.concurrency import map_jobs_concurrently
from commodax.benchmark.sweep.job import Job
from commodax.benchmark.sweep.search_space import check_search_space, decode_point
from commodax.benchmark.sweep.sweep import Sweep
from commodax.benchmark.sweep.trials import Trial, create_validation_backtest, evaluate_trial
from commodax.optimizers.black_box import minimize_black_box
from commodax.optimizers.errors import ConfigError, InputError
from commodax.optimizers.runtime.batching import choose_device

log = logging.getLogger(__name__)

# Sweeping one of these keys adds studies. Sweeping any other key adds to the search space.
STUDY_KEYS = re.compile(
    r"\+*((data|paper)(\..+)?|model|optimizer|protocol|split|horizon|seed|repeats|refit|validation"
    r"|store|device)"
)

Overrides = Sequence[str]


def tune_jobs(sweep: Sweep) -> list[Job]:
    """Validate every study, then run each, and return a job with each one's best settings."""
    parsed = sweep.composer.parse_overrides(sweep.grid_overrides)
    overrides = {override.get_key_element(): override for override in parsed}
    space = [
        override
        for key, override in overrides.items()
        if override.is_sweep_override() and not STUDY_KEYS.fullmatch(key)
    ]
    if not space:
        raise ConfigError("there is nothing to tune: add a range, such as 'lookback=range(4,24)'")
    studies = sweep.expand_grid([str(o.input_line) for o in overrides.values() if o not in space])
    run_study = _run_swarm_study if sweep.spec.swarm else _run_optuna_study
    jobs = []
    for study, job in zip(studies, _check_studies(sweep, studies, space), strict=True):
        best_overrides, loss = run_study(sweep, study, space, job)
        if not math.isfinite(loss):
            raise JobError(f"{job.label}: no trial could be run")
        best = " ".join(best_overrides)
        log.info("%s: %s (%.3f of no-change on the validation tail)", job.label, best, loss)
        jobs.append(sweep.plan_job([*study, *best_overrides]))
    return jobs


def _check_studies(
    sweep: Sweep, studies: Sequence[Overrides], space: Sequence[Override]
) -> list[Job]:
    """Raise before any trial if a study cannot run. Returns one job of each study."""
    trials = [check_search_space(space, partial(_plan_trial, sweep, study)) for study in studies]
    jobs = [job for study_jobs in trials for job in study_jobs]
    # Every trial is scored on the validation tail, whatever its model.
    usage = ((job.spec.config, job.used_keys | {"validation"}) for job in jobs)
    check_overrides_are_used(sweep.composer, sweep.overrides, usage)
    if not sweep.spec.has_external_launcher:
        for device in {job.spec.device for job in jobs}:
            runtime.check_device(device)
    for store in {job.store.path: job.store for job in jobs}.values():
        store.open()
    return [study_jobs[0] for study_jobs in trials]


def _plan_trial(sweep: Sweep, study: Overrides, trial: Overrides) -> Job:
    job = sweep.plan_job([*study, *trial])
    with prefix_errors(f"{job.label}, on the validation tail"):
        check_forecaster(job.model.forecaster, create_validation_backtest(job.backtest), job.seeds)
    return job


def _run_optuna_study(
    sweep: Sweep, study: Overrides, space: Sequence[Override], job: Job
) -> tuple[Overrides, float]:
    directory = (job.store.path / "studies" / f"{job.key}-{job.seeds[0]}").resolve()
    ranges = [str(override.input_line) for override in space]
    settings = [f"hydra.sweep.dir={format_value(directory)}", "hydra.sweeper.params=null"]
    sweep.composer.run_sweeper(Trial.from_sweep(sweep), [*study, *ranges, *settings])
    result = OmegaConf.load(directory / "optimization_results.yaml")
    return [f"{key}={value}" for key, value in result.best_params.items()], result.best_value


def _run_swarm_study(
    sweep: Sweep, study: Overrides, space: Sequence[Override], job: Job
) -> tuple[Overrides, float]:
    """The swarm searches the unit cube, with one axis for each key of `space`."""
    losses: dict[Overrides, float] = {}
    evaluate_trials = _launch_trials if sweep.spec.needs_launcher else _run_trials

    def compute_losses(points: np.ndarray) -> list[float]:
        trials = [decode_point(space, point) for point in points]
        if new_trials := [trial for trial in dict.fromkeys(trials) if trial not in losses]:
            with jax.default_device(caller_device):
                losses.update(
                    zip(new_trials, evaluate_trials(sweep, study, new_trials), strict=True)
                )
        return [losses[trial] for trial in trials]

    settings, caller_device = sweep.spec.swarm, jax.config.values["jax_default_device"]
    assert settings is not None
    with runtime.use_device(), choose_device():  # The swarm's own steps are tiny.
        minimize_black_box(
            compute_losses,
            settings.algorithm,
            dim=len(space),
            bounds=(0, 1),
            population=settings.population or math.ceil(math.sqrt(settings.n_trials)),
            evaluations=settings.n_trials,
            seed=settings.seed,
        )
    return min(losses.items(), key=lambda item: item[1])


def _run_trials(sweep: Sweep, study: Overrides, trials: Sequence[Overrides]) -> list[float]:
    jobs = {}
    for trial in trials:
        try:
            jobs[trial] = _plan_trial(sweep, study, trial)
        except InputError as error:  # Values that are each valid may not be valid together.
            log.warning("trial skipped: %s", describe_error(error))
    losses = dict(zip(jobs, map_jobs_concurrently([*jobs.values()], evaluate_trial), strict=True))
    return [losses.get(trial, math.inf) for trial in trials]


def _launch_trials(sweep: Sweep, study: Overrides, trials: Sequence[Overrides]) -> list[float]:
    parsed = sweep.composer.parse_overrides(study)
    own = [str(override.input_line) for override in parsed if not override.is_hydra_override()]
    with sweep.composer.open_launcher(Trial.from_sweep(sweep), study) as launcher:
        returns = launcher.launch([[*own, *trial] for trial in trials], initial_job_idx=0)
        return [returned.return_value for returned in returns]
