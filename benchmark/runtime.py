"""The JAX settings that commodax computes under. Each one is restored when the work ends."""

import functools
import platform
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
from jax.experimental.compilation_cache.compilation_cache import reset_cache

from commodax.benchmark.compile_cache import clean_cache, get_cache_directory
from commodax.optimizers.errors import ConfigError
from commodax.optimizers.runtime.batching import get_target_devices
from commodax.optimizers.runtime.progress import increment_counter

INSTALL_EXTRAS = {"gpu": "cuda", "tpu": "tpu"}
MAX_MEMORY_MAPPINGS = 30_000  # Linux allows a process 65,530 by default.
LIBRARIES = ("commodax", "jax", "flax", "optax", "numpy", "scikit-learn", "scipy")


@contextmanager
def use_device(device: str = "auto") -> Iterator[str]:
    """Compute on `device` in this thread, with float32 matmuls and the compile cache.

    Yields a description of the device. Raises ConfigError if JAX has no such device.
    """
    with ExitStack() as stack:
        stack.enter_context(_process_settings.hold())
        if device != "auto":
            check_device(device)
            stack.enter_context(jax.default_device(device))
        if jax.config.values["jax_default_matmul_precision"] is None:
            # Accelerators default to TF32 or bfloat16.
            stack.enter_context(jax.default_matmul_precision("float32"))
        devices = get_target_devices()
        kind = devices[0].device_kind
        yield f"{len(devices)} x {kind}" if len(devices) > 1 else kind


def check_device(device: str) -> None:
    """Raise ConfigError unless `device` is "auto" or a platform that JAX can use."""
    try:
        jax.local_devices(backend=None if device == "auto" else device)
    except RuntimeError:
        available = jax.default_backend()
        extra = INSTALL_EXTRAS.get(device)
        advice = f'install "commodax[{extra}]" on a machine that has one, or ' if extra else ""
        raise ConfigError(
            f"device={device}, but JAX can use only the {available.upper()} here: "
            f"{advice}choose device={available}"
        ) from None


@functools.cache
def get_library_versions() -> dict[str, str]:
    """The versions of the libraries that compute results."""
    return {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}


class _ProcessSettings:
    """Settings for which JAX has no thread-local form, applied while any thread holds them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holder_count = 0
        self._restore = ExitStack()

    @contextmanager
    def hold(self) -> Iterator[None]:
        with self._lock:
            if self._holder_count == 0:
                self._apply()
            self._holder_count += 1
        try:
            yield
        finally:
            with self._lock:
                self._holder_count -= 1
                if self._holder_count == 0:
                    self._restore.close()

    def _apply(self) -> None:
        for listener in (_count_compilation, _unload_programs):
            jax.monitoring.register_event_duration_secs_listener(listener)
            self._restore.callback(jax.monitoring.unregister_event_duration_listener, listener)
        if jax.config.values["jax_compilation_cache_dir"] is not None:  # The user's own cache.
            return
        if _prepare_cache(directory := get_cache_directory()):
            self._restore.callback(reset_cache)
            self._update_config("jax_compilation_cache_dir", str(directory))
            self._update_config("jax_persistent_cache_min_compile_time_secs", 0)
            reset_cache()

    def _update_config(self, name: str, value: Any) -> None:
        self._restore.callback(jax.config.update, name, jax.config.values[name])
        jax.config.update(name, value)


_process_settings = _ProcessSettings()


@functools.cache
def _prepare_cache(directory: Path) -> bool:
    """Clean the cache once in each process. Returns False if it is not writable."""
    try:
        clean_cache(directory)
    except OSError:
        return False
    return True


def _count_compilation(event: str, duration_secs: float, **details: Any) -> None:
    if event.startswith("/jax/core/compile/"):
        increment_counter("seconds compiling", duration_secs)
    if event.endswith("/backend_compile_duration"):
        increment_counter("programs", 1)
    if event.endswith("/cache_retrieval_time_sec"):
        increment_counter("programs from the cache", 1)


def _unload_programs(event: str, duration_secs: float, **details: Any) -> None:
    """Clear JAX's in-memory caches above `MAX_MEMORY_MAPPINGS`. Programs reload from the disk.

    A CPU program takes hundreds of memory mappings, and XLA crashes when none is left.
    """
    if event.endswith("/backend_compile_duration"):
        # Only Linux has this file, and another thread may be adding to JAX's caches.
        with suppress(OSError, RuntimeError):
            if Path("/proc/self/maps").read_bytes().count(b"\n") > MAX_MEMORY_MAPPINGS:
                jax.clear_caches()
