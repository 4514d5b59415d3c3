"""Time and peak memory of whole commands, at one size and at ten times that size.

    python tests/speed/commands.py [WORD]

Each runs twice, and the second run counts, so its programs come from the compile cache.
WORD keeps only the commands that contain it.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

# What grows, its smaller size, and the commands. {n} is the size.
CASES = [
    ("rows", 1_000_000, "inspect rows{n}.csv --series id"),
    ("dates", 10_000, "decompose dates{n}.csv"),
    ("dates", 10_000, "forecast dates{n}.csv"),
    ("dates", 10_000, "run -m --file dates{n}.csv model=arima,auto,ridge,mlp horizon=10"),
    ("dates", 10_000, "run --file dates{n}.csv model=metl train.epochs=1"),
    ("dates", 10_000, "audit --file dates{n}.csv model=ridge"),
    ("series", 100, "forecast series{n}.csv --series id"),
    ("series", 100, "run -m --file series{n}.csv --series id model=arima,auto,ridge horizon=3"),
    ("series", 100, "run --file series{n}.csv --series id model=dual_lstm train.epochs=2"),
    ("predictors", 57, "inspect predictors{n}.csv"),
    ("predictors", 57, "forecast predictors{n}.csv"),
    ("predictors", 57, "run -m --file predictors{n}.csv model=auto,ridge,mlp"),
    ("seeds", 100, "run model=mlp repeats={n}"),
    ("seeds", 100, "run model=lstm train.epochs=5 repeats={n}"),
]


def write_input(kind, n):
    shapes = {"rows": (10_000, n // 10_000), "dates": (n, 1), "series": (240, n)}
    dates, columns = shapes.get(kind, (360, n + 1))
    steps = np.random.default_rng(0).normal(0, 0.005, (dates, columns))
    index = pd.date_range("1740-01-01", periods=dates, freq="D" if dates > 1000 else "MS")
    frame = pd.DataFrame((500 * np.exp(steps.cumsum(0))).round(3), index.rename("date"))
    if kind in ("rows", "series"):
        frame = frame.add_prefix("s").melt(var_name="id", value_name="price", ignore_index=False)
    frame.rename(columns={0: "price"}).to_csv(f"{kind}{n}.csv")


def measure_command(command):
    """Seconds and peak MB, with a store of its own."""
    argv = [Path(sys.executable).with_name("commodax"), *command.split()]
    argv += [f"store={tempfile.mkdtemp(dir='.')}"] * command.startswith(("run", "audit"))
    start = time.perf_counter()
    process = subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"commodax {command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1000


def main(word=""):
    print("| grows | `commodax ...` | seconds | peak MB |\n|---|---|--:|--:|")
    for kind, size, command in (case for case in CASES if word in case[2]):
        found = []
        for n in (size, 10 * size):
            if ".csv" in command and not Path(f"{kind}{n}.csv").exists():
                # In a process of its own, or each command's peak would start from this one's.
                subprocess.run([sys.executable, __file__, "--write", kind, str(n)], check=True)
            found.append([measure_command(command.format(n=n)) for _ in range(2)][-1])
        shown = " ".join(
            part for part in command.split() if ".csv" not in part and part != "--file"
        )
        seconds, memory = np.transpose(found)
        print(
            f"| {size:,} to {10 * size:,} {kind} | `{shown.format(n='N')}` "
            f"| {seconds[0]:.1f} to {seconds[1]:.1f} | {memory[0]:,.0f} to {memory[1]:,.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--write"]:
        write_input(sys.argv[2], int(sys.argv[3]))
    else:
        with tempfile.TemporaryDirectory() as directory:
            os.chdir(directory)
            main(*sys.argv[1:])
