"""A swarm on a module with a sequence, static values and statistics."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import pytest

from commodax.models.forecaster import Task
from commodax.models.learner import Inputs, Samples
from commodax.models.networks.swarm_network import SwarmNetwork
from commodax.optimizers.swarms import get_swarm


class NormalizedLinear(nn.Module):
    @nn.compact
    def __call__(self, sequence, static, *, horizon, train):
        x = jnp.concatenate([sequence[:, -1, :1], sequence[:, 0, 1:], static], 1)
        return nn.Dense(horizon)(nn.BatchNorm(not train, use_bias=False)(x))


def make_samples(row_count, seed):
    generator = np.random.default_rng(seed)
    sequence = generator.standard_normal((row_count, 4, 2), np.float32)
    static = generator.standard_normal((row_count, 1), np.float32)
    targets = 0.8 * sequence[:, -1, :1] - 0.5 * sequence[:, 0, 1:] + 0.3 * static
    return Samples(Inputs(sequence, static), targets, np.ones_like(targets))


def test_search_recovers_a_known_function_and_reports_its_loss():
    learner = SwarmNetwork(NormalizedLinear(), get_swarm("pso"), loss="mae")
    train, test = make_samples(200, 0), make_samples(300, 1)
    train.weights[::4], train.targets[::4] = 0, 100

    fit = learner.fit(train, None, Task(1, (0, 1)))

    assert fit.parameters == 7
    np.testing.assert_allclose(
        learner.predict(fit.state, test.inputs, 1), [test.targets] * 2, atol=0.05
    )
    errors = np.abs(learner.predict(fit.state, train.inputs, 1)[0] - train.targets)
    expected = np.average(errors, weights=train.weights)
    assert fit.curves[0]["best"][-1] == pytest.approx(expected, abs=1e-6)


def test_bounds_are_glorot_limits_around_constant_initial_values():
    learner = SwarmNetwork(NormalizedLinear(), get_swarm("pso"), bounds=(-1, 2))
    predictor = learner.create_predictor(Task(21))
    (lower, upper), _ = learner.get_search_space(predictor, make_samples(1, 0).inputs)
    counts = [3, 21, 63]  # BatchNorm's scale, the bias and the kernel
    centre, radius = np.repeat([1, 0, 0], counts), np.repeat([1, (6 / 22) ** 0.5, 0.5], counts)
    np.testing.assert_allclose([lower, upper], [centre - radius, centre + 2 * radius], rtol=1e-6)
