"""Each tuned kernel against its reference implementation, in outputs and in gradients."""

import jax
import numpy as np
import pytest

from commodax.models.kernels.convolution import convolve_and_pool
from commodax.models.kernels.lstm import run_lstm

SEED_COUNT = 2


def draw_normal(*shape, scale=1.0):
    generator = np.random.default_rng(shape)
    return (scale * generator.standard_normal(shape)).astype(np.float32)


def assert_matches_reference(function, implementation, arguments, in_axes, gpu_tolerance):
    """Under `vmap` over seeds, as in training. On a GPU, Triton multiplies in TensorFloat-32."""

    def compute_with_gradients(name):
        mapped = jax.vmap(lambda *values: function(*values, name), in_axes)
        output, pull_back = jax.vjp(mapped, *arguments)
        return jax.tree.leaves((output, pull_back(draw_normal(*output.shape))))

    with jax.default_matmul_precision("float32"):
        actual, expected = (
            jax.device_get(jax.jit(compute_with_gradients, static_argnums=0)(name))
            for name in (implementation, "reference")
        )
    is_rounded = implementation == "triton" and jax.default_backend() == "gpu"
    tolerance = gpu_tolerance if is_rounded else 1e-5
    errors = [
        np.linalg.norm(array - reference) / np.linalg.norm(reference)
        for array, reference in zip(actual, expected, strict=True)
    ]
    assert np.max(errors) <= tolerance, errors


@pytest.mark.parametrize("implementation", ["scan", "unrolled", "triton"], indirect=True)
@pytest.mark.parametrize(
    ("units", "input_count", "steps", "batch"), [(50, 8, 10, 128), (64, 64, 1, 5), (7, 13, 3, 150)]
)
def test_lstm_matches_reference(implementation, units, input_count, steps, batch):
    kernel = draw_normal(SEED_COUNT, 4 * units, input_count + units, scale=0.2)
    offset = draw_normal(SEED_COUNT, 4 * units, batch)
    inputs = draw_normal(steps, input_count, batch)
    arguments = kernel, offset, inputs
    assert_matches_reference(run_lstm, implementation, arguments, (0, 0, None), 5e-3)


@pytest.mark.parametrize("implementation", ["xla", "triton"], indirect=True)
@pytest.mark.parametrize(
    ("filters", "heads", "steps", "batch"), [(50, 2, 7, 64), (64, 1, 2, 5), (7, 3, 6, 70)]
)
def test_mcnn_matches_reference(implementation, filters, heads, steps, batch):
    bias = draw_normal(SEED_COUNT, heads, filters, 1)
    layers = [
        (draw_normal(SEED_COUNT, heads, filters, 2), bias),
        (draw_normal(SEED_COUNT, heads, filters, 2 * filters, scale=0.1), -bias),
    ]
    arguments = layers, draw_normal(SEED_COUNT, steps, heads, batch)
    # Rounding changes which member of a nearly tied pair gets the gradient.
    assert_matches_reference(convolve_and_pool, implementation, arguments, 0, 5e-2)
