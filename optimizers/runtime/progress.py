"""Callbacks through which long computations report progress and cost."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Monitor:
    """No-op base class for progress callbacks. Install one with `use_monitor`."""

    @contextmanager
    def stage(self, name: str, total: float | None) -> Iterator[Callable[[float], None]]:
        yield lambda done: None

    def count(self, name: str, amount: float) -> None:
        pass


_monitor: ContextVar[Monitor] = ContextVar("monitor")


@contextmanager
def use_monitor(monitor: Monitor) -> Iterator[None]:
    """Send this thread's reports, and those of the workers it starts, to `monitor`."""
    token = _monitor.set(monitor)
    try:
        yield
    finally:
        _monitor.reset(token)


@contextmanager
def track_stage(name: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Mark a stage. Yields a function to call with each increment of progress towards `total`.

    That function may raise to cancel the work, so call it every second or so.
    """
    with _monitor.get(Monitor()).stage(name, total) as advance:
        yield advance


def increment_counter(name: str, amount: float) -> None:
    """Increment a counter, such as "steps" or "evaluations"."""
    _monitor.get(Monitor()).count(name, amount)


@contextmanager
def track_waiting() -> Iterator[None]:
    """Mark time in which this thread only waits for others, to exclude it from compute time."""
    with _count_seconds("seconds waited"):
        yield


@contextmanager
def track_working() -> Iterator[None]:
    """Mark time that a worker spends for a thread inside `track_waiting`."""
    with _count_seconds("seconds worked"):
        yield


@contextmanager
def _count_seconds(name: str) -> Iterator[None]:
    start = time.perf_counter()
    try:
        yield
    finally:
        increment_counter(name, time.perf_counter() - start)
