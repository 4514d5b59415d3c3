import os
import subprocess
import sys
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from swarm_problem import evolopy, jax_loss, problem

from commodax.optimizers import Swarm, minimize
from commodax.optimizers.swarms import NAMES
from commodax.optimizers.swarms.pso import PSO

BOUNDS = np.array([[-1, -3, 0.1, 0, -2], [1, 0.3, 0.7, 0, 5]])
CENTRE = np.float32([0.3, 2, 0.4, 0, -1])  # outside the bounds in its second variable


def compute_loss(x, centre, nan_threshold):
    """NaN where x[0] > `nan_threshold`. A point out of bounds would win, with a loss of -1."""
    loss = jnp.where(x[0] > nan_threshold, jnp.nan, jnp.tanh(0.1 * (x - centre) ** 2).sum())
    return jnp.where(((x >= BOUNDS[0]) & (x <= BOUNDS[1])).all(), loss, -1)


def run_search(algorithm, seeds=range(10), centre=CENTRE, nan_threshold=0.5, **settings):
    settings = {"dim": 5, "bounds": BOUNDS, "population": 11, "iterations": 60} | settings
    return minimize(
        compute_loss, algorithm, seeds=seeds, args=(centre, float(nan_threshold)), **settings
    )


@pytest.mark.parametrize("name", NAMES)
class TestEverySwarm:
    def test_stays_in_bounds_and_keeps_its_best(self, name):
        result = run_search(name)
        assert result.history.shape == (10, 60)
        assert (result.loss > 0).all()
        assert ((result.x >= BOUNDS[0]) & (result.x <= BOUNDS[1])).all()
        np.testing.assert_array_equal(result.history[:, -1], result.loss)
        np.testing.assert_allclose(
            [compute_loss(x, CENTRE, 0.5) for x in result.x], result.loss, rtol=1e-5
        )

    def test_converges_to_the_minimum(self, name):
        gap = np.median(run_search(name).loss) - np.tanh(0.1 * 1.7**2)
        assert gap < (0.1 if name == "random_search" else 0.01)

    def test_loss_is_infinite_if_every_evaluation_is_nan(self, name):
        assert np.isposinf(run_search(name, nan_threshold=-9).loss).all()

    def test_counts_its_evaluations(self, name):
        extra = run_search(name).evaluations - 11 * 61
        assert ((extra > 0) & (extra < 11 * 60)).all() if name == "hho" else (extra == 0).all()

    def test_seed_is_bitwise_independent_of_seed_batch(self, name):
        batch_result = run_search(name)
        assert len(np.unique(batch_result.history, axis=0)) == 10
        for seeds in ([7], [9, 3], [8, 6, 4, 2, 0, 1, 3]):
            for part, full in zip(run_search(name, seeds), batch_result, strict=True):
                np.testing.assert_array_equal(part, full[seeds])


@pytest.mark.parametrize("name", ["pso", "hho"])
def test_a_budget_of_evaluations_is_spent_exactly(name):
    result = run_search(name, evaluations=500)
    assert (result.evaluations == 500).all()
    assert (result.spent <= 11 * np.arange(2, 47)).all()
    assert (result.spent[:, -1] == 500).all()
    assert (np.diff(result.history) <= 0).all()
    np.testing.assert_array_equal(result.history[:, -1], result.loss)
    np.testing.assert_array_equal(
        run_search(name, [8], evaluations=500).history[0], result.history[8]
    )


@pytest.mark.parametrize("devices", [1, 3])
def test_a_seed_repeats_in_a_new_process(devices):
    """To the bit on one CPU. Sharded over several devices, a few steps agree within rounding."""
    code = (
        "from swarm_problem import *; from commodax.optimizers import minimize;"
        "r = minimize(jax_loss, 'pso', dim=78, iterations=5, seeds=range(2, 6), args=problem());"
        "print(r.x.tobytes().hex())"
    )
    flags = {"XLA_FLAGS": f"--xla_force_host_platform_device_count={devices}"}
    environment = os.environ | flags | {"PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    expected = minimize(jax_loss, "pso", dim=78, iterations=5, seeds=range(6), args=problem()).x[2:]
    actual = np.frombuffer(bytes.fromhex(printed), np.float32).reshape(4, 78)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=0 if devices == 1 else 1e-4)


def test_new_data_seeds_and_settings_compile_nothing(compilations):
    first = run_search("pso")
    run_search("mfo")
    compilations.clear()
    other = run_search(PSO(inertia=0.5), range(40, 47), CENTRE + 1)
    run_search("gbmfo", bounds=(-9, 9))
    assert not compilations
    run_search("random_search", iterations=2)
    assert len(compilations) == 1
    assert np.median(other.x[:, 4]) == pytest.approx(np.median(first.x[:, 4]) + 1, abs=0.1)


@dataclass
class Climber(Swarm):
    steps: list

    def step(self, key, state, search):
        for part, size in zip(jax.random.split(key, len(self.steps)), self.steps, strict=True):
            moved = search.best + size * jax.random.normal(part, state.x.shape)
            state = state.improved(search.evaluate(moved))
        return state


def test_a_users_swarm_runs_and_is_never_stale():
    climber = Climber([0.1])
    result = run_search(climber)
    assert np.median(result.loss) < np.tanh(0.1 * 1.7**2) + 0.01
    climber.steps = [0.0]
    assert (np.ptp(run_search(climber).history, axis=1) == 0).all()


def test_progress_imports_no_jax():
    code = "import sys, commodax.optimizers.runtime.progress; sys.exit('jax' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: run_search("mof"), "one of gbmfo, hho"),
        (lambda: run_search(PSO), "an instance of"),
        (lambda: run_search("pso", bounds=(1, -1)), "lower one first"),
        (lambda: run_search("pso", bounds=(0, np.inf)), "finite"),
        (lambda: run_search("pso", bounds=([0, 0], 1)), "one number or 5"),
        (lambda: run_search("pso", population=1), "population"),
        (lambda: run_search("pso", iterations=2.5), "iterations"),
        (lambda: run_search("pso", evaluations=11), "12 or more"),
        (lambda: run_search("pso", seeds=30), r"range\(30\)"),
        (lambda: run_search("pso", seeds=[-1]), "a seed"),
        (lambda: PSO(inertia="high"), "inertia"),
        (lambda: minimize(lambda x: x, dim=2), "one number"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mfo", "pso", "hho", "jaya"])
def test_trains_as_well_as_evolopy(name):
    pytest.importorskip("EvoloPy")
    x, y = problem()
    median_loss = np.median(minimize(jax_loss, name, dim=78, seeds=range(30), args=(x, y)).loss)
    peer_median_loss = np.median([evolopy(name, x, y, seed)[0] for seed in range(30)])
    print(f"{name}: {median_loss:.4g} against {peer_median_loss:.4g}")
    assert median_loss <= 1.5 * peer_median_loss
