"""Hydra's composition of a sweep, fast enough to validate every job before the first one runs."""

import difflib
import math
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partialmethod
from itertools import islice, product
from pathlib import Path
from typing import Any, Self

from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.core.plugins import Plugins
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, RunMode
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from commodax.benchmark.config.file_merging import FileMerger
from commodax.benchmark.config.search_path import create_hydra, use_hydra
from commodax.optimizers.errors import ConfigError

OWN_FILE = "_file"  # the option of the `data` group that stands for `--file`
GROUPS = ("data", "model", "optimizer", "protocol", "decomposition", "select", "experiment")
MAX_SWEEP_LENGTH = 10**6  # Counting a sweep's values stops here.


@dataclass(frozen=True)
class Config:
    """One job's resolved configuration, and the option that it took from each config group."""

    values: dict[str, Any]
    choices: dict[str, str | None]
    overrides: tuple[str, ...] = ()  # those that compose it, except Hydra's own
    instance: Any = None  # the `ModelInstance` that `values["model"]` describes, if there is one

    @classmethod
    def from_composed(cls, composed: DictConfig, choices: Mapping[str, Any]) -> Self:
        if "hydra" in composed:
            composed = OmegaConf.masked_copy(composed, [str(k) for k in composed if k != "hydra"])
        values: Any = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
        return cls(values, {group: choices.get(group) for group in GROUPS})


class Composer:
    """Composes from the user's `config_dir`, and then from the built-in configuration."""

    def __init__(
        self,
        config_dir: str | Path | None = None,
        config_name: str = "config",
        *,
        import_from_cwd: bool = True,
    ) -> None:
        self.code_directories = [Path.cwd()] if import_from_cwd else []
        directory = None if config_dir is None else Path(config_dir).expanduser().resolve()
        if directory:
            if not directory.is_dir():
                raise ConfigError(f"there is no configuration directory {config_dir}")
            self.code_directories += [directory, directory.parent]
        add_import_directories(self.code_directories)
        ConfigStore.instance().store(OWN_FILE, {}, group="data")
        self._hydra, self._config_name = create_hydra(directory), config_name
        self._loader = self._hydra.config_loader
        self._merger = FileMerger(self._loader.get_sources(), config_name)
        self._parser = OverridesParser.create(self._loader)
        self._parsed_overrides: dict[str, Override] = {}

    def parse_overrides(self, overrides: Sequence[str]) -> list[Override]:
        with self._convert_errors():
            for text in overrides:
                if text not in self._parsed_overrides:
                    (self._parsed_overrides[text],) = self._parser.parse_overrides([text])
        return [self._parsed_overrides[text] for text in overrides]

    def compose_hydra_node(self, overrides: Sequence[str], multirun: bool) -> DictConfig:
        """The `hydra` node, which governs the whole sweep."""
        sweeps = [each for each in self.parse_overrides(overrides) if each.is_sweep_override()]
        if any(sweep.key_or_group == "experiment" for sweep in sweeps):
            raise ConfigError("an experiment is a sweep of its own: run one at a time")
        with self._convert_errors():
            config = self._loader.load_configuration(
                self._config_name, self._to_sweep_overrides(overrides), RunMode.MULTIRUN
            )
        if sweeps and not multirun and config.hydra.mode != RunMode.MULTIRUN:
            raise ConfigError(f"{sweeps[0].input_line} is a sweep: add -m to run each value")
        return config.hydra

    def count_grid_points(self, overrides: Sequence[str]) -> int:
        """The length of `expand_grid(overrides)`, without building it."""
        return math.prod(
            sum(1 for _ in islice(axis, MAX_SWEEP_LENGTH)) for axis in self._list_axes(overrides)
        )

    def expand_grid(self, overrides: Sequence[str]) -> list[list[str]]:
        """The overrides of each grid point. The last override of a key replaces earlier ones."""
        return [list(point) for point in product(*self._list_axes(overrides))]

    def compose(self, overrides: Sequence[str]) -> Config:
        """The configuration that Hydra composes for one job."""
        parsed = self.parse_overrides(overrides)
        own = [override for override in parsed if not override.is_hydra_override()]
        keys = {override.key_or_group for override in parsed}
        with self._convert_errors():
            config = None
            if "hydra.searchpath" not in keys and not self._has_search_path:
                # Hydra itself resolves `${hydra:...}`, and words the errors of invalid overrides.
                with suppress(OmegaConfBaseException):
                    config = self._compose_from_cache(own)
            config = config or self._compose_with_hydra(overrides)
        return replace(config, overrides=tuple(str(override.input_line) for override in own))

    def run_sweeper(self, task: Callable[[DictConfig], Any], overrides: Sequence[str]) -> None:
        """Run a sweep through Hydra's sweeper, launcher and callbacks."""
        with use_hydra(self._hydra), self._convert_errors():
            self._hydra.multirun(
                self._config_name,
                task,
                [*self._to_sweep_overrides(overrides), "hydra.mode=MULTIRUN"],
            )

    @contextmanager
    def open_launcher(
        self, task: Callable[[DictConfig], Any], overrides: Sequence[str]
    ) -> Iterator[Launcher]:
        """Hydra's launcher and callbacks without its sweeper, to launch an explicit job list."""
        with use_hydra(self._hydra), self._convert_errors():
            config = self._hydra.compose_config(
                self._config_name,
                [*self._to_sweep_overrides(overrides), "hydra.mode=MULTIRUN"],
                RunMode.MULTIRUN,
                True,
            )
            sweep_directory = Path(config.hydra.sweep.dir)
            sweep_directory.mkdir(parents=True, exist_ok=True)
            OmegaConf.save(config, sweep_directory / "multirun.yaml")
            callbacks: Any = _Callbacks(config)
            callbacks.on_multirun_start(config=config, config_name=self._config_name)
            context = HydraContext(self._loader, callbacks)
            yield Plugins.instance().instantiate_launcher(context, task, config)
            callbacks.on_multirun_end(config=config, config_name=self._config_name)

    def print_config(
        self, overrides: Sequence[str], node: str, package: str | None, resolve: bool
    ) -> None:
        """Hydra's `--cfg`."""
        with use_hydra(self._hydra), self._convert_errors():
            self._hydra.show_cfg(self._config_name, list(overrides), node, package, resolve)

    def print_info(self, overrides: Sequence[str], topic: str) -> None:
        """Hydra's `--info`."""
        with use_hydra(self._hydra), self._convert_errors():
            self._hydra.show_info(topic, self._config_name, list(overrides))

    def list_options(self, group: str) -> list[str]:
        """The options of a config group."""
        return [name for name in self._loader.get_group_options(group) if name[0] != "_"]

    @cached_property
    def _has_search_path(self) -> bool:
        primary = self._merger.load_file(self._config_name)
        return bool(primary and OmegaConf.select(primary.config, "hydra.searchpath"))

    def _to_sweep_overrides(self, overrides: Sequence[str]) -> list[str]:
        """`overrides`, with `++` before each single value under a swept group.

        Hydra composes a sweep's own configuration with that group's default option, which may lack
        the key: `decomposition=emd,ssa decomposition.window=256`. `compose` checks each job's keys.
        """
        parsed = self.parse_overrides(overrides)
        prefixes = tuple(f"{each.key_or_group}." for each in parsed if each.is_sweep_override())
        return [
            f"++{text}" if text.startswith(prefixes) and not each.is_sweep_override() else text
            for text, each in zip(overrides, parsed, strict=True)
        ]

    def _list_axes(self, overrides: Sequence[str]) -> list[Iterator[str]]:
        axes: dict[str, Iterator[str]] = {}
        for override in self.parse_overrides(overrides):
            key = override.get_key_element()
            if override.is_discrete_sweep():
                axes[key] = map(f"{key}=".__add__, override.sweep_string_iterator())
            elif override.is_sweep_override():
                raise ConfigError(
                    f"{override.input_line} is continuous, so a grid cannot list its values: "
                    "tune it with hydra/sweeper=swarm or hydra/sweeper=tune"
                )
            else:
                axes[key] = iter([str(override.input_line)])
        return list(axes.values())

    def _compose_from_cache(self, overrides: list[Override]) -> Config | None:
        """None if an override deletes a value, names a package, or adds a key that exists."""
        group_overrides = [
            override
            for override in overrides
            if self._merger.is_group(override.key_or_group)
            and not isinstance(override.value(), dict)
        ]
        config, choices = self._merger.merge_files([str(o.input_line) for o in group_overrides])
        for override in overrides:
            if override in group_overrides:
                continue
            key, is_added = override.key_or_group, override.is_add()
            is_duplicate = is_added and OmegaConf.select(config, key) is not None
            if override.is_delete() or override.package is not None or is_duplicate:
                return None
            force_add = is_added or override.is_force_add()
            OmegaConf.update(config, key, override.value(), force_add=force_add)
        return Config.from_composed(config, choices)

    def _compose_with_hydra(self, overrides: Sequence[str]) -> Config:
        composed = self._loader.load_configuration(self._config_name, list(overrides), RunMode.RUN)
        hydra_config = HydraConfig.instance()
        previous = hydra_config.cfg
        try:
            hydra_config.set_config(composed)
            return Config.from_composed(composed, composed.hydra.runtime.choices)
        finally:
            hydra_config.cfg = previous

    @contextmanager
    def _convert_errors(self) -> Iterator[None]:
        """Raise Hydra's errors as ConfigError, with a one-line message."""
        try:
            yield
        except MissingConfigException as error:
            group, _, name = (error.missing_cfg_file or "").rpartition("/")
            if not group:
                raise ConfigError(f"there is no configuration named {name!r}") from error
            raise ConfigError(self._describe_unknown_option(group, name)) from error
        except OverrideParseException as error:
            raise ConfigError(
                f"cannot read {error.override!r} as KEY=VALUE. A file goes after --file, and a "
                "column's name after a flag such as --target"
            ) from error
        except (HydraException, OmegaConfBaseException, YAMLError) as error:
            raise ConfigError(" ".join(str(error).split("\n    full_key")[0].split())) from error

    def _describe_unknown_option(self, group: str, name: str) -> str:
        options = self.list_options(group)
        hints = [f"Did you mean {match}? " for match in difflib.get_close_matches(name, options, 1)]
        if group == "data" and "." in name:
            hints = ["A file goes after --file. "]
        if group.startswith("hydra/"):
            hints = ['Launchers and sweepers come with "commodax[joblib,slurm,tune]". ']
        return f"unknown {group} {name!r}. {''.join(hints)}Choose from: {', '.join(options)}"


def add_import_directories(directories: Sequence[Path]) -> None:
    """Let `_target_` name the user's modules in `directories`."""
    sys.path.extend(str(directory) for directory in directories if str(directory) not in sys.path)


class _Callbacks:
    """Dispatches to `hydra.callbacks`. Hydra's own dispatcher is not part of its public API."""

    def __init__(self, config: DictConfig) -> None:
        self._callbacks = [instantiate(node) for node in config.hydra.callbacks.values()]

    def _dispatch(self, event: str, **arguments: Any) -> None:
        for callback in self._callbacks[:: -1 if event.endswith("_end") else 1]:
            try:
                getattr(callback, event)(**arguments)
            except Exception as error:  # As in Hydra, a callback cannot fail the sweep.
                warnings.warn(f"{type(callback).__name__}.{event} raised {error!r}", stacklevel=2)

    on_multirun_start = partialmethod(_dispatch, "on_multirun_start")
    on_multirun_end = partialmethod(_dispatch, "on_multirun_end")
    on_job_start = partialmethod(_dispatch, "on_job_start")
    on_job_end = partialmethod(_dispatch, "on_job_end")
