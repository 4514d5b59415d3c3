"""Maintenance of the directory that holds JAX's persistent compilation cache.

JAX writes entries in place and never replaces one, so a process that is killed while writing
would leave an entry that fails to load forever.
"""

import hashlib
import os
import platform
import re
import sys
import time
import zlib
from contextlib import suppress
from pathlib import Path

from commodax.benchmark.io.files import get_cache_root

MAX_CACHE_BYTES = 2**30
ENTRY_SUFFIX = "-cache"
TIMESTAMP_FILE = ".verified"  # Entries older than this file have been verified.
CLOCK_TOLERANCE_SECONDS = 2
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def get_cache_directory() -> Path:
    """One directory for each processor type: compiled code depends on it, and nodes share disks."""
    root = Path(os.environ.get("COMMODAX_COMPILE_CACHE") or get_cache_root() / "jax")
    cpuinfo = Path("/proc/cpuinfo")
    description = cpuinfo.read_text() if cpuinfo.exists() else ""
    flags = re.findall(r"(?m)^(?:flags|Features).*", description)
    return root / hashlib.sha256(repr((platform.machine(), flags[:1])).encode()).hexdigest()[:12]


def clean_cache(directory: Path) -> None:
    """Delete corrupt entries, then the oldest files beyond `MAX_CACHE_BYTES`.

    Raises OSError if `directory` is not writable.
    """
    directory.mkdir(parents=True, exist_ok=True)
    timestamp_file, start_time = directory / TIMESTAMP_FILE, time.time() - CLOCK_TOLERANCE_SECONDS
    verified_time = timestamp_file.stat().st_mtime if timestamp_file.exists() else 0
    files = []
    for path in directory.rglob("[!.]*"):
        with suppress(OSError):  # Another process may delete the file at any time.
            if path.is_file():
                files.append(((status := path.stat()).st_mtime, status.st_size, path))
    total_bytes = 0
    for modified_time, size, path in sorted(files, reverse=True):
        total_bytes += size
        unverified = modified_time >= verified_time and path.name.endswith(ENTRY_SUFFIX)
        with suppress(OSError):
            if total_bytes > MAX_CACHE_BYTES or (unverified and _is_corrupt(path.read_bytes())):
                path.unlink()
    timestamp_file.touch()
    with suppress(PermissionError):  # Only a file's owner may set its time to a given value.
        os.utime(timestamp_file, (start_time, start_time))


def _is_corrupt(entry: bytes) -> bool:
    """JAX compresses entries with Zstandard where it is available, and otherwise with zlib."""
    try:
        if not entry.startswith(ZSTD_MAGIC):
            zlib.decompress(entry)
        elif sys.version_info >= (3, 14):
            from compression import zstd

            zstd.decompress(entry)
    except Exception:  # Each library has its own exception type.
        return True
    return False
