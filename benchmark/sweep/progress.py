"""A sweep's progress: bars on a terminal, and otherwise a log record for each job."""

__lazy_modules__ = ["rich.console", "rich.progress"]

import itertools
import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from commodax.optimizers.runtime.progress import Monitor

log = logging.getLogger(__name__)


class ProgressDisplay:
    """The progress of concurrent jobs, shown at log level INFO. Exiting cancels running jobs."""

    def __init__(self, job_count: int) -> None:
        self.cancelled = threading.Event()
        self.bars: Progress | None = None
        self._job_count, self._finished_counter = job_count, itertools.count(1)

    def __enter__(self) -> Self:
        if log.isEnabledFor(logging.INFO) and sys.stderr.isatty():
            self.bars = Progress(
                TextColumn("{task.description}", markup=False),
                BarColumn(bar_width=20),
                TaskProgressColumn(),
                TimeRemainingColumn(),
                console=Console(stderr=True, markup=False, highlight=False, soft_wrap=True),
                transient=True,
                refresh_per_second=4,
            )
            self._overall_bar = self.bars.add_task(f"{self._job_count} jobs", total=self._job_count)
            self.bars.start()
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.cancelled.set()
        if self.bars:
            self.bars.stop()

    @contextmanager
    def track_job(self, name: str, label: str) -> Iterator[Monitor]:
        """Yields the monitor of one job."""
        start_time = time.perf_counter()
        yield _JobMonitor(self, name)
        if self.bars:
            self.bars.advance(self._overall_bar)
        else:
            seconds, number = time.perf_counter() - start_time, next(self._finished_counter)
            log.info("[%d/%d] %s: %.1f s", number, self._job_count, label, seconds)


class _JobMonitor(Monitor):
    """Shows a bar for each stage that is incomplete when it first reports."""

    def __init__(self, display: ProgressDisplay, job_name: str) -> None:
        self._display, self._job_name = display, job_name

    @contextmanager
    def stage(self, name: str, total: float | None) -> Iterator[Callable[[float], None]]:
        bars = self._display.bars
        if bars:
            bar = bars.add_task(f"  {self._job_name}: {name}", total=total, visible=False)

        def advance(amount: float) -> None:
            if self._display.cancelled.is_set():
                raise KeyboardInterrupt
            if bars:
                bars.update(bar, advance=amount, visible=amount < (total or 0))

        try:
            yield advance
        finally:
            if bars:
                bars.remove_task(bar)
