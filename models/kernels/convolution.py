"""Convolution layers followed by max pooling (Pan et al. 2024, equations 6-7)."""

from collections.abc import Sequence
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from commodax.models.kernels.dispatch import can_use_triton

type Layers = Sequence[tuple[Array, Array]]


def convolve_and_pool(
    layers: Layers,
    inputs: Array,
    implementation: Literal["reference", "xla", "triton"] | None = None,
) -> Array:
    """Maps `inputs` (steps, channels, batch) to (heads, filters, pairs, batch).

    A layer is a kernel (heads, filters, features * width) and a bias (heads, filters, 1), and its
    activation is `centred_sigmoid`. The heads divide the channels between them. Pooled pairs end
    at the newest step, and a sequence too short for one pair repeats its first step. By default,
    the fastest `implementation` for the device is used.
    """
    heads, filters, patch_size = layers[0][0].shape
    if implementation is None:
        is_mcnn = len(layers) == 2 and heads == inputs.shape[1] and patch_size == 2
        implementation = "triton" if is_mcnn and can_use_triton(filters) else "xla"
    if implementation == "triton":
        from commodax.models.kernels import convolution_triton

        return convolution_triton.convolve_and_pool(layers, inputs)
    width = patch_size * heads // inputs.shape[1]
    run = _convolve_with_products if implementation == "xla" else _convolve_reference
    return run(layers, inputs, width)


def centred_sigmoid(x: Array) -> Array:
    """4 sigmoid(x) - 2.

    The next layer's weights and bias absorb the difference, so the network can represent the same
    functions. But the slope at 0 is 1, and the activations have no common offset.
    """
    return 2 * jnp.tanh(x / 2)


def count_pairs(length: int, width: int, layer_count: int) -> int:
    return max(1, (length - layer_count * (width - 1)) // 2)


def _convolve_reference(layers: Layers, inputs: Array, width: int) -> Array:
    heads, filters, _ = layers[0][0].shape
    pair_count = count_pairs(len(inputs), width, len(layers))
    length = 2 * pair_count + len(layers) * (width - 1)
    maps = inputs[np.maximum(np.arange(len(inputs) - length, len(inputs)), 0)].T
    for kernel, bias in layers:
        kernel = kernel.reshape(heads * filters, -1, width)
        maps = jax.lax.conv_general_dilated(maps, kernel, (1,), "VALID", feature_group_count=heads)
        maps = centred_sigmoid(maps + bias.reshape(-1, 1))
    return jnp.moveaxis(maps.reshape(-1, heads, filters, pair_count, 2).max(-1), 0, -1)


def _convolve_with_products(layers: Layers, inputs: Array, width: int) -> Array:
    """Gathers the steps once, in the order that the layers consume them.

    Each layer is then one matrix product for each head, with no slicing in either direction.
    """
    length, channels, batch = inputs.shape
    heads, filters, _ = layers[0][0].shape
    maps = inputs.swapaxes(0, 1)[:, _get_tap_indices(length, width, len(layers))]
    maps = maps.reshape(heads, channels // heads, -1)
    for kernel, bias in layers[:-1]:
        patches = maps.reshape(heads, kernel.shape[2], -1)
        # As a column of the kernel, the bias gets its gradient from the same product.
        patches = jnp.concatenate([patches, jnp.ones_like(patches[:, :1])], 1)
        maps = centred_sigmoid(jnp.concatenate([kernel, bias], 2) @ patches)
    kernel, bias = layers[-1]
    pairs = (kernel @ maps.reshape(heads, kernel.shape[2], -1)).reshape(heads, filters, 2, -1)
    # The activation is increasing, so pooling before it changes only its cost.
    return centred_sigmoid(_pool_pairs(pairs) + bias).reshape(heads, filters, -1, batch)


def _get_tap_indices(length: int, width: int, layer_count: int) -> np.ndarray:
    """The step index of each (tap of each layer, member of a pooled pair, pair), flattened."""
    output_length = length - layer_count * (width - 1)
    pair_count = count_pairs(length, width, layer_count)
    *taps, member, pair = np.indices((*[width] * layer_count, 2, pair_count))
    return np.maximum(output_length - 2 * (pair_count - pair) + member + sum(taps), 0).ravel()


@jax.custom_vjp
def _pool_pairs(pairs: Array) -> Array:
    """The maximum over axis 2, with a gradient that needs neither padding nor a count of ties."""
    return jnp.maximum(pairs[:, :, 0], pairs[:, :, 1])


_pool_pairs.defvjp(
    lambda pairs: (_pool_pairs(pairs), pairs[:, :, 0] >= pairs[:, :, 1]),
    lambda first, d: (jnp.stack([jnp.where(first, d, 0), jnp.where(first, 0, d)], 2),),
)
