"""Memory budgets, so that oversized work is refused and concurrent work waits for its turn."""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax

from commodax.optimizers.errors import ConfigError
from commodax.optimizers.runtime.progress import track_waiting

MEMORY_SHARE = 0.8  # of the device's memory, or of the host's for a CPU


class MemoryBudget:
    """The bytes that all threads of this process may use on one device."""

    def __init__(self, limit_bytes: int) -> None:
        self.limit_bytes = limit_bytes
        self._free_bytes = limit_bytes
        self._released = threading.Condition()

    def check(self, required_bytes: int, subject: str) -> None:
        """Raise ConfigError if `subject`, which needs `required_bytes`, can never fit."""
        if required_bytes > self.limit_bytes:
            raise ConfigError(
                f"{subject} needs about {required_bytes / 1e9:,.1f} GB of memory, and the limit on "
                f"this device is {self.limit_bytes / 1e9:,.1f} GB: reduce one of those sizes"
            )

    @contextmanager
    def reserve(self, required_bytes: int) -> Iterator[None]:
        """Wait until `required_bytes` are free, and hold them. Larger work runs alone."""
        reserved = min(required_bytes, self.limit_bytes)
        with track_waiting(), self._released:
            self._released.wait_for(lambda: self._free_bytes >= reserved)
            self._free_bytes -= reserved
        try:
            yield
        finally:
            with self._released:
                self._free_bytes += reserved
                self._released.notify_all()


@functools.cache
def get_memory_budget(device: Any) -> MemoryBudget:
    if not (total_bytes := (device.memory_stats() or {}).get("bytes_limit")):
        import psutil

        total_bytes = psutil.virtual_memory().total
    return MemoryBudget(int(MEMORY_SHARE * total_bytes))


def count_bytes(tree: Any) -> int:
    """The size of a tree of arrays or of their shapes."""
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def get_peak_bytes(program: jax.stages.Compiled) -> int:
    """The memory that one call of `program` needs on each device, by the compiler's analysis."""
    usage: Any = program.memory_analysis()
    return usage.argument_size_in_bytes + usage.output_size_in_bytes + usage.temp_size_in_bytes
