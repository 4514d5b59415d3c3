"""MCNN's two convolutions of width 2 and its pooling as fused GPU kernels, in TensorFloat-32.

The first layer's feature maps are four times the size of the output. They stay in registers, and
the backward pass recomputes them. A pooled pair covers three of them, and four input steps.
"""

from typing import Any

import jax
import jax.numpy as jnp
import triton
import triton.language as tl
from jax import Array

from commodax.models.kernels import convolution
from commodax.models.kernels.triton_launch import TILE, launch_kernel

BLOCK_ROWS = 32
LAUNCH_OPTIONS = {"BLOCK": BLOCK_ROWS, "num_warps": 4, "num_stages": 1}


@triton.jit
def _activate(x: tl.tensor) -> tl.tensor:
    return 4 * tl.sigmoid(x) - 2


@triton.jit
def _load_pair_inputs(
    rows: tl.tensor,
    mask: tl.tensor,
    pair: tl.tensor,
    STEPS: tl.constexpr,
    PAIRS: tl.constexpr,
    step_stride: tl.tensor,
) -> Any:
    first = STEPS - 2 - 2 * (PAIRS - pair)
    return (
        tl.load(rows + tl.maximum(first, 0) * step_stride, mask, 0.0),
        tl.load(rows + tl.maximum(first + 1, 0) * step_stride, mask, 0.0),
        tl.load(rows + tl.maximum(first + 2, 0) * step_stride, mask, 0.0),
        tl.load(rows + tl.maximum(first + 3, 0) * step_stride, mask, 0.0),
    )


@triton.jit
def _load_layers(
    kernel0: tl.tensor,
    bias0: tl.tensor,
    kernel1: tl.tensor,
    head: tl.tensor,
    feature: tl.tensor,
    filter_index: tl.tensor,
    FILTERS: tl.constexpr,
) -> Any:
    """One head's first layer as vectors over `feature`, and its second layer's two matrices."""
    index, is_feature = head * FILTERS + feature, feature < FILTERS
    matrix = kernel1 + 2 * ((head * FILTERS + filter_index) * FILTERS + feature)
    is_weight = is_feature & (filter_index < FILTERS)
    return (
        tl.load(kernel0 + 2 * index, is_feature, 0.0),
        tl.load(kernel0 + 2 * index + 1, is_feature, 0.0),
        tl.load(bias0 + index, is_feature, 0.0),
        tl.load(matrix, is_weight, 0.0),
        tl.load(matrix + 1, is_weight, 0.0),
    )


@triton.jit
def _convolution_forward(
    inputs: tl.tensor,
    kernel0: tl.tensor,
    bias0: tl.tensor,
    kernel1: tl.tensor,
    bias1: tl.tensor,
    outputs: tl.tensor,
    is_first_larger: tl.tensor,
    HEADS: tl.constexpr,
    FILTERS: tl.constexpr,
    STEPS: tl.constexpr,
    PAIRS: tl.constexpr,
    BATCH: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """One program computes one head on one block of the batch. Tiles are (filter, batch)."""
    seed = tl.program_id(2).to(tl.int64)
    head = seed * HEADS + tl.program_id(1)
    row = (tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))[None, :]
    filter_index, feature = tl.arange(0, TILE)[:, None], tl.arange(0, TILE)[None, :]
    _, _, _, w0, w1 = _load_layers(kernel0, bias0, kernel1, head, feature, filter_index, FILTERS)
    k0, k1, b0, _, _ = _load_layers(kernel0, bias0, kernel1, head, filter_index, feature, FILTERS)
    b1 = tl.load(bias1 + head * FILTERS + filter_index, filter_index < FILTERS, 0.0)
    rows = inputs + (seed * STEPS * HEADS + tl.program_id(1)) * BATCH + row
    mask = (filter_index < FILTERS) & (row < BATCH)
    for pair in range(PAIRS):
        x0, x1, x2, x3 = _load_pair_inputs(rows, row < BATCH, pair, STEPS, PAIRS, HEADS * BATCH)
        middle = _activate(k0 * x1 + k1 * x2 + b0)
        first = tl.dot(w1, middle, tl.dot(w0, _activate(k0 * x0 + k1 * x1 + b0)))
        second = tl.dot(w1, _activate(k0 * x2 + k1 * x3 + b0), tl.dot(w0, middle))
        tile = head * FILTERS * PAIRS * BATCH + ((filter_index * PAIRS + pair) * BATCH + row)
        tl.store(outputs + tile, _activate(tl.where(first >= second, first, second) + b1), mask)
        tl.store(is_first_larger + tile, first >= second, mask)


@triton.jit
def _convolution_backward(
    inputs: tl.tensor,
    kernel0: tl.tensor,
    bias0: tl.tensor,
    kernel1: tl.tensor,
    outputs: tl.tensor,
    is_first_larger: tl.tensor,
    d_outputs: tl.tensor,
    d_kernel0: tl.tensor,
    d_bias0: tl.tensor,
    d_kernel1: tl.tensor,
    d_bias1: tl.tensor,
    HEADS: tl.constexpr,
    FILTERS: tl.constexpr,
    STEPS: tl.constexpr,
    PAIRS: tl.constexpr,
    BATCH: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """One program sums one head's weight gradients over the pairs and the batch."""
    seed = tl.program_id(2).to(tl.int64)
    head = seed * HEADS + tl.program_id(1)
    feature, column = tl.arange(0, TILE)[:, None], tl.arange(0, TILE)[None, :]
    k0, k1, b0, w0, w1 = _load_layers(kernel0, bias0, kernel1, head, feature, column, FILTERS)
    inputs += (seed * STEPS * HEADS + tl.program_id(1)) * BATCH
    d_w0, d_w1 = tl.zeros((TILE, TILE), tl.float32), tl.zeros((TILE, TILE), tl.float32)
    d_k0, d_k1 = tl.zeros((TILE,), tl.float32), tl.zeros((TILE,), tl.float32)
    d_b0, d_b1 = tl.zeros((TILE,), tl.float32), tl.zeros((TILE,), tl.float32)
    for block in range(tl.cdiv(BATCH, BLOCK) * PAIRS):
        pair, row = block % PAIRS, (block // PAIRS * BLOCK + tl.arange(0, BLOCK))[None, :]
        x0, x1, x2, x3 = _load_pair_inputs(
            inputs + row, row < BATCH, pair, STEPS, PAIRS, HEADS * BATCH
        )
        tile = head * FILTERS * PAIRS * BATCH + ((feature * PAIRS + pair) * BATCH + row)
        mask = (feature < FILTERS) & (row < BATCH)
        output = tl.load(outputs + tile, mask, 0.0)
        d_pooled = tl.load(d_outputs + tile, mask, 0.0) * (1 - output * output / 4)
        d_first = tl.where(tl.load(is_first_larger + tile, mask, 0) != 0, d_pooled, 0.0)
        d_second = d_pooled - d_first
        a0 = _activate(k0 * x0 + k1 * x1 + b0)
        a1 = _activate(k0 * x1 + k1 * x2 + b0)
        a2 = _activate(k0 * x2 + k1 * x3 + b0)
        d_w0 = tl.dot(a1, d_second.T, tl.dot(a0, d_first.T, d_w0))
        d_w1 = tl.dot(a2, d_second.T, tl.dot(a1, d_first.T, d_w1))
        d_0 = tl.dot(w0, d_first) * (1 - a0 * a0 / 4)
        d_1 = tl.dot(w0, d_second, tl.dot(w1, d_first)) * (1 - a1 * a1 / 4)
        d_2 = tl.dot(w1, d_second) * (1 - a2 * a2 / 4)
        d_k0 += tl.sum(d_0 * x0 + d_1 * x1 + d_2 * x2, 1)
        d_k1 += tl.sum(d_0 * x1 + d_1 * x2 + d_2 * x3, 1)
        d_b0 += tl.sum(d_0 + d_1 + d_2, 1)
        d_b1 += tl.sum(d_pooled, 1)
    index, is_feature = head * FILTERS + tl.arange(0, TILE), tl.arange(0, TILE) < FILTERS
    tl.store(d_kernel0 + 2 * index, d_k0, is_feature)
    tl.store(d_kernel0 + 2 * index + 1, d_k1, is_feature)
    tl.store(d_bias0 + index, d_b0, is_feature)
    tl.store(d_bias1 + index, d_b1, is_feature)
    matrix = d_kernel1 + 2 * ((head * FILTERS + column) * FILTERS + feature)
    tl.store(matrix, d_w0, (feature < FILTERS) & (column < FILTERS))
    tl.store(matrix + 1, d_w1, (feature < FILTERS) & (column < FILTERS))


def _get_sizes(layers: convolution.Layers, inputs: Array) -> dict[str, int]:
    steps, heads, batch = inputs.shape
    return {
        "HEADS": heads,
        "FILTERS": layers[0][0].shape[1],
        "STEPS": steps,
        "PAIRS": convolution.count_pairs(steps, width=2, layer_count=2),
        "BATCH": batch,
    }


@jax.custom_vjp
def convolve_and_pool(layers: convolution.Layers, inputs: Array) -> Array:
    """See `kernels.convolution.convolve_and_pool`."""
    return _run_forward(layers, inputs)[0]


def _run_forward(layers: convolution.Layers, inputs: Array) -> tuple[Array, Any]:
    sizes = _get_sizes(layers, inputs)
    shape = tuple(sizes[name] for name in ("HEADS", "FILTERS", "PAIRS", "BATCH"))
    outputs, is_first_larger = launch_kernel(
        _convolution_forward,
        (inputs, *layers[0], *layers[1]),
        [jax.ShapeDtypeStruct(shape, jnp.float32), jax.ShapeDtypeStruct(shape, jnp.int8)],
        grid=(triton.cdiv(sizes["BATCH"], BLOCK_ROWS), sizes["HEADS"]),
        **sizes | LAUNCH_OPTIONS,
    )
    return outputs, (layers, inputs, outputs, is_first_larger)


def _run_backward(saved: Any, d_outputs: Array) -> tuple[convolution.Layers, Array]:
    layers, inputs, outputs, is_first_larger = saved
    sizes = _get_sizes(layers, inputs)
    weights, structure = jax.tree.flatten(layers)
    d_weights = launch_kernel(
        _convolution_backward,
        (inputs, *weights[:3], outputs, is_first_larger, d_outputs),
        [jax.typeof(weight) for weight in weights],
        grid=(1, sizes["HEADS"]),
        **sizes | LAUNCH_OPTIONS,
    )
    # The inputs are normally data. Their gradient is then unused, and the compiler removes it.
    _, pull_back = jax.vjp(lambda x: convolution.convolve_and_pool(layers, x, "xla"), inputs)
    return jax.tree.unflatten(structure, d_weights), pull_back(d_outputs)[0]


convolve_and_pool.defvjp(_run_forward, _run_backward)
