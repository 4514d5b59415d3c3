"""The cache directory, staged outputs, and the check that an output destroys no user data."""

import os
import shutil
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from commodax.optimizers.errors import ConfigError
from commodax.optimizers.runtime.files import make_temporary_path

# Whether an existing file is an earlier version of an output, which may be replaced.
OutputPredicate = Callable[[Path], bool]

MAX_HEADER_BYTES = 2**16


def get_cache_root() -> Path:
    """The directory for downloads and compiled programs."""
    return Path(os.environ.get("COMMODAX_CACHE") or user_cache_path("commodax")).expanduser()


@contextmanager
def stage_outputs(output_directory: Path) -> Iterator[Path]:
    """Yield a staging directory whose files then move to `output_directory`, all or none.

    Files of `output_directory` that have no counterpart in the staging directory are kept.
    """
    staging_directory = make_temporary_path(output_directory)
    staging_directory.mkdir(parents=True)
    try:
        yield staging_directory
        _commit_files(staging_directory, output_directory)
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)


def check_outputs(
    flag: str, outputs: Mapping[Path, OutputPredicate | None], input_files: Collection[Path] = ()
) -> None:
    """Raise ConfigError if writing `outputs` is impossible or would destroy user data.

    An output may not be one of `input_files`, under any name or link. An existing file must also
    satisfy the output's predicate, if it has one. `flag` is the option to name in the message.
    """
    for path, is_previous_output in outputs.items():
        if blocking_file := next((parent for parent in path.parents if parent.is_file()), None):
            raise ConfigError(f"{flag} needs the directory {blocking_file}, but that is a file")
        resolved = path.resolve()  # `new/../prices.csv` exists as soon as `new` is created.
        if not (path.exists() or resolved.exists()):
            continue
        if not resolved.is_file():
            kind = "a directory" if resolved.is_dir() else "a special file"
            raise ConfigError(f"{flag} needs to write the file {path}, but that is {kind}")
        for input_file in input_files:
            if input_file.exists() and resolved.samefile(input_file):
                raise ConfigError(
                    f"{flag} would overwrite the input file {input_file}: choose another path"
                )
        if is_previous_output and not _is_blank(resolved) and not is_previous_output(resolved):
            raise ConfigError(
                f"{flag} would overwrite {path}, which is not an earlier output of this command: "
                "move the file, or choose another path"
            )


def check_new_directory(flag: str, directory: Path) -> None:
    """Raise ConfigError unless `directory` is empty, or does not exist and can be created."""
    check_outputs(flag, {make_temporary_path(directory): None})
    if directory.resolve().is_dir() and any(directory.resolve().iterdir()):
        raise ConfigError(f"{flag} needs a new or empty directory, and {directory} holds files")


def match_csv_columns(*columns: str, exact: bool = False) -> OutputPredicate:
    """A predicate for CSV files whose header includes `columns`, and no others if `exact`."""

    def has_columns(path: Path) -> bool:
        with path.open("rb") as file:
            header = file.readline(MAX_HEADER_BYTES).rstrip().split(b",")
        expected = {column.encode() for column in columns}
        return expected == set(header) if exact else expected <= set(header)

    return has_columns


def match_zip_member(name: str, content: bytes = b"") -> OutputPredicate:
    """A predicate for zip archives, such as .npz and .xlsx, whose member `name` has `content`."""

    def has_member(path: Path) -> bool:
        try:
            with zipfile.ZipFile(path) as archive:
                return content in archive.read(name)
        except (zipfile.BadZipFile, KeyError):
            return False

    return has_member


def _is_blank(path: Path) -> bool:
    """An empty file, or the single line ending that a table without columns is written as."""
    return path.stat().st_size <= 2 and not path.read_bytes().strip()


def _commit_files(staging_directory: Path, output_directory: Path) -> None:
    """Move every staged file to its destination. After an error, restore the previous files."""
    staged_files = sorted(path for path in staging_directory.rglob("*") if path.is_file())
    backups = []
    with ExitStack() as rollback:
        for staged_file in staged_files:
            destination = output_directory / staged_file.relative_to(staging_directory)
            destination.parent.mkdir(parents=True, exist_ok=True)
            if destination.is_dir():
                raise IsADirectoryError(f"cannot write the file {destination}: it is a directory")
            if destination.exists():
                backups.append(destination.replace(make_temporary_path(destination.parent)))
                rollback.callback(backups[-1].replace, destination)
            rollback.callback(destination.unlink, missing_ok=True)
            shutil.move(staged_file, destination)  # A linked subdirectory may be on another disk.
        rollback.pop_all()
    for backup in backups:
        backup.unlink()
