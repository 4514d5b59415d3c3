"""Merging the files that config group overrides select, with each file parsed once.

Hydra's own composition parses every file and merges its `hydra` node for each job, which takes
0.1 s. Here Hydra still resolves the defaults list, but from cached files.
"""

import functools
import pickle
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

from hydra.core.object_type import ObjectType
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigResult, ConfigSource
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from commodax.benchmark.config.search_path import create_hydra

Choices = dict[str, str | None]  # the option that each config group resolved to

HYDRA_CONFIG = "hydra/config"  # the root of the files that make up the `hydra` node

# Hydra constructs and copies its sources itself, so they cannot hold a reference to the merger.
_active_merger: ContextVar["FileMerger"] = ContextVar("active_merger")


class FileMerger:
    """Merges files from `sources`, in which an earlier source shadows a later one."""

    def __init__(self, sources: Sequence[ConfigSource], config_name: str) -> None:
        self._sources, self._config_name = sources, config_name
        Plugins.instance().register(_DefaultsSource)
        self._loader = create_hydra(only_source=f"{_DefaultsSource.scheme()}://").config_loader
        # Hydra appends its ConfigStore, which `sources` has already, and copies it on each call.
        self._loader.get_sources().pop()
        self.is_group = functools.cache(self._is_group)
        self.load_file = functools.cache(self._load_file)
        self._serialize_file = functools.cache(self._embed_and_serialize_file)
        self._serialize_merged = functools.cache(self._merge_and_serialize)

    def merge_files(self, group_overrides: Sequence[str]) -> tuple[DictConfig, Choices]:
        """A new struct-mode configuration without the `hydra` node, and the groups' choices."""
        serialized, choices = self._serialize_merged(tuple(group_overrides))
        return pickle.loads(serialized), choices  # Four times faster than `copy.deepcopy`.

    def _is_group(self, config_path: str) -> bool:
        return any(source.is_group(config_path) for source in self._sources)

    def _load_file(self, config_path: str) -> ConfigResult | None:
        sources = (source for source in self._sources if source.is_config(config_path))
        return next((source.load_config(config_path) for source in sources), None)

    def _merge_and_serialize(self, group_overrides: tuple[str, ...]) -> tuple[bytes, Choices]:
        token = _active_merger.set(self)
        try:
            defaults_list = self._loader.compute_defaults_list(
                self._config_name, list(group_overrides), RunMode.RUN
            )
        finally:
            _active_merger.reset(token)
        merged: Any = OmegaConf.unsafe_merge(
            *(
                pickle.loads(self._serialize_file(entry.config_path, entry.package))
                for entry in defaults_list.defaults
                if entry.config_path != HYDRA_CONFIG
            )
        )
        OmegaConf.set_struct(merged, True)
        return pickle.dumps(merged), defaults_list.overrides.known_choices

    def _embed_and_serialize_file(self, config_path: str, package: str) -> bytes:
        loaded = self.load_file(config_path)
        assert loaded is not None
        config: Any = loaded.config
        for key in ("defaults",) if package else ("defaults", "hydra"):
            if OmegaConf.is_dict(config) and key in config:
                config = OmegaConf.masked_copy(config, [name for name in config if name != key])
        if package:
            config, content = OmegaConf.create(), config
            OmegaConf.update(config, package, content, merge=False)
        return pickle.dumps(config)


class _DefaultsSource(ConfigSource):
    """The active merger's files, each reduced to its header and the defaults of a job."""

    @staticmethod
    def scheme() -> str:
        return "commodax-defaults"

    def load_config(self, config_path: str) -> ConfigResult:
        loaded = _active_merger.get().load_file(config_path)
        assert loaded is not None
        config: Any = loaded.config
        content = {}
        if config_path != HYDRA_CONFIG and OmegaConf.is_dict(config) and "defaults" in config:
            entries: Any = OmegaConf.to_container(config.defaults)
            content["defaults"] = [entry for entry in entries if not _is_hydra_entry(entry)]
        return ConfigResult(loaded.provider, loaded.path, OmegaConf.create(content), loaded.header)

    def is_group(self, config_path: str) -> bool:
        return _active_merger.get().is_group(config_path)

    def is_config(self, config_path: str) -> bool:
        return _active_merger.get().load_file(config_path) is not None

    def available(self) -> bool:
        return True

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        return []  # Only Hydra's error messages list options, and `Composer` replaces those.


def _is_hydra_entry(entry: Any) -> bool:
    """Whether a defaults list's entry is like `override hydra/launcher: joblib`."""
    path = next(iter(entry), "") if isinstance(entry, dict) else entry
    return str(path).rpartition(" ")[2].lstrip("/").startswith("hydra/")
