"""The device suite: results against a CPU's first, then speed beside peers.

    python tests/speed/device.py gpu|tpu|cpu [SEEDS]

SEEDS is the number of METL seeds trained together. It exits with an error if the device is
absent, or if a result differs from one CPU's.
"""

import argparse
import os
from pathlib import Path

import pytest

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("device", choices=["gpu", "tpu", "cpu"])
    parser.add_argument("seeds", type=int, nargs="?", help="default: 1000, or 2 on a CPU")
    arguments = parser.parse_args()
    seed_count = arguments.seeds or (2 if arguments.device == "cpu" else 1000)
    os.environ.update(COMMODAX_TEST_DEVICE=arguments.device, COMMODAX_TEST_SEEDS=str(seed_count))
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch shares the GPU.
    tests = Path(__file__).parents[1]
    directories = [str(tests / "models" / "kernels"), str(tests / "speed" / "accelerator")]
    raise SystemExit(pytest.main(["-q", "--benchmark-quiet", *directories]))
