"""JAX's settings are restored after library calls, and the compile cache repairs itself."""

import os
import subprocess
import sys
import zlib
from pathlib import Path
from types import SimpleNamespace

import jax
import pytest

import commodax.benchmark
from commodax.benchmark import run
from commodax.benchmark.store import Store

pytestmark = pytest.mark.usefixtures("user_directory")

# A new process, because this one runs its tests inside `use_device`.
LIBRARY_CALLS = """
import jax
from commodax.benchmark import audit, decompose, forecast, run

config_before = jax.config.values
options = {"config_dir": "conf", "model": "mine"}
for call in (run, audit, forecast):
    call("prices.csv", **options)
    assert jax.config.values == config_before, call
decompose("prices.csv", modes=2)
assert jax.config.values == config_before
"""
SETTINGS_RECORDER = """
import jax

class Mine(Forecaster):
    def fit(self, history, task):
        with open("settings.txt", "a") as file:
            print(jax.config.jax_default_matmul_precision, jax.config.jax_enable_x64, file=file)
        return Fit()

    def predict(self, state, windows, horizon):
        return np.repeat(windows.prices(1), horizon, axis=1)
"""
MANY_PROGRAMS = """
import jax, numpy as np
from commodax.benchmark import runtime

double = jax.jit(lambda x: 2 * x)
mapping_counts = []
with runtime.use_device():
    for size in range(1, 41):
        assert double(np.ones(size)).sum() == 2 * size
        mapping_counts.append(len(open("/proc/self/maps").readlines()))
        runtime.MAX_MEMORY_MAPPINGS = mapping_counts[min(size, 5) - 1] + 20
print(np.diff(mapping_counts).min())
"""


def read_recorded_settings():
    return set(Path("settings.txt").read_text().splitlines())


def test_library_calls_use_float32_matmuls_and_restore_jax_config(own_model):
    own_model(SETTINGS_RECORDER)
    subprocess.run([sys.executable, "-c", LIBRARY_CALLS], check=True)
    assert read_recorded_settings() == {"float32 False"}


def test_job_threads_inherit_callers_jax_context(own_model):
    own_model(SETTINGS_RECORDER)
    with jax.enable_x64(), jax.default_matmul_precision("bfloat16"):
        run("prices.csv", config_dir="conf", model="mine")
    assert read_recorded_settings() == {"bfloat16 True"}


@pytest.mark.parametrize(("model", "expected_device"), [("ridge", "cpu"), ("mine", "H100")])
def test_record_names_the_cpu_if_no_work_reached_the_accelerator(
    own_model, monkeypatch, model, expected_device
):
    own_model(SETTINGS_RECORDER)
    gpu = SimpleNamespace(platform="gpu", device_kind="H100")
    monkeypatch.setattr("commodax.benchmark.runtime.get_target_devices", lambda: [gpu])
    run("prices.csv", config_dir="conf", model=model)
    devices = {record.model: record.device for record in Store("results").read_records()}
    assert devices == {"no_change": "cpu", model: expected_device}


def test_benchmark_package_imports_no_private_jax_module():
    sources = list(Path(commodax.benchmark.__file__).parent.rglob("*.py"))
    assert len(sources) > 50
    assert [path.name for path in sources if b"jax._src" in path.read_bytes()] == []


def test_cache_trimming_continues_past_directories(monkeypatch):
    from commodax.benchmark import compile_cache

    names = ["oldest-cache", "autotune/old", "newer-cache", "newest-cache"]
    Path("cache/autotune").mkdir(parents=True)
    entry = zlib.compress(b"program")
    for modified_time, name in enumerate(names, start=1):
        Path("cache", name).write_bytes(entry)
        os.utime(Path("cache", name), (modified_time, modified_time))
    os.utime("cache/autotune", (2, 2))
    monkeypatch.setattr(compile_cache, "MAX_CACHE_BYTES", 2 * len(entry))
    compile_cache.clean_cache(Path("cache"))
    assert [name for name in names if Path("cache", name).exists()] == names[2:]


def test_truncated_cache_entries_are_recompiled_and_intact_ones_kept():
    def decompose():
        code = "from commodax.benchmark import decompose; decompose('prices.csv', modes=2)"
        environment = os.environ | {"COMMODAX_COMPILE_CACHE": "cache"}
        done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")

    decompose()
    truncated, *intact = Path("cache").rglob("jit_*")
    modified_times = [entry.stat().st_mtime_ns for entry in intact]
    truncated.write_bytes(truncated.read_bytes()[:100])
    decompose()
    assert truncated.stat().st_size > 100
    assert [entry.stat().st_mtime_ns for entry in intact] == modified_times != []


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits memory mappings")
def test_programs_are_unloaded_before_memory_mappings_run_out():
    assert int(subprocess.check_output([sys.executable, "-c", MANY_PROGRAMS])) < -10
