"""From a configuration to a job. Planning finds every error that is detectable before training."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from commodax.benchmark.config.composer import Config
from commodax.benchmark.config.instances import ModelInstance
from commodax.benchmark.config.model_factory import build_model
from commodax.benchmark.config.spec import Node, RunSpec
from commodax.benchmark.data import build_data_config, load_dataset
from commodax.benchmark.data.config import apply_covariate_default
from commodax.benchmark.data.dataset import Dataset
from commodax.benchmark.errors import prefix_errors
from commodax.benchmark.evaluation.backtest import Backtest, check_forecaster
from commodax.benchmark.store import Board
from commodax.benchmark.sweep.job import Job
from commodax.optimizers.runtime.progress import track_stage


@dataclass
class Planner:
    """Creates jobs, loading each dataset once."""

    file: Any = None  # a path or a DataFrame, in place of `data`
    flags: dict[str, Any] = field(default_factory=dict)
    instances: dict[str, ModelInstance] = field(default_factory=dict)  # by option of `model`
    _datasets: dict[str, Dataset] = field(default_factory=dict)

    def plan_job(self, config: Config) -> Job:
        """Raises InputError or OSError, before any training, if the job cannot work."""
        if instance := self.instances.get(str(config.choices["model"])):
            choices = config.choices | {"model": instance.name}
            config = replace(config, choices=choices, instance=instance)
        spec = RunSpec.from_config(config)
        model = build_model(spec.model)
        data, dataset = self._load_dataset(spec)
        backtest = Backtest(
            dataset,
            spec.split,
            spec.horizon,
            spec.refit,
            spec.sliding,
            spec.validation,
            spec.switches,
        )
        seeds = tuple(spec.seeds) if model.forecaster.random else (0,)
        board = _create_board(backtest, spec.protocol)
        job = Job(model, backtest, board, seeds, replace(spec, data=data))
        with prefix_errors(job.label):
            check_forecaster(model.forecaster, backtest, seeds)
        return job

    def copy_without_cache(self, **flags: Any) -> Self:
        """A planner without loaded data, to send to another process, with `flags` added."""
        return replace(self, flags=self.flags | flags, _datasets={})

    def _load_dataset(self, spec: RunSpec) -> tuple[Node, Dataset]:
        """The data's complete configuration, serializable as JSON, and the data."""
        data = spec.data if self.file is None else build_data_config(self.file) | spec.data
        data = build_data_config({"name": spec.data_name} | data, **self.flags)
        data = apply_covariate_default(data)
        cache_key = json.dumps(
            data, default=lambda v: type(v).__name__ if hasattr(v, "shape") else str(v)
        )
        if cache_key not in self._datasets:
            with track_stage("data"):
                self._datasets[cache_key] = load_dataset(data)
        return json.loads(cache_key), self._datasets[cache_key]


def _create_board(backtest: Backtest, protocol: str) -> Board:
    dataset, windows = backtest.dataset, backtest.windows
    rows = np.stack([windows.series, windows.dates.astype(np.int64)]).astype("<i8")
    targets = hashlib.sha256(rows.tobytes() + np.isnan(backtest.actual).tobytes())
    return Board(
        dataset.name,
        dataset.digest,
        protocol,
        backtest.switches,
        str(backtest.split),
        backtest.horizon,
        targets.hexdigest()[:20],
        dataset.frequency,
        dataset.synthetic,
    )
