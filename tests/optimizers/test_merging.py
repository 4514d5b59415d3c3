"""The rendezvous of concurrent jobs. tests/benchmark/sweep/test_concurrency.py runs real ones."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from commodax.optimizers.runtime import merging, progress
from commodax.optimizers.runtime.merging import CallMerger, merge_call


@pytest.fixture(autouse=True)
def accelerator(monkeypatch):
    monkeypatch.setattr(merging, "is_single_cpu", lambda: False)


def map_tasks(task, items, thread_count=8):
    with (
        ThreadPoolExecutor(thread_count) as pool,
        CallMerger(len(items), thread_count, 1) as merger,
    ):

        def run_task(index, item):
            with merger.run_task(index):
                return task(item)

        return list(pool.map(run_task, range(len(items)), items))


def create_doubler(group_sizes):
    def double_all(requests):
        group_sizes.append(len(requests))
        return [2 * request for request in requests]

    return double_all


def test_calls_merge_only_if_static_part_and_shapes_are_equal():
    double_all = create_doubler(group_sizes := [])
    calls = [("a", 3, 1), ("b", 3, 2), ("a", 3, 3), ("a", 4, 4), ("b", 3, 5), ("a", 3, 6)]
    results = map_tasks(lambda c: merge_call(c[0], np.ones(c[1]), c[2], 1, double_all), calls)
    assert results == [2, 4, 6, None, 10, 12]
    assert sorted(group_sizes) == [2, 3]


@pytest.mark.parametrize("thread_count", [1, 3, 16])
def test_tasks_with_unequal_call_counts_all_finish(thread_count):
    double_all = create_doubler([])

    def double_repeatedly(call_count):
        value = call_count
        for _ in range(call_count):
            value = merge_call("key", (), value, 1, double_all) or 2 * value
        return value

    counts = np.random.default_rng(0).integers(0, 6, 30).tolist()
    assert map_tasks(double_repeatedly, counts, thread_count) == [n * 2**n for n in counts]


def test_group_is_limited_to_max_rows():
    double_all = create_doubler(group_sizes := [])
    map_tasks(lambda n: merge_call("key", (), n, merging.MAX_MERGED_ROWS // 3, double_all), [1] * 8)
    assert sorted(group_sizes) == [2, 3, 3]


def test_error_of_a_merged_call_reaches_every_caller():
    def catch_error(item):
        with pytest.raises(ZeroDivisionError):
            merge_call("key", (), item, 1, lambda requests: 1 / 0)
        return item

    assert map_tasks(catch_error, [1, 2, 3]) == [1, 2, 3]


def test_counters_are_divided_by_row_count():
    def count_steps(requests):
        progress.increment_counter("steps", 100)
        return requests

    def get_step_count(row_count):
        with progress.use_monitor(monitor := merging._CounterMonitor()):
            merge_call("key", (), row_count, row_count, count_steps)
        return monitor.totals["steps"]

    assert map_tasks(get_step_count, [1, 3]) == [25, 75]


def test_exit_cancels_a_waiting_call():
    with ThreadPoolExecutor(1) as pool, CallMerger(2, 2, 1) as merger:

        def wait_for_partner():
            with merger.run_task(0):
                is_started.set()
                merge_call("key", (), 1, 1, list)

        is_started = threading.Event()
        future = pool.submit(wait_for_partner)
        is_started.wait()
    assert isinstance(future.exception(), KeyboardInterrupt)
