"""A sweep as the user specifies it, and its expansion into jobs."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from commodax.benchmark.config.composer import OWN_FILE, Composer
from commodax.benchmark.config.instances import ModelInstance
from commodax.benchmark.config.sweep_spec import SweepSpec
from commodax.benchmark.sweep.job import Job
from commodax.benchmark.sweep.planner import Planner
from commodax.optimizers.errors import ConfigError

MAX_JOBS = 100_000


class Sweep:
    """Hydra overrides, with the data flags that Hydra's grammar cannot express."""

    def __init__(
        self,
        overrides: Sequence[str] = (),
        *,
        multirun: bool = True,
        file: Any = None,
        flags: dict[str, Any] | None = None,
        config_dir: str | Path | None = None,
        config_name: str = "config",
        instances: dict[str, ModelInstance] | None = None,
    ) -> None:
        self.composer = Composer(config_dir, config_name)
        self.planner = Planner(file, flags or {}, instances or {})
        self.overrides = list(overrides)
        if file is not None:
            keys = {override.key_or_group for override in self.composer.parse_overrides(overrides)}
            if "data" in keys:
                raise ConfigError("give either --file or data=, not both")
            self.overrides.append(f"data={OWN_FILE}")
        self.spec = SweepSpec.from_node(self.composer.compose_hydra_node(self.overrides, multirun))

    @property
    def grid_overrides(self) -> list[str]:
        """An experiment's overrides, and then the user's, which take precedence."""
        return [*self.spec.grid_overrides, *self.overrides]

    def expand_grid(self, overrides: Sequence[str]) -> list[list[str]]:
        """The overrides of each grid point. Raises ConfigError above `MAX_JOBS` points."""
        if self.composer.count_grid_points(overrides) > MAX_JOBS:
            raise ConfigError(
                f"a sweep may have {MAX_JOBS:,} jobs. For many seeds, use repeats=N, not seed="
            )
        return self.composer.expand_grid(overrides)

    def plan_job(self, overrides: Sequence[str]) -> Job:
        """The validated job of one grid point."""
        return self.planner.plan_job(self.composer.compose(overrides))

    def plan_grid(self) -> list[Job]:
        """A validated job for each grid point. Several may share a row, and seeds."""
        jobs, signatures = [], set()
        for overrides in self.expand_grid(self.grid_overrides):
            config = self.composer.compose(overrides)
            # A model that does not refer to `optimizer` is the same job under each one.
            others = tuple(each for each in overrides if not each.startswith("optimizer="))
            if (signature := (others, repr(config.values | {"optimizer": None}))) not in signatures:
                signatures.add(signature)
                jobs.append(self.planner.plan_job(config))
        return jobs


def merge_jobs(jobs: Iterable[Job]) -> list[Job]:
    """One job for each row of a board, the baselines first, with all its seeds as one batch."""
    rows: dict[tuple[Path, str], Job] = {}
    for job in (each for point in jobs for each in (*point.get_baselines(), point)):
        first = rows.setdefault(job.row_id, job)
        if first is not job:
            rows[job.row_id] = replace(first, seeds=tuple(sorted({*first.seeds, *job.seeds})))
    return list(rows.values())
