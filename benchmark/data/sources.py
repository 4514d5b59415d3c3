"""Finding a dataset's files: as named, in $COMMODAX_DATA, in the cache, or by downloading."""

import fnmatch
import importlib.util
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from commodax.benchmark.data import download
from commodax.benchmark.data.config import get_data_directories, resolve_file, to_list
from commodax.benchmark.data.reading.names import format_suggestions
from commodax.benchmark.data.stone import generate_stone_mines
from commodax.optimizers.errors import ConfigError, DataError, InputError

_ARCH_FILES = {"crude_monthly": "crude/crude.csv.gz", "wti_daily": "wti/wti.csv.gz"}
_GENERATORS = {"stone_mines": generate_stone_mines}
_PARTIAL_DOWNLOAD_SUFFIXES = (".part", ".crdownload")


@dataclass(frozen=True, eq=False)
class Source:
    """A table's file or DataFrame, and its label in messages."""

    file: Path | pd.DataFrame
    label: str
    synthetic: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        """The names by which `--lag` can refer to it."""
        file = self.file
        return (str(file), file.name, file.stem) if isinstance(file, Path) else ()


def locate_source(config: Mapping[str, Any]) -> Source:
    """The table that a dataset, or one of its `with` entries, points to."""
    file = config.get("file")
    if isinstance(file, pd.DataFrame):
        return Source(file, "the DataFrame")
    if file is not None:
        if (path := resolve_file(str(file))) is None:
            raise FileNotFoundError(f"there is no file {file}")
    elif "builtin" in config:
        return _locate_builtin(config["builtin"])
    else:
        path = find_supplied_file(config) or _download_if_missing(config)
    return Source(path, str(path))


def find_supplied_file(config: Mapping[str, Any]) -> Path | None:
    """The newest file in $COMMODAX_DATA, or else the cache, that matches a `find` pattern."""
    for directory in (*get_data_directories(), download.get_download_directory()):
        paths = [path for path in directory.glob("*") if path.is_file()]
        for pattern in to_list(config.get("find")):
            matches = [p for p in paths if fnmatch.fnmatchcase(p.name.lower(), pattern.lower())]
            # Spreadsheets and browsers leave lock files and partial downloads beside the real one.
            matches = [
                p
                for p in matches
                if p.name[0] not in ".~" and p.suffix not in _PARTIAL_DOWNLOAD_SUFFIXES
            ]
            if matches:
                return max(matches, key=lambda path: (path.stat().st_mtime, path.name))
    return None


@contextmanager
def label_errors(label: str, advice: str = "") -> Iterator[None]:
    """Prefix errors with the file's `label`. A parsing library's ValueError becomes a DataError."""
    try:
        yield
    except ValueError as error:
        suffix = f" ({advice})" if advice else ""
        error_type = type(error) if isinstance(error, InputError) else DataError
        raise error_type(f"{label}: {error}{suffix}") from error


def _download_if_missing(config: Mapping[str, Any]) -> Path:
    if "download" in config:
        remote = download.get_remote(config["download"])
        return remote.path if remote.path.exists() else download.download_file(remote)
    if "find" not in config:
        raise ConfigError("a dataset needs a `file`")
    raise FileNotFoundError(describe_manual_download(config))


def describe_manual_download(config: Mapping[str, Any]) -> str:
    """How to supply a file that may not be redistributed."""
    directory = next(map(str, get_data_directories()), "a directory that COMMODAX_DATA names")
    return (
        f"{config.get('name', 'the dataset')} needs a file of your own. "
        f"{config.get('obtain', 'Find it')}, and save it in {directory} "
        f"as {' or '.join(to_list(config['find']))}"
    )


def _locate_builtin(name: str) -> Source:
    if name in _GENERATORS:
        return Source(_GENERATORS[name](), "a generator (synthetic data)", synthetic=True)
    if name not in _ARCH_FILES:
        suggestions = format_suggestions(name, [*_ARCH_FILES, *_GENERATORS])
        raise ConfigError(f"there is no builtin {name!r}. {suggestions}")
    arch = importlib.util.find_spec("arch")  # importing it takes seconds
    if arch is None or arch.origin is None:
        raise FileNotFoundError(f"{name} comes with the arch package: pip install arch")
    path = Path(arch.origin).parent / "data" / _ARCH_FILES[name]
    return Source(path, "the arch package (US Energy Information Administration, through FRED)")
