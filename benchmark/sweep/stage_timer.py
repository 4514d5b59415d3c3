"""A job's single-core compute time by stage, independent of concurrent jobs."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from commodax.optimizers.runtime.batching import ACCELERATOR_ROWS
from commodax.optimizers.runtime.progress import Monitor

STAGES = ("decomposition", "training", "prediction")


class StageTimer(Monitor):
    """Seconds by stage, excluding waiting and compilation. Forwards every event to `parent`."""

    def __init__(self, parent: Monitor) -> None:
        self.used_accelerator = False
        self._parent = parent
        self._seconds: dict[str, float] = defaultdict(float)
        self._stack = ["other"]
        self._lock = threading.Lock()

    def get_seconds_per_seed(self, seed_count: int) -> dict[str, float]:
        """By stage, with compilation as a stage of its own."""
        names = (*STAGES, "compilation")
        return {name: round(max(self._seconds[name], 0) / seed_count, 6) for name in names}

    @contextmanager
    def stage(self, name: str, total: float | None) -> Iterator[Callable[[float], None]]:
        start = time.perf_counter()
        self._stack.append(name)
        try:
            with self._parent.stage(name, total) as advance:
                yield advance
        finally:
            self._reassign_seconds(time.perf_counter() - start, self._stack.pop())

    def count(self, name: str, amount: float) -> None:
        self._parent.count(name, amount)
        if name == "seconds compiling":
            self._reassign_seconds(amount, "compilation")
        elif name == "seconds waited":
            self._reassign_seconds(amount, "other")
        elif name == "seconds worked":
            self._reassign_seconds(-amount, "other")
        elif name == ACCELERATOR_ROWS:
            self.used_accelerator = True

    def _reassign_seconds(self, seconds: float, stage: str) -> None:
        """Move `seconds` from the innermost open stage to `stage`."""
        with self._lock:
            self._seconds[stage] += seconds
            self._seconds[self._stack[-1]] -= seconds
