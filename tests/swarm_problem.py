"""The swarm paper's training problem, for commodax and for its peers. It imports no JAX."""

import contextlib
import importlib
import io
import random

import numpy as np

HIDDEN = 7


def problem(rows=252, inputs=9):
    """Min-max scaled random walks (inputs, rows), and a target that depends on them."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(inputs, rows)).cumsum(axis=1)
    y = rng.random(inputs) @ x + np.abs(x[0]) + rng.normal(size=rows)
    return tuple(
        ((a - a.min(-1, keepdims=True)) / np.ptp(a, axis=-1, keepdims=True)).astype(np.float32)
        for a in (x, y)
    )


def weights(x):
    return HIDDEN * (len(x) + 2) + 1


def numpy_loss(w, x, y):
    w, kernel = np.asarray(w, x.dtype), HIDDEN * len(x)
    hidden = w[:kernel].reshape(HIDDEN, -1) @ x + w[kernel : kernel + HIDDEN, None]
    errors = w[kernel + HIDDEN : -1] @ np.maximum(hidden, 0.01 * hidden) + w[-1] - y
    return float(errors @ errors) / len(y)


def jax_loss(w, x, y):
    """The same loss, in the form that ran fastest under evosax."""
    xp, kernel = w.__array_namespace__(), HIDDEN * len(x)
    sums, errors = w[:kernel].reshape(HIDDEN, -1) @ x, w[-1] - y
    for unit in range(HIDDEN):
        hidden = sums[unit] + w[kernel + unit]
        errors += w[kernel + HIDDEN + unit] * xp.maximum(hidden, 0.01 * hidden)
    return errors**2 @ xp.full(len(y), 1 / len(y))


def evolopy(name, x, y, seed, population=30, iterations=100):
    """The least loss that EvoloPy's optimizer saw, and its number of evaluations."""
    optimizer = getattr(importlib.import_module(f"EvoloPy.optimizers.{name.upper()}"), name.upper())
    objective, seen = _recording(x, y)
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    with contextlib.redirect_stdout(io.StringIO()):
        optimizer(objective, -1, 1, weights(x), population, iterations)
    return min(seen), len(seen)


def mealpy(name, x, y, seed, population=30, iterations=100):
    """The least loss that mealpy's optimizer saw, and its number of evaluations."""
    from mealpy import HHO, JA, MFO, PSO, FloatVar

    kinds = {
        "mfo": MFO.OriginalMFO,
        "pso": PSO.OriginalPSO,
        "hho": HHO.OriginalHHO,
        "jaya": JA.OriginalJA,
    }
    objective, seen = _recording(x, y)
    bounds = FloatVar(lb=[-1] * weights(x), ub=[1] * weights(x))
    task = {"obj_func": objective, "bounds": bounds, "minmax": "min", "log_to": None}
    kinds[name](epoch=iterations, pop_size=population).solve(task, seed=seed)
    return min(seen), len(seen)


def _recording(x, y):
    seen = []

    def objective(w):
        seen.append(numpy_loss(w, x, y))
        return seen[-1]

    return objective, seen
