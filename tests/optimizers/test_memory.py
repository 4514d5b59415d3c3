"""Oversized work is refused before it is allocated, and blocks fit the memory budget."""

import threading

import jax
import numpy as np
import pytest

from commodax.optimizers.runtime import batching
from commodax.optimizers.runtime.memory import MemoryBudget, get_peak_bytes


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ("model=lstm model.units=200000", "a network of 160,00"),
        ("model=lstm model.units=2000 train.batch=1000000", "with train.batch=1,000,000 needs"),
        ("model=lstm model.layers=100000", "layers must be at most 64, not 100000"),
        ("model=mlp model.hidden=1000000000", "a search with population=30 in"),
        ("model=mlp model.hidden=10000 model.population=10000000", "population=10,000,000"),
    ],
)
def test_oversized_model_is_refused(commodax, tmp_path, overrides, expected):
    status, _, errors = commodax("run", f"store={tmp_path}", *overrides.split())
    assert status == 2
    assert expected in " ".join(errors.split())


def test_reservation_waits_until_memory_is_released():
    budget, events = MemoryBudget(100), []

    def reserve(required_bytes):
        with budget.reserve(required_bytes):
            events.append(required_bytes)

    with budget.reserve(60):
        threads = [threading.Thread(target=reserve, args=(size,)) for size in (50, 40)]
        for thread in threads:
            thread.start()
        threads[1].join()
        events.append("released")
    threads[0].join()
    assert events == [40, "released", 50]


def test_block_width_follows_measured_memory(monkeypatch):
    """The estimate allows all 10 rows in one block, but the compiled program only 4."""
    monkeypatch.setattr(batching, "is_single_cpu", lambda: False)
    square = jax.jit(lambda block: block * block)
    rows, widths = np.arange(10_000, dtype=np.float32).reshape(10, -1), []
    budget = MemoryBudget(int(4.5 * 2 * rows[0].nbytes))
    monkeypatch.setattr(batching, "get_memory_budget", lambda device: budget)

    def work(block):
        widths.append(len(block))
        return square(block)

    result = batching.map_in_batches(
        work,
        rows,
        cpu_width=1,
        row_bytes=1,
        measure_bytes=lambda block: get_peak_bytes(square.lower(block).compile()),
    )
    assert widths == [4, 4, 4]
    np.testing.assert_array_equal(result, rows * rows)
