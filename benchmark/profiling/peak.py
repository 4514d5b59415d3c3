"""The arithmetic peak of the device, measured and not taken from a data sheet."""

import timeit

import jax
import jax.numpy as jnp
import numpy as np

MATRIX_SIZES = {"cpu": 1536, "accelerator": 8192}


def measure_peak_flops(on_accelerator: bool, precision: str) -> float:
    """Operations a second in a large float32 matrix product, on the CPU or on all accelerators."""
    devices = jax.local_devices() if on_accelerator else jax.local_devices(backend="cpu")[:1]
    size = MATRIX_SIZES["cpu" if devices[0].platform == "cpu" else "accelerator"]
    values = np.random.default_rng(0).random((size, size), np.float32)
    matrix = jax.device_put(values, devices[0])
    multiply = jax.jit(lambda x: jnp.matmul(x, x.T, precision=precision))
    seconds = min(timeit.repeat(lambda: multiply(matrix).block_until_ready(), repeat=5, number=1))
    return len(devices) * 2 * size**3 / seconds
