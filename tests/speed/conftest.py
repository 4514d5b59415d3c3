"""`pytest tests/speed` times commodax beside its peers, and prints one table of ratios.

A missed target shows in the table and fails no test: timings depend on the machine. A test fails
when the two sides did not compute the same thing, and is skipped when its peer is not installed.
"""

import multiprocessing
import os
import statistics
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

os.environ.pop("OPENBLAS_CORETYPE", None)  # It would hold the peers' NumPy to an older kernel.

import jax
import joblib
import pytest
from jax.experimental.compilation_cache import compilation_cache

from commodax.optimizers.runtime.batching import get_cpu_count

ROWS = pytest.StashKey[list]()
HEADINGS = ("work", "ours", "first call", "peer", "theirs", "ratio", "target", "")


class Row(NamedTuple):
    work: str
    ours: float
    cold: float
    peer: str
    theirs: float | None
    target: float | None
    mean: str | None


class Race:
    """Call `ours` once, then `peer` for each rival. Both return what the work returned.

    The work must have finished when it returns. Times are the best of `rounds`, times `scale`:
    1 / steps gives the time of a step, and 100 the time of a whole from a sample of 1%.
    """

    def __init__(self, benchmark, rows):
        self._benchmark, self._rows = benchmark, rows

    def ours(self, title, work, *, rounds=7, scale=1):
        """The first call, which compiles, is reported apart and is not scaled."""
        cold, _ = _timed(work)
        result = self._benchmark.pedantic(work, rounds=rounds)
        stats = self._benchmark.stats
        self._ours = title, scale * (stats.stats.min if stats else cold), cold
        self._benchmark.extra_info["first call"] = cold
        return result

    def peer(self, name, work, *, target=1, mean=None, rounds=2, scale=1):
        """Rows that name the same `mean` have `target` as their geometric mean's."""
        times, results = zip(*(_timed(work) for _ in range(rounds)), strict=True)
        self._rows.append(Row(*self._ours, name, scale * min(times), target, mean))
        self._benchmark.extra_info[name] = scale * min(times)
        return results[-1]

    def report_alone(self):
        """Add our time to the table without a peer."""
        self._rows.append(Row(*self._ours, "", None, None, None))


@pytest.fixture
def race(benchmark, request):
    """A `Race` with nothing compiled, in memory or on disk, so that its first call is cold."""
    jax.clear_caches()
    _use_compile_cache(False)
    yield Race(benchmark, request.config.stash.setdefault(ROWS, []))
    _use_compile_cache(True)


@pytest.fixture(scope="session")
def on_every_core():
    """`map` with a process a core, for single-threaded peers. The processes outlive each call."""
    # joblib's own pool would restart a worker whose memory grows, and so time a peer's import.
    with ProcessPoolExecutor(get_cpu_count(), multiprocessing.get_context("spawn")) as pool:
        yield lambda work, items: list(pool.map(joblib.wrap_non_picklable_objects(work), items))


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter, config):
    if not (rows := config.stash.get(ROWS, [])):
        return
    table, means = [HEADINGS], defaultdict(list)
    for row in rows:
        if row.theirs is None:
            table.append((row.work, _seconds(row.ours), _seconds(row.cold), *[""] * 5))
            continue
        ratio = row.theirs / row.ours
        times = _seconds(row.ours), _seconds(row.cold), row.peer, _seconds(row.theirs)
        table.append((row.work, *times, *_verdict(ratio, None if row.mean else row.target)))
        if row.mean:
            means[row.mean, row.peer, row.target].append(ratio)
    for (title, peer, target), ratios in means.items():
        verdict = _verdict(statistics.geometric_mean(ratios), target)
        table.append((f"{title}, geometric mean of {len(ratios)}", "", "", peer, "", *verdict))
    terminalreporter.section(f"commodax beside its peers, on {get_cpu_count()} cores")
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for line in table:
        cells = zip(line, "<>><>>><", widths, strict=True)
        terminalreporter.line("  ".join(f"{cell:{side}{width}}" for cell, side, width in cells))


def _use_compile_cache(enabled):
    jax.config.update("jax_enable_compilation_cache", enabled)
    compilation_cache.reset_cache()


def _timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def _seconds(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def _verdict(ratio, target):
    if target is None:
        return f"{ratio:.1f}x", "", ""
    return f"{ratio:.1f}x", f"{target:g}x", "met" if ratio >= target else "MISSED"
