"""Dividing one machine's cores and GPUs among the worker processes of the joblib launcher."""

__lazy_modules__ = ["joblib"]

import functools
import itertools
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from joblib import cpu_count

from commodax.optimizers.runtime.batching import get_cpu_count

QUERY_TIMEOUT_SECONDS = 60

_held_locks: list[Any] = []  # A lock is released when it is garbage collected.


@functools.cache
def get_lock_directory() -> tempfile.TemporaryDirectory[str]:
    """One for the parent process, because joblib reuses its workers from sweep to sweep."""
    return tempfile.TemporaryDirectory(prefix="commodax-workers-", ignore_cleanup_errors=True)


@functools.cache
def claim_resources(n_jobs: int, lock_directory: Path) -> None:
    """Restrict this worker process to its share. Call it before JAX initializes a backend.

    `n_jobs` is joblib's: the number of workers, where -1 is one for each core.
    """
    worker_count = n_jobs if n_jobs > 0 else max(1, cpu_count() + 1 + n_jobs)
    core_count = str(max(1, get_cpu_count() // worker_count))
    os.environ.update(COMMODAX_CORES=core_count, PJRT_NPROC=core_count)
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if gpus := _list_gpus():
        own_gpus = assign_gpus(gpus, _acquire_worker_index(lock_directory), worker_count)
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(own_gpus)


def assign_gpus(gpus: Sequence[str], worker_index: int, worker_count: int) -> Sequence[str]:
    """Disjoint subsets of `gpus`, or one each in rotation if there are more workers than GPUs."""
    stride = min(worker_count, len(gpus))
    return gpus[worker_index % stride :: stride]


def _list_gpus() -> list[str]:
    """The visible NVIDIA GPUs. Asking JAX would initialize all of them in this process."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        command = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        try:
            visible = subprocess.check_output(command, text=True, timeout=QUERY_TIMEOUT_SECONDS)
        except (OSError, subprocess.SubprocessError):
            return []
    return visible.replace(",", " ").split()


def _acquire_worker_index(lock_directory: Path) -> int:
    """The lowest index that no live worker holds. joblib replaces workers during a sweep."""
    from filelock import FileLock, Timeout  # It comes with the joblib extra.

    for index in itertools.count():
        lock = FileLock(lock_directory / f"{index}.lock", thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            continue
        _held_locks.append(lock)
        break
    return index
