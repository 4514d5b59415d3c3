"""One step of each swarm against its paper's equations, a number at a time, on the same draws."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from commodax.optimizers import Population, Search
from commodax.optimizers.runtime.compilation import compute_cos_2pi
from commodax.optimizers.swarm import SearchState
from commodax.optimizers.swarms import gbmfo, hho, jaya, mfo, pso, random_search, rwmfo

N, DIM, LOWER, UPPER, PROGRESS = 100, 3, -2.0, 3.0, 0.25
KEY = jax.random.key(0)
X, OTHER = np.random.default_rng(0).uniform(LOWER, UPPER, (2, N, DIM)).astype(np.float32)


def compute_loss(x):
    return ((x - 0.5) ** 2).sum(axis=-1) + 0.1


def create_population(x):
    return Population(x, compute_loss(x))


def get_best(x):
    return x[compute_loss(x).argmin()]


def sort_by_loss(x):
    return x[np.argsort(compute_loss(x))]


def clip(x):
    return np.clip(x, LOWER, UPPER)


def draw_uniform(key, *shape):
    return np.asarray(jax.random.uniform(key, shape), float)


def run_step(swarm, state, leader):
    @jax.jit
    def run(state):
        bounds = jnp.full(DIM, LOWER), jnp.full(DIM, UPPER)
        search = Search(
            compute_loss,
            bounds,
            None,
            SearchState(leader, compute_loss(leader), jnp.int32(0)),
            PROGRESS,
        )
        return swarm.step(KEY, state, search), search.state.evaluations

    return jax.device_get(run(state))


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=2e-5)


def make_roulette_selector(weights):
    def select_flame(i, j, flame_draws):
        total = 0
        for flame, probability in enumerate(weights / weights.sum()):
            total += probability
            if flame_draws[i, j] < total:
                return flame

    return select_flame


def select_by_rank(i, j, flame_draws):
    return min(i + 1, round(N - PROGRESS * (N - 1))) - 1


@pytest.mark.parametrize(
    ("swarm", "select_flame", "b", "r"),
    [
        (mfo.MFO(), select_by_rank, 1, -1.25),
        (mfo.MFO(spiral=0.5, final_r=-1), select_by_rank, 0.5, -1),
        (gbmfo.GBMFO(), lambda i, j, flame_draws: 0, 1, -1.25),
        (rwmfo.RWMFO(), make_roulette_selector(1 / compute_loss(sort_by_loss(OTHER))), 1, -1.25),
        (
            rwmfo.RWMFO(as_printed=True),
            make_roulette_selector(compute_loss(sort_by_loss(OTHER))),
            1,
            -1.25,
        ),
    ],
    ids=["mfo", "mfo with options", "gbmfo", "rwmfo", "rwmfo as printed"],
)
def test_moths(swarm, select_flame, b, r):
    flames = sort_by_loss(OTHER)
    draws, flame_draws = (draw_uniform(key, N, DIM) for key in jax.random.split(KEY))
    moths = np.empty((N, DIM))
    for i, j in np.ndindex(N, DIM):
        flame, t = flames[select_flame(i, j, flame_draws), j], (r - 1) * draws[i, j] + 1
        moths[i, j] = abs(flame - X[i, j]) * math.exp(b * t) * math.cos(2 * math.pi * t) + flame
    state, evaluations = run_step(swarm, mfo.State(X, create_population(flames)), flames[0])
    assert_close(state.moths, clip(moths))
    assert_close(state.flames.x, sort_by_loss(np.vstack([flames, clip(moths)]))[:N])
    assert evaluations == N


def test_pso():
    velocity = np.random.default_rng(1).normal(size=(N, DIM)).astype(np.float32)
    r1, r2 = draw_uniform(KEY, 2, N, DIM)
    inertia = 0.9 - 0.7 * PROGRESS
    free = inertia * velocity + 2 * r1 * (OTHER - X) + 2 * r2 * (get_best(OTHER) - X)
    clamped = np.clip(free, -2.5, 2.5)
    moved = clip(X + clamped)
    state, _ = run_step(
        pso.PSO(max_velocity=0.5), pso.State(X, velocity, create_population(OTHER)), get_best(OTHER)
    )
    assert_close(state.velocity, clamped)
    assert_close(state.x, moved)
    assert_close(
        state.bests.x, [min(pair, key=compute_loss) for pair in zip(OTHER, moved, strict=True)]
    )


def test_jaya():
    r1, r2 = draw_uniform(KEY, 2, N, DIM)
    tried = clip(X + r1 * (get_best(X) - abs(X)) - r2 * (X[compute_loss(X).argmax()] - abs(X)))
    state, _ = run_step(jaya.JAYA(), create_population(X), get_best(X))
    assert_close(state.x, [min(pair, key=compute_loss) for pair in zip(X, tried, strict=True)])
    assert_close(state.loss, compute_loss(state.x))


def test_random_search():
    state, _ = run_step(random_search.RandomSearch(), create_population(X), get_best(X))
    assert_close(state.x, LOWER + (UPPER - LOWER) * draw_uniform(KEY, N, DIM))


def move_hawk(x, rabbit, draws, flight):
    """Where one hawk goes, and by which rule."""
    e0, probability, other, r1, r2 = draws
    energy, jump = 2 * (2 * e0 - 1) * (1 - PROGRESS), 2 * (1 - r1)
    if abs(energy) >= 1 and probability >= 0.5:
        peer = X[int(other * N)]
        return peer - r1 * abs(peer - 2 * r2 * x), "peer"
    if abs(energy) >= 1:
        return rabbit - X.mean(axis=0) - r1 * (LOWER + r2 * (UPPER - LOWER)), "family"
    if probability >= 0.5 and abs(energy) >= 0.5:
        return rabbit - x - energy * abs(jump * rabbit - x), "soft"
    if probability >= 0.5:
        return rabbit - energy * abs(rabbit - x), "hard"
    kind, start = ("soft", x) if abs(energy) >= 0.5 else ("hard", X.mean(axis=0))
    y = rabbit - energy * abs(jump * rabbit - start)
    if compute_loss(clip(y)) < compute_loss(x):
        return y, f"{kind} dive"
    return (
        (y + flight, "second, taken")
        if compute_loss(clip(y + flight)) < compute_loss(x)
        else (x, "second")
    )


def test_hho(monkeypatch):
    assert pytest.approx(0.6966, abs=1e-4) == hho.SIGMA
    monkeypatch.setattr(hho, "SIGMA", 300)  # long flights, so that some second dives succeed
    choice_key, dive_key = jax.random.split(KEY)
    size_key, flight_key = jax.random.split(dive_key)
    u, v = np.asarray(jax.random.normal(flight_key, (2, N, DIM)), float)
    flights = draw_uniform(size_key, N, DIM) * 0.01 * u * 300 / abs(v) ** (1 / 1.5)
    rabbit = np.float32([-1, 2, 2])
    hawks = zip(X, draw_uniform(choice_key, 5, N).T, flights, strict=True)
    moved, rules = zip(*(move_hawk(x, rabbit, *draws) for x, *draws in hawks), strict=True)
    state, evaluations = run_step(hho.HHO(), create_population(X), rabbit)
    assert len(set(rules)) == 8
    assert_close(state.x, clip(moved))
    assert_close(state.loss, compute_loss(state.x))
    assert evaluations == N + sum(rule.startswith("second") for rule in rules)


def test_cos_2pi_matches_numpy():
    t = np.linspace(-3, 3, 10_001, dtype=np.float32)
    np.testing.assert_allclose(compute_cos_2pi(t), np.cos(2 * np.pi * t.astype(float)), atol=3e-7)
