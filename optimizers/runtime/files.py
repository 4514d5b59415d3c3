"""Atomic writes, for training checkpoints and for every file that a command writes."""

import uuid
from pathlib import Path


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    """Write a hidden file next to `path` and rename it, so that `path` is never partly written."""
    directory = path.parent
    if not directory.is_dir():
        directory.mkdir(parents=True, exist_ok=True)
    temporary_path = make_temporary_path(directory)
    try:
        temporary_path.write_bytes(content)
        temporary_path.replace(path)
    except BaseException:
        temporary_path.unlink(missing_ok=True)
        raise


def make_temporary_path(directory: Path) -> Path:
    """A unique hidden name in `directory`."""
    return directory / f".{uuid.uuid4().hex}.partial"
