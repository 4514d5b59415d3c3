"""The Triton kernels compile for an H100 with the installed Triton, and fit its shared memory."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

H100_SHARED_MEMORY_BYTES = 232_448


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("jax_triton"), reason="Triton is built for Linux only")
def test_kernels_fit_shared_memory(tmp_path):
    """In a subprocess, since the other tests put Triton in interpreter mode on import."""
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_HOME": str(tmp_path)}
    script = Path(__file__).with_name("compile_for_hopper.py")
    output = subprocess.check_output([sys.executable, script], env=environment)
    shared_bytes = json.loads(output)
    assert len(shared_bytes) == 5
    assert max(shared_bytes.values()) <= H100_SHARED_MEMORY_BYTES
