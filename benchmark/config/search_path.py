"""Hydra instances with a given search path, apart from any that the calling program has."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from hydra import initialize_config_module
from hydra.core.config_search_path import ConfigSearchPath, SearchPathElement, SearchPathQuery
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.plugins.search_path_plugin import SearchPathPlugin

# The arguments of the `create_hydra` call in progress. Hydra passes none to a plugin.
_search_path_changes: ContextVar[tuple[Path | None, str | None]] = ContextVar(
    "search_path_changes", default=(None, None)
)


class _SearchPathEditor(SearchPathPlugin):
    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        config_directory, only_source = _search_path_changes.get()
        if config_directory:
            anchor = SearchPathQuery(provider="main")
            search_path.prepend("command-line", f"file://{config_directory}", anchor)
        if only_source:
            search_path.get_path()[:] = [SearchPathElement("main", only_source)]


def create_hydra(config_directory: Path | None = None, only_source: str | None = None) -> Any:
    """A Hydra instance that searches `config_directory` before the built-in configuration.

    `only_source`, a URL such as "pkg://name", replaces the whole search path.
    """
    Plugins.instance().register(_SearchPathEditor)
    token = _search_path_changes.set((config_directory, only_source))
    try:
        with use_hydra(None):
            initialize_config_module("commodax.conf", "commodax", version_base="1.3")
            return GlobalHydra.instance().hydra
    finally:
        _search_path_changes.reset(token)


@contextmanager
def use_hydra(hydra: Any) -> Iterator[None]:
    """Make `hydra` the global instance, and restore the calling program's own afterwards."""
    previous, GlobalHydra.instance().hydra = GlobalHydra.instance().hydra, hydra
    try:
        yield
    finally:
        GlobalHydra.instance().hydra = previous
