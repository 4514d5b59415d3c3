"""Counts the operations of the programs that a GPU would run, without one.

    python tests/speed/lowered.py

Each matrix product and reduction is at least one kernel. How the elementwise operations between
them fuse is up to the GPU's compiler. A `scan` counts its body at each step, and a `while` once.
"""

import sys
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).parents[1]))

from speed.workloads import decompose_rolling, fit_metl, make_samples

from commodax.models.forecaster import Task
from commodax.models.kernels import admm, lstm
from commodax.models.mlp import mlp
from commodax.optimizers import search
from commodax.optimizers.gradient import trainer
from commodax.optimizers.runtime import batching, compilation, tracing

PREFIXES = {
    "matrix products": ("dot_general", "conv_general"),
    "reductions": ("reduce", "argm", "top_k", "sort", "cum"),
    "while loops": ("while",),
    "host transfers": ("pure_callback", "io_callback", "debug", "infeed", "outfeed"),
}


class TracedError(Exception):
    """Ends the call once its program is traced."""


def count_operations(module, name, call):
    program, counts = getattr(module, name), Counter()

    def trace(*arguments):
        traced = program.trace(*arguments)
        traced.lower(lowering_platforms=("cuda",))
        for equation, repeats in tracing.walk_equations(traced.jaxpr.jaxpr):
            for heading, prefixes in PREFIXES.items():
                counts[heading] += repeats * equation.primitive.name.startswith(prefixes)
        raise TracedError

    trace.lower = trace
    with ExitStack() as stack, suppress(TracedError):
        for patched_module in (batching, compilation, admm):
            stack.enter_context(patch.object(patched_module, "is_single_cpu", lambda: False))
        for patched_module in (compilation, lstm):
            stack.enter_context(patch.object(patched_module, "is_accelerator", lambda: True))
        stack.enter_context(patch.object(module, name, trace))
        call()
    return dict(counts)


def fit_mlp():
    return mlp("mfo").fit(make_samples(252, 1, 9), None, Task(1, tuple(range(30))))


if __name__ == "__main__":
    print("METL:", count_operations(trainer, "_train_chunk", lambda: fit_metl(1000, 1)))
    print("MFO:", count_operations(search, "_search_block", fit_mlp))
    print("rolling VMD:", count_operations(admm, "_solve_block", decompose_rolling))
