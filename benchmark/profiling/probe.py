"""The program that measures one job, alone in a new process. It times its own imports."""

import json
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from commodax.benchmark.profiling.timeline import Timeline
from commodax.optimizers.runtime.progress import Monitor, use_monitor


class FirstEpochMonitor(Monitor):
    """Stops a job at its first progress in training: a trace takes megabytes for each step."""

    @contextmanager
    def stage(self, name: str, total: float | None) -> Iterator[Callable[[float], None]]:
        def advance(amount: float) -> None:
            if name == "training" and amount:
                raise KeyboardInterrupt

        yield advance


def measure_job(directory: Path) -> dict[str, Any]:
    """Run the job that is described in `directory`, with a store of its own there."""
    timeline = Timeline()
    timeline.track_imports()
    import jax

    from commodax.benchmark.config.composer import add_import_directories
    from commodax.benchmark.profiling.peak import measure_peak_flops
    from commodax.benchmark.sweep.runs import run_job
    from commodax.optimizers.runtime.batching import ACCELERATOR_ROWS

    planner, config, code_directories, trace = pickle.loads((directory / "job").read_bytes())
    add_import_directories(code_directories)
    config.values["store"] = str(directory / "store")
    with use_monitor(timeline):
        job = planner.plan_job(config)
    if trace:
        options = jax.profiler.ProfileOptions()
        options.python_tracer_level = 0
        tracing = jax.profiler.trace(trace, create_perfetto_trace=True, profiler_options=options)
        with tracing, suppress(KeyboardInterrupt):
            run_job(job, list(job.seeds), FirstEpochMonitor())
        return {}
    records = run_job(job, list(job.seeds), timeline)
    seconds = timeline.get_stage_seconds()
    device_peaks = [
        (d.memory_stats() or {}).get("peak_bytes_in_use", 0) for d in jax.local_devices()
    ]
    peak_bytes, counts = _get_peak_bytes(), timeline.counts
    if "flops" in counts:
        precision = job.spec.model.train.get("precision", "float32")
        counts["peak flops"] = measure_peak_flops(ACCELERATOR_ROWS in counts, precision)
    return {
        "error": next((record.error for record in records if record.error), None),
        "device": records[0].device,
        "seconds": seconds,
        "counts": counts,
        "peak_bytes": peak_bytes,
        "device_peak_bytes": max(device_peaks),
    }


def _get_peak_bytes() -> int:
    if sys.platform == "linux":  # There `ru_maxrss` starts from the parent's peak.
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    if sys.platform == "win32":  # Windows has no `resource` module.
        import psutil

        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


if __name__ == "__main__":
    directory = Path(sys.argv[1])
    (directory / "result").write_text(json.dumps(measure_job(directory)))
