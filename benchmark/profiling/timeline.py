"""Wall-clock time by stage, across all threads."""

import builtins
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from commodax.optimizers.runtime.progress import Monitor

STAGES = ("import", "data", "decomposition", "compilation", "training", "prediction", "other")
# Time during which several stages are open counts for the first of these.
PRECEDENCE = ("import", "compilation", "decomposition", "prediction", "training", "data")


class Timeline(Monitor):
    """Records when each stage is open, in any thread."""

    def __init__(self) -> None:
        self.start = time.perf_counter()
        self.counts: dict[str, float] = defaultdict(float)
        self._events: list[tuple[float, int, str]] = []

    def _add_interval(self, name: str, start: float) -> None:
        self._events += [(start, 1, name), (time.perf_counter(), -1, name)]

    @contextmanager
    def stage(self, name: str, total: float | None) -> Iterator[Callable[[float], None]]:
        start = time.perf_counter()
        try:
            yield lambda amount: None
        finally:
            self._add_interval(name, start)

    def count(self, name: str, amount: float) -> None:
        self.counts[name] += amount
        if name == "seconds compiling":
            self._add_interval("compilation", time.perf_counter() - amount)

    def get_stage_seconds(self) -> dict[str, float]:
        """The time since the start, divided among the stages and "other"."""
        seconds = dict.fromkeys((*PRECEDENCE, "other"), 0.0)
        open_counts: Counter[str] = Counter()
        previous_time = self.start
        for event_time, change, name in [*sorted(self._events), (time.perf_counter(), 0, "")]:
            seconds[next((each for each in PRECEDENCE if open_counts[each]), "other")] += (
                event_time - previous_time
            )
            open_counts[name] += change
            previous_time = event_time
        return seconds

    def track_imports(self) -> None:
        """Libraries are imported when first needed, which may be in the middle of any stage."""
        builtin_import = builtins.__import__

        def timed_import(*args: Any, **kwargs: Any) -> Any:
            start, module_count = time.perf_counter(), len(sys.modules)
            try:
                return builtin_import(*args, **kwargs)
            finally:
                if len(sys.modules) > module_count:
                    self._add_interval("import", start)

        builtins.__import__ = timed_import
