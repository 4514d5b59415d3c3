"""Merging the device calls of concurrent jobs, so that an accelerator runs them as one program.

Each job has a thread, and runs its ordinary code. At a mergeable call it blocks. When every job is
blocked or finished, the calls with equal keys run together, and each thread resumes with its own
result.
"""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Self

import jax
import numpy as np

from commodax.optimizers.runtime.batching import get_target_devices, is_single_cpu
from commodax.optimizers.runtime.progress import (
    Monitor,
    increment_counter,
    track_waiting,
    use_monitor,
)

MAX_MERGED_ROWS = 1024  # as many seeds as one job runs at a time, which bounds what a kill loses

_active_task: ContextVar[tuple["CallMerger", int] | None] = ContextVar("task", default=None)


@dataclass
class _Call:
    task_index: int
    request: Any
    row_count: int
    # The calls that this one's thread must run. It is empty if another thread runs this call.
    assignment: Future[list["_Call"]] = field(default_factory=Future)
    outcome: Future[tuple[Any, dict[str, float]]] = field(default_factory=Future)  # with counters


class CallMerger:
    """Coordinates `task_count` tasks in a pool of `thread_count` threads.

    At most `concurrency` of them execute at a time. Exiting cancels the calls that are waiting.
    """

    def __init__(self, task_count: int, thread_count: int, concurrency: int) -> None:
        self._unfinished_count, self._thread_count = task_count, thread_count
        self._slots, self._lock = threading.Semaphore(concurrency), threading.Lock()
        self._pending: defaultdict[Hashable, list[_Call]] = defaultdict(list)
        self._is_closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        with self._lock:
            self._is_closed = True
            self._dispatch_if_idle()

    @contextmanager
    def run_task(self, task_index: int) -> Iterator[None]:
        """Wraps each task, in its own thread. Calls are merged in the order of `task_index`."""
        token = _active_task.set((self, task_index))
        try:
            with self._slots:
                if self._is_closed:
                    raise CancelledError
                yield
        finally:
            _active_task.reset(token)
            with self._lock:
                self._unfinished_count -= 1
                self._dispatch_if_idle()

    def submit(self, key: Hashable, call: _Call, run_merged: Callable[[list[Any]], Any]) -> Any:
        with self._lock:
            self._pending[key].append(call)
            self._dispatch_if_idle()
        with track_waiting():
            with self._release_slot():
                group = call.assignment.result()
                if not group:
                    call.outcome.exception()
            if group:
                _run_group(group, run_merged)
        result, counters = call.outcome.result()
        for name, amount in counters.items():
            increment_counter(name, amount)
        return result

    @contextmanager
    def _release_slot(self) -> Iterator[None]:
        self._slots.release()
        try:
            yield
        finally:
            self._slots.acquire()

    def _dispatch_if_idle(self) -> None:
        waiting_count = sum(map(len, self._pending.values()))
        if self._is_closed or waiting_count == min(self._thread_count, self._unfinished_count):
            for group in (g for calls in self._pending.values() for g in _split_calls(calls)):
                for call in group:
                    if self._is_closed:
                        call.assignment.set_exception(KeyboardInterrupt())
                    else:
                        call.assignment.set_result(group if call is group[0] else [])
            self._pending.clear()


def merge_call[R, T](
    static: Hashable,
    arrays: Any,
    request: R,
    row_count: int,
    run_merged: Callable[[list[R]], Sequence[T] | None],
) -> T | None:
    """This call's result from `run_merged(requests)`, or None if the caller must run it alone.

    Calls merge if their `static` is equal and their pytrees of `arrays` have equal shapes and
    types. `run_merged` may return None, to have every caller run alone. One CPU merges nothing.
    """
    if (task := _active_task.get()) is None or is_single_cpu():
        return None
    merger, task_index = task
    leaves, structure = jax.tree.flatten(arrays)
    shapes = tuple((np.shape(leaf), jax.numpy.result_type(leaf)) for leaf in leaves)
    device = jax.config.values["jax_default_device"], *get_target_devices()
    call = _Call(task_index, request, row_count)
    return merger.submit((static, structure, shapes, device), call, run_merged)


def stack_trees(trees: Sequence[Any]) -> Any:
    """One pytree whose leaves have a leading axis over `trees`."""
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def _split_calls(calls: list[_Call]) -> list[list[_Call]]:
    """Consecutive groups of at most `MAX_MERGED_ROWS` rows, or of one larger call."""
    calls = sorted(calls, key=lambda call: call.task_index)
    groups, row_count = [[calls[0]]], calls[0].row_count
    for call in calls[1:]:
        row_count += call.row_count
        if row_count > MAX_MERGED_ROWS:
            groups.append([])
            row_count = call.row_count
        groups[-1].append(call)
    return groups


class _CounterMonitor(Monitor):
    def __init__(self) -> None:
        self.totals: Counter[str] = Counter()

    def count(self, name: str, amount: float) -> None:
        self.totals[name] += amount  # type: ignore[assignment]


def _run_group(group: list[_Call], run_merged: Callable[[list[Any]], Any]) -> None:
    """Set each call's outcome: its result, and its rows' share of the counters."""
    monitor, start_time = _CounterMonitor(), time.perf_counter()
    try:
        with use_monitor(monitor):
            results = run_merged([call.request for call in group]) if len(group) > 1 else None
    except BaseException as error:
        for call in group:
            call.outcome.set_exception(error)
        return
    monitor.count("seconds worked", time.perf_counter() - start_time)
    total_rows = sum(call.row_count for call in group)
    for call, result in zip(group, results or [None] * len(group), strict=True):
        share = call.row_count / total_rows
        call.outcome.set_result((result, {k: v * share for k, v in monitor.totals.items()}))
