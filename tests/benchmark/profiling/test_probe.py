import sys
from types import SimpleNamespace

import psutil

from commodax.benchmark.profiling import probe


def test_peak_memory_needs_no_resource_module_on_windows(monkeypatch):
    monkeypatch.setattr(probe, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setitem(sys.modules, "resource", None)
    monkeypatch.setattr(psutil.Process, "memory_info", lambda self: SimpleNamespace(peak_wset=7))
    assert probe._get_peak_bytes() == 7
