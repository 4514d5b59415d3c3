"""The typed form of Hydra's own node: how a sweep is searched and where its jobs run."""

__lazy_modules__ = ["commodax.optimizers.swarms"]

from dataclasses import dataclass, fields
from typing import Self

from omegaconf import DictConfig

from commodax.benchmark.config.spec import MAX_SEED, check_integer
from commodax.optimizers.errors import ConfigError
from commodax.optimizers.swarms import NAMES as SWARM_NAMES

MIN_POPULATION = 2
MAX_TRIALS = 100_000


@dataclass(frozen=True)
class SwarmSweeper:
    """The settings of `hydra/sweeper=swarm`."""

    algorithm: str
    n_trials: int
    population: int | None
    seed: int

    def __post_init__(self) -> None:
        if self.algorithm not in SWARM_NAMES:
            raise ConfigError(
                f"hydra.sweeper.algorithm must be one of {', '.join(SWARM_NAMES)}, "
                f"not {self.algorithm!r}"
            )
        check_integer("hydra.sweeper.n_trials", self.n_trials, MIN_POPULATION + 1, MAX_TRIALS)
        check_integer("hydra.sweeper.seed", self.seed, 0, MAX_SEED)
        if self.population is not None:
            name = "hydra.sweeper.population"
            check_integer(name, self.population, MIN_POPULATION, self.n_trials - 1)


@dataclass(frozen=True)
class SweepSpec:
    is_tuning: bool
    swarm: SwarmSweeper | None  # None for a grid, and for tuning by Optuna
    grid_overrides: tuple[str, ...]  # `hydra.sweeper.params`, as an experiment states them
    max_batch_size: int | None  # the maximum number of tasks to submit at once
    has_external_launcher: bool  # whether jobs run in other processes, possibly on other devices
    has_slurm_launcher: bool
    has_callbacks: bool

    @property
    def needs_launcher(self) -> bool:
        """Whether jobs must go through Hydra's launcher, and not straight to this process."""
        return self.has_external_launcher or self.has_callbacks

    @classmethod
    def from_node(cls, hydra: DictConfig) -> Self:
        """Raises ConfigError for a sweeper that is unsupported or has an invalid setting."""
        node = hydra.sweeper
        sweeper_class, swarm = node._target_.rpartition(".")[2], None
        if sweeper_class == SwarmSweeper.__name__:
            swarm = SwarmSweeper(*(node[field.name] for field in fields(SwarmSweeper)))
        elif sweeper_class not in ("BasicSweeper", "OptunaSweeper"):
            raise ConfigError(f"hydra/sweeper must be basic, swarm or tune, not {node._target_}")
        elif sweeper_class == "OptunaSweeper" and node.direction.name != "minimize":
            raise ConfigError("a trial's value is a loss: hydra.sweeper.direction must be minimize")
        launcher_class = hydra.launcher._target_.rpartition(".")[2]
        return cls(
            is_tuning=sweeper_class != "BasicSweeper",
            swarm=swarm,
            grid_overrides=tuple(f"{k}={v}" for k, v in (node.get("params") or {}).items()),
            max_batch_size=node.get("max_batch_size"),
            has_external_launcher=launcher_class != "BasicLauncher",
            has_slurm_launcher=launcher_class == "SlurmLauncher",
            has_callbacks=bool(hydra.callbacks),
        )
