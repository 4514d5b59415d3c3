"""The one place that decides how independent rows of work meet the hardware.

A CPU runs small blocks, one a core, each staying in its cache. Accelerators run one wide block,
sharded over the local devices.
"""

import functools
import math
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from commodax.optimizers.runtime.jax_context import bind_context
from commodax.optimizers.runtime.memory import get_memory_budget
from commodax.optimizers.runtime.progress import increment_counter, track_waiting, track_working

SEED_AXIS = "seeds"
DEVICE_AXIS = "devices"
ACCELERATOR_ROWS = "accelerator rows"  # the monitor's counter of work that did not run on a CPU
ACCELERATOR_COMPILE_SECONDS = 10

# One call fills the accelerators, and concurrent programs on several devices can deadlock.
_accelerator_lock = threading.Lock()


def get_cpu_count() -> int:
    """The cores that this process may use: `COMMODAX_CORES`, or all that it is allowed."""
    if cpu_count := os.environ.get("COMMODAX_CORES"):
        return max(1, int(cpu_count))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def get_target_devices() -> list[Any]:
    """The devices that this thread computes on: those of `jax.default_device`, or else all."""
    default = jax.config.values["jax_default_device"]
    return [default] if isinstance(default, jax.Device) else jax.local_devices(backend=default)


def is_accelerator() -> bool:
    return get_target_devices()[0].platform != "cpu"


def is_single_cpu() -> bool:
    return len(get_target_devices()) == 1 and not is_accelerator()


@contextmanager
def choose_device(cpu_seconds: float = 0, accelerator_seconds: float = 0) -> Iterator[None]:
    """Compute on the CPU if it would finish before an accelerator had compiled and run the work.

    The arguments are estimates of the elapsed time. A device that `jax.default_device` names, or a
    `JAX_PLATFORMS` without the CPU, is kept.
    """
    device = jax.config.values["jax_default_device"]
    is_small = cpu_seconds < ACCELERATOR_COMPILE_SECONDS + accelerator_seconds
    has_cpu = "cpu" in (jax.config.values["jax_platforms"] or "cpu")
    if device is None and is_small and has_cpu and jax.default_backend() != "cpu":
        device = jax.local_devices(backend="cpu")[0]
    with jax.default_device(device):
        yield


def check_memory(required_bytes: int, subject: str) -> None:
    """Raise ConfigError if `subject`, which needs `required_bytes`, does not fit on one device."""
    get_memory_budget(get_target_devices()[0]).check(required_bytes, subject)


def map_in_batches(
    work: Callable[[Any], Any],
    rows: Any,
    *,
    cpu_width: int,
    row_bytes: int,
    measure_bytes: Callable[[Any], int] | None = None,
) -> Any:
    """Apply `work` to `rows`, a pytree of arrays, in blocks, and join the results as NumPy arrays.

    `work` maps a block (width, ...) to a pytree of arrays (width, ...), treating rows
    independently, and must not call `map_in_batches`. Every block has the same width, so one
    compilation serves them all. On a CPU that width is `cpu_width` whatever the number of rows, so
    a row's rounding never depends on the other rows. On accelerators it is as large as memory
    allows: by `row_bytes`, an estimate for one row, and then by `measure_bytes`, which returns what
    the compiled program for a block needs on each device.
    """
    if is_single_cpu():
        results = _map_in_threads(work, split_rows(rows, cpu_width), cpu_width * row_bytes)
    else:
        results = _map_on_devices(work, rows, row_bytes, measure_bytes)
    row_count = _count_rows(rows)
    return jax.tree.map(
        lambda *parts: (np.concatenate(parts) if len(parts) > 1 else parts[0])[:row_count], *results
    )


def map_seeds(function: Callable[[Any], Any], block: Any) -> Any:
    """`vmap` over a block from `map_in_batches`, inside `jit`.

    A block of one keeps its plain loops and matrix products. Several devices each run their own
    shard, with no communication, so loops end separately and custom kernels need no partitioning.
    """
    if len(get_target_devices()) > 1:
        sharding = _get_sharding()
        return jax.shard_map(
            jax.vmap(function, axis_name=SEED_AXIS),
            mesh=sharding.mesh,
            in_specs=sharding.spec,
            out_specs=sharding.spec,
            check_vma=False,
        )(block)
    if _count_rows(block) > 1:
        return jax.vmap(function, axis_name=SEED_AXIS)(block)
    return jax.tree.map(lambda leaf: leaf[None], function(jax.tree.map(lambda x: x[0], block)))


def get_seed_count() -> int:
    """The number of seeds on each device in the enclosing `map_seeds`, or 1 outside it."""
    try:
        return jax.lax.axis_size(SEED_AXIS)
    except NameError:
        return 1


def _count_rows(rows: Any) -> int:
    return len(jax.tree.leaves(rows)[0])


def _get_sharding() -> NamedSharding:
    mesh = Mesh(np.array(get_target_devices()), (DEVICE_AXIS,))
    return NamedSharding(mesh, PartitionSpec(DEVICE_AXIS))


def split_rows(rows: Any, width: int) -> list[Any]:
    """Consecutive blocks, the last padded with copies of the last row."""
    row_count = _count_rows(rows)
    indices = [
        slice(start, start + width)
        if start + width <= row_count
        else np.minimum(np.arange(start, start + width), row_count - 1)
        for start in range(0, row_count, width)
    ]
    return [jax.tree.map(lambda leaf, index=index: leaf[index], rows) for index in indices]


def _map_on_devices(
    work: Callable[[Any], Any],
    rows: Any,
    row_bytes: float,
    measure_bytes: Callable[[Any], int] | None,
) -> list[Any]:
    """Run the fewest equal blocks that fit the devices' memory, one after another."""
    devices, sharding, row_count = get_target_devices(), _get_sharding(), _count_rows(rows)
    budget = get_memory_budget(devices[0])
    max_shard_width = max(1, int(budget.limit_bytes / row_bytes))
    block_count = math.ceil(row_count / (max_shard_width * len(devices)))
    shard_width = math.ceil(row_count / (block_count * len(devices)))
    blocks = split_rows(rows, shard_width * len(devices))
    if measure_bytes:
        shard_bytes = measure_bytes(
            jax.tree.map(
                lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), blocks[0]
            )
        )
        if shard_bytes > budget.limit_bytes and shard_width > 1:
            return _map_on_devices(work, rows, shard_bytes / shard_width, measure_bytes)
    increment_counter(ACCELERATOR_ROWS, row_count)
    with track_waiting():
        _accelerator_lock.acquire()
    try:
        return [jax.device_get(work(jax.device_put(block, sharding))) for block in blocks]
    finally:
        _accelerator_lock.release()


@functools.cache
def _get_thread_pool() -> ThreadPoolExecutor:
    """One pool for the process, so that concurrent jobs share the cores."""
    return ThreadPoolExecutor(get_cpu_count(), thread_name_prefix="commodax")


def _map_in_threads(work: Callable[[Any], Any], blocks: list[Any], block_bytes: int) -> list[Any]:
    budget = get_memory_budget(get_target_devices()[0])

    @bind_context
    def run_block(block: Any) -> Any:
        with track_working(), budget.reserve(block_bytes):
            return jax.device_get(work(block))

    pool = _get_thread_pool()
    futures = [pool.submit(run_block, block) for block in blocks]
    try:
        with track_waiting():
            return [future.result() for future in futures]
    finally:
        wait([future for future in futures if not future.cancel()])
