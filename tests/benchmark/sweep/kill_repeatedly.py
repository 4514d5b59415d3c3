"""Run a command 20 times, killing each run at a random moment. Prints the records kept by each."""

import os
import random
import signal
import sys
import time
from pathlib import Path

import sklearn.linear_model  # noqa: F401

import commodax.benchmark.api.run  # noqa: F401
from commodax.benchmark.cli.main import main
from commodax.benchmark.sweep.planning import list_jobs
from commodax.benchmark.sweep.sweep import Sweep


def count_records():
    return len(list(Path("results/runs").glob("[!.]*.parquet")))


list_jobs(Sweep(file="prices.csv"))  # Imports all that a run needs, and starts no thread of JAX's.
generator = random.Random(0)
for _ in range(20):
    target_count = count_records() + generator.randrange(3)
    if (child := os.fork()) == 0:
        os.dup2(2, 1)
        os._exit(main(sys.argv[1:]))
    # Wait for the sweep to store a record or two (or none), so that some kills land among writes.
    while (
        count_records() < target_count
        and os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None
    ):
        time.sleep(0.001)
    kill_time = time.monotonic() + generator.choice([0.002, 0.01, 0.3]) * generator.random()
    while (
        time.monotonic() < kill_time and count_records() < target_count + 5
    ):  # Leave work for the later kills.
        time.sleep(0.001)
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    print(count_records(), flush=True)
