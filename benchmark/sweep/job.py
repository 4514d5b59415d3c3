"""A job: one model on one board, for some seeds, with the key of its records."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from commodax.benchmark.config.jax_settings import get_jax_settings
from commodax.benchmark.config.model_factory import BASELINES, FUTURES, LAST_CLOSE, NO_CHANGE, Model
from commodax.benchmark.config.spec import RunSpec
from commodax.benchmark.evaluation.backtest import Backtest
from commodax.benchmark.scoring.benchmarks import declares_closes
from commodax.benchmark.store import Board, Record, Store
from commodax.benchmark.store.components import JAX_COMPONENTS, get_revisions, list_component_ids
from commodax.benchmark.store.identity import canonicalize_settings, compute_run_key
from commodax.models.calibration import get_interval_revision

BASELINE_CONFIG_KEYS = ("data", "protocol", "paper", "split", "horizon")


@dataclass(frozen=True, eq=False)
class Job:
    model: Model
    backtest: Backtest
    board: Board
    seeds: tuple[int, ...]
    spec: RunSpec  # A baseline has that of the job which it was added for.

    @property
    def store(self) -> Store:
        return Store(self.spec.store)

    @property
    def row_id(self) -> tuple[Path, str]:
        """Equal for jobs whose seeds belong to one row of a leaderboard."""
        return self.store.path, self.canonical_key

    @property
    def used_keys(self) -> frozenset[str]:
        """The top-level keys of the model that affect the result."""
        has_covariates = self.backtest.history.covariates.shape[2] > 0
        return self.model.used_keys - (set() if has_covariates else {"select"})

    @property
    def label(self) -> str:
        board = self.board
        return (
            f"{self.model.name} on {board.dataset} "
            f"({board.protocol}, split {board.split}, horizon {board.horizon})"
        )

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The canonical settings: with the board, the code and the seed, they fix the result."""
        settings = canonicalize_settings(self._literal_settings)
        if settings.get("refit") and len(list(islice(self.backtest.generate_folds(), 2))) == 1:
            settings |= {"refit": None, "sliding": False}  # The test span ends before a refit.
        return settings

    @cached_property
    def component_revisions(self) -> dict[str, int]:
        """The revisions above 1 of the components that the job uses, by id."""
        intervals = get_interval_revision(self.backtest.windows, self.backtest.dataset.history)
        return ({"intervals": intervals} if intervals > 1 else {}) | get_revisions(
            self.settings, self.board.switches
        )

    @cached_property
    def canonical_key(self) -> str:
        """Equal for all jobs that are known to give the same result."""
        return self._compute_key(self.settings)

    @cached_property
    def key(self) -> str:
        """The key of the job's records."""
        # Release 0.1.0 hashed settings as they were typed. Runs that it stored keep their key.
        literal_key = self._compute_key(self._literal_settings)
        if literal_key != self.canonical_key and self.store.has_runs(literal_key):
            return literal_key
        return self.canonical_key

    @cached_property
    def _literal_settings(self) -> dict[str, Any]:
        settings = self.model.settings
        if self.model is NO_CHANGE:
            return settings
        if "select" not in self.used_keys:
            settings = {k: v for k, v in settings.items() if k.partition(".")[0] != "select"}
        if self.model.source or list_component_ids(settings) & JAX_COMPONENTS:
            settings = settings | get_jax_settings()
        return settings | {"refit": self.backtest.refit, "sliding": self.backtest.sliding}

    def _compute_key(self, settings: dict[str, Any]) -> str:
        model = self.model
        return compute_run_key(
            self.board, model.name, settings, model.revision, model.source, self.component_revisions
        )

    def create_record(self, seed: int, **outcome: Any) -> Record:
        """The record of one seed's run. `outcome` has the fields that running it determines."""
        model, release_date = self.model, self.model.forecaster.release_date
        config = self.spec.config.values | {"data": self.spec.data, "seed": seed, "repeats": 1}
        if model in BASELINES:
            config = {key: config[key] for key in BASELINE_CONFIG_KEYS}
        if likely_leaks := self.backtest.dataset.likely_leaks:
            config["likely_leaks"] = list(likely_leaks)
        return Record(
            self.key,
            seed,
            self.board,
            model.name,
            self.settings,
            model.revision,
            model.source,
            model.forecaster.random,
            config=config,
            component_revisions=self.component_revisions,
            source_names=model.source_names,
            release_date=release_date.isoformat() if release_date else None,
            **outcome,
        )

    def get_baselines(self) -> list["Job"]:
        """The naive forecasts that the job's board needs."""
        history, models = self.backtest.dataset.history, [NO_CHANGE]
        if history.has_closes or declares_closes(self.spec.data):
            models.append(LAST_CLOSE)
        if history.curve is not None:
            models.append(FUTURES)
        return [replace(self, model=model, seeds=(0,)) for model in models]
