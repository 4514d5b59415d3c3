"""A store for the tests of the leaderboard's outputs, and a LaTeX compiler."""

import shutil
import subprocess

import numpy as np
import pytest
from stores import BoardBuilder, generate_price_frame

from commodax.benchmark.store import Audit, Store

SCRIPT = "</script><script>alert(1)</script>"
NAMES = [SCRIPT, "=1+1", "50%_&", "<b>a|b</b> *c* $\\d{ ~^#", "铁矿石 é"]
CHART_TITLES = [
    "Relative RMSE",
    "Forecasts",
    "Calibration",
    "By series",
    "By step",
    "By horizon",
    "Seeds",
]
CHART_TITLES += ["Convergence", "Learning curves", "Improvement", "Time"]


def create_escaping_store(path):
    """Special characters in the dataset, series, models, a setting, an error and an audit."""
    for horizon in (2, 3):
        bench = BoardBuilder(path, generate_price_frame(series=NAMES), horizon, dataset=SCRIPT)
        fitted = {"series": [SCRIPT], "date": ["2005-01-01"], "forecast": [100.0]}
        curves = (
            {"train": [3, 2], "validation": [3, np.nan]},
            {"best": [9, 0.1], "evaluations": [30, 60]},
        )
        for i, seed in np.ndindex(len(NAMES), 2):
            forecast, seconds = bench.skilled(i / 10, 0.3, (i, seed)), {"training": 3.0**i}
            bench.add(
                NAMES[i], forecast, seed, 5, curves[i % 2], fitted, random=True, seconds=seconds
            )
        leak = bench.add("net", bench.actual, settings={"path": SCRIPT})
        bench.add("net", settings={"path": "=2"}, error=SCRIPT)
        bench.store.add_audit(Audit(leak.key, True, SCRIPT))
    BoardBuilder(path, generate_price_frame(81) * 0, dataset="=1+1", synthetic=True).add(
        "model", error="failed"
    )
    paper = BoardBuilder(path, protocol="paper", switches=("levels",))
    paper.add("oracle", paper.actual)
    return Store(path)


def compile_latex(source, output_directory):
    """Run pdflatex once, require that everything fits its page, and return the PDF's path."""
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    argv = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", source]
    log = subprocess.check_output(argv, cwd=output_directory)
    assert b"Overfull" not in log
    assert b"Float too large" not in log
    return output_directory / f"{source.stem}.pdf"
