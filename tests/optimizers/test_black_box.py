import jax.numpy as jnp
import numpy as np
import pytest

from commodax.optimizers import minimize
from commodax.optimizers.black_box import minimize_black_box


def compute_sphere(x):
    return jnp.sum((x - 0.3) ** 2, axis=-1)


@pytest.mark.parametrize("algorithm", ["pso", "mfo", "hho"])
def test_search_equals_the_compiled_one_and_spends_its_budget_exactly(algorithm):
    points = []

    def record_points(batch):
        points.extend(batch)
        return np.asarray(compute_sphere(batch))

    options = {"dim": 2, "bounds": (0, 1), "population": 5, "evaluations": 23}
    actual = minimize_black_box(record_points, algorithm, seed=3, **options)
    expected = minimize(compute_sphere, algorithm, seeds=[3], **options)
    assert len(points) == actual.evaluations == 23
    np.testing.assert_allclose(actual.best, expected.x[0], atol=1e-5)
