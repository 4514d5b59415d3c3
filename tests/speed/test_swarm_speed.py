"""Thirty swarm runs of the swarm paper's MLP, and the paper's whole grid."""

import functools
import os
import subprocess
import sys
import tempfile

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from swarm_problem import evolopy, jax_loss, mealpy, numpy_loss, problem, weights

from commodax.optimizers import minimize
from commodax.optimizers.runtime.batching import get_cpu_count
from commodax.optimizers.runtime.compilation import compile_program

SEEDS = 30
# Rows, inputs, population and iterations: the paper's, and a size that nothing was tuned on.
PAPER, OTHER = (252, 9, 30, 100), (1500, 20, 50, 40)


def race_ours(race, name, size):
    rows, inputs, population, iterations = size
    x, y = problem(rows, inputs)
    settings = {"dim": weights(x), "population": population, "iterations": iterations}
    result = race.ours(
        f"{SEEDS} runs of {name.upper()}, {rows:,} x {inputs}",
        lambda: minimize(jax_loss, name, seeds=range(SEEDS), args=(x, y), **settings),
    )
    np.testing.assert_allclose([numpy_loss(w, x, y) for w in result.x], result.loss, rtol=1e-3)
    return result, x, y


@pytest.mark.parametrize("name", ["mfo", "pso", "hho", "jaya"])
@pytest.mark.parametrize("size", [PAPER, OTHER], ids=["paper", "other"])
def test_against_numpy_peers(race, on_every_core, name, size):
    pytest.importorskip("mealpy")
    pytest.importorskip("EvoloPy")
    result, x, y = race_ours(race, name, size)
    target = {"target": 30, "mean": f"{SEEDS} swarm runs"} if size == PAPER else {"target": 20}
    for title, peer, runs, goal in [("mealpy", mealpy, 3, target), ("EvoloPy", evolopy, 2, {})]:
        run = functools.partial(peer, name, x, y, population=size[2], iterations=size[3])
        sample = range(runs * get_cpu_count())
        work = functools.partial(on_every_core, run, sample)
        _, evaluations = np.array(race.peer(title, work, scale=SEEDS / len(sample), **goal)).T
        # The peers' HHO scores a dive's end twice, and mealpy's scores each hawk again.
        assert (
            0.95 < evaluations.mean() / result.evaluations.mean() < (2 if name == "hho" else 1.05)
        )


@pytest.mark.parametrize(("size", "target"), [(PAPER, 2), (OTHER, 2)], ids=["paper", "other"])
def test_against_evosax(race, size, target):
    race_evosax(race, size, target)


def race_evosax(race, size, target):
    algorithms = pytest.importorskip("evosax.algorithms")
    _, x, y = race_ours(race, "pso", size)
    population, iterations = size[2:]
    pso = algorithms.PSO(population, jnp.zeros(weights(x)))
    settings = pso.default_params

    def run(key, x, y):
        losses = jax.vmap(lambda w: jax_loss(w, x, y))

        def step(state, key):
            points, state = pso.ask(key, state, settings)
            points = jnp.clip(points, -1, 1)
            state, _ = pso.tell(key, points, losses(points), state, settings)
            return state, state.best_fitness

        first = jax.random.uniform(key, (population, weights(x)), minval=-1)
        state = pso.init(key, first, losses(first), settings)
        state, history = jax.lax.scan(step, state, jax.random.split(key, iterations))
        return state.best_solution, history

    keys = jax.random.split(jax.random.key(0), SEEDS)
    for title, jit in {"evosax": jax.jit, "evosax, our XLA options": compile_program}.items():
        work = functools.partial(jit(jax.vmap(run, (0, None, None))), keys, x, y)
        best, history = race.peer(
            title, lambda work=work: jax.device_get(work()), target=target, rounds=8
        )
        np.testing.assert_allclose([numpy_loss(w, x, y) for w in best], history[:, -1], rtol=1e-3)


@pytest.mark.usefixtures("real_data")
@pytest.mark.parametrize(("cache", "target"), [("cold", 4), ("warm", 8)])
def test_the_papers_720_trainings(race, tmp_path, cache, target):
    """Our whole command, against mealpy's training alone, on one core. MFO stands for its kin."""
    pytest.importorskip("mealpy")
    launch = "import sys; from commodax.benchmark.cli.main import main; sys.exit(main())"
    grid = "experiment=swarm protocol=paper model=mlp optimizer=mfo,gbmfo,rwmfo,pso,hho,jaya"

    def command():
        directory = tempfile.mkdtemp(dir=tmp_path)
        environment = os.environ | {
            "COMMODAX_CACHE": directory if cache == "cold" else str(tmp_path)
        }
        argv = [sys.executable, "-c", launch, "run", "-m", *grid.split()]
        subprocess.run(argv, cwd=directory, env=environment, check=True, capture_output=True)

    def one_seed():
        for rows, inputs in [(252, 9), (252, 8), (324, 9), (324, 8)]:
            for name in ["mfo", "mfo", "mfo", "pso", "hho", "jaya"]:
                mealpy(name, *problem(rows, inputs), seed=0)

    race.ours(f"720 trainings, whole command, {cache} cache", command, rounds=1)
    race.peer("mealpy, one core", one_seed, target=target, rounds=1, scale=SEEDS)
