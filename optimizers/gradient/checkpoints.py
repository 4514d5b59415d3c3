"""Training state on disk, so that a killed job resumes where it stopped."""

import hashlib
import io
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import jax
import numpy as np

from commodax.optimizers.runtime.files import write_atomically

INTERVAL_SECONDS = 20.0


class Checkpoints:
    """One fit's directory, with a file for each block of seeds. Without one, nothing is saved."""

    def __init__(self, directory: Path | None) -> None:
        self._directory = directory
        self._start_time = time.monotonic()

    @contextmanager
    def open(self, block_seeds: np.ndarray, rows: np.ndarray) -> Iterator["Checkpoint"]:
        """The checkpoint of this fit's `rows` of a block. A pending write is completed on exit."""
        with ThreadPoolExecutor(1) as writer:
            checkpoint = Checkpoint(self._directory, block_seeds, rows, self._start_time, writer)
            yield checkpoint
            checkpoint.wait_for_write()


class Checkpoint:
    """Some rows of a block. They are copied from the device and written while training continues.

    A block may be padded with copies of a row, and the file holds each seed once.
    """

    def __init__(
        self,
        directory: Path | None,
        block_seeds: np.ndarray,
        rows: np.ndarray,
        fit_start_time: float,
        writer: ThreadPoolExecutor,
    ) -> None:
        seeds, first_indices, self._file_indices = np.unique(
            block_seeds[rows], return_index=True, return_inverse=True
        )
        self._rows, self.unique_rows = rows, rows[first_indices]
        name = f"seeds-{hashlib.sha256(seeds.tobytes()).hexdigest()[:16]}.npz"
        self._path = directory and directory / name
        self._fit_start_time, self._writer = fit_start_time, writer
        self._save_time = time.monotonic()
        self._pending: Future[None] | None = None

    def is_due(self, is_finished: bool) -> bool:
        """Whether to save. After a fit's first `INTERVAL_SECONDS`, each finished block is."""
        start_time = self._fit_start_time if is_finished else self._save_time
        return self._path is not None and time.monotonic() - start_time >= INTERVAL_SECONDS

    def save(self, tree: Any) -> None:
        """Start writing its rows of `tree`, whose arrays must not be modified afterwards."""
        assert self._path is not None
        self.wait_for_write()
        self._pending = self._writer.submit(
            _write_arrays, self._path, jax.tree.leaves(tree), self.unique_rows
        )
        self._save_time = time.monotonic()

    def wait_for_write(self) -> None:
        if self._pending:
            self._pending.result()

    def restore(self, tree: Any) -> Any | None:
        """A copy of `tree` with the saved rows. None if the file is missing or incompatible."""
        if self._path is None:
            return None
        try:
            with self._path.open("rb") as file, np.load(file) as archive:
                saved = list(archive.values())  # the archive checks each array's CRC
        except (OSError, EOFError, ValueError, RuntimeError, BadZipFile):
            return None
        leaves, structure = jax.tree.flatten(tree)
        expected_shapes = [(len(self.unique_rows), *leaf.shape[1:]) for leaf in leaves]
        if list(map(np.shape, saved)) != expected_shapes:
            return None
        leaves = [np.array(leaf) for leaf in leaves]
        for leaf, saved_leaf in zip(leaves, saved, strict=True):
            leaf[self._rows] = saved_leaf[self._file_indices]
        return jax.tree.unflatten(structure, leaves)


def _write_arrays(path: Path, arrays: list[Any], rows: np.ndarray) -> None:
    content = io.BytesIO()
    np.savez(content, *(array[rows] for array in jax.device_get(arrays)))
    # Another process may have finished the same job and removed the directory.
    with suppress(FileNotFoundError):
        write_atomically(path, content.getbuffer())
