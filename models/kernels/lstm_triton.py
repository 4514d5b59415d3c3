"""The LSTM recurrence as fused GPU kernels, in TensorFloat-32.

One program keeps one seed's weights in shared memory for all steps, so a step reads and writes
only its activations. Units and inputs are padded with zeros to `TILE`.
"""

from typing import Any

import jax
import jax.numpy as jnp
import triton
import triton.language as tl
from jax import Array

from commodax.models.kernels.triton_launch import TILE, launch_kernel, tanh

FACTOR_COUNT = tl.constexpr(6)
MAX_BLOCK_ROWS = 128
# With more than one stage, Triton 3.6 computed a wrong recurrent gradient on an H200.
WEIGHT_GRADIENT_OPTIONS = {"BLOCK": 32, "num_warps": 4, "num_stages": 1}


@triton.jit
def _load_gate_matrices(
    start: tl.tensor, rows: tl.tensor, columns: tl.tensor, mask: tl.tensor, gate_stride: tl.tensor
) -> Any:
    pointer = start + rows + columns
    return (
        tl.load(pointer, mask, 0.0),
        tl.load(pointer + gate_stride, mask, 0.0),
        tl.load(pointer + 2 * gate_stride, mask, 0.0),
        tl.load(pointer + 3 * gate_stride, mask, 0.0),
    )


@triton.jit
def _lstm_forward(
    kernel: tl.tensor,
    offset: tl.tensor,
    inputs: tl.tensor,
    states: tl.tensor,
    factors: tl.tensor,
    input_count: tl.tensor,
    UNITS: tl.constexpr,
    STEPS: tl.constexpr,
    BATCH: tl.constexpr,
    BLOCK: tl.constexpr,
    SAVE_FACTORS: tl.constexpr,
) -> None:
    """Tiles are (batch, unit). `factors` (steps, 6, units, batch) are local derivatives.

    They are those of the cell with respect to the pre-activations of i, f and g, of the hidden
    state with respect to that of o and to the cell, and of the cell with respect to the last cell.
    """
    seed = tl.program_id(2).to(tl.int64)
    row = (tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))[:, None]
    unit, source = tl.arange(0, TILE)[None, :], tl.arange(0, TILE)[:, None]
    width, plane = input_count + UNITS, UNITS * BATCH
    kernel += seed * 4 * UNITS * width
    xi, xf, xg, xo = _load_gate_matrices(
        kernel, unit * width, source, (unit < UNITS) & (source < input_count), UNITS * width
    )
    hi, hf, hg, ho = _load_gate_matrices(
        kernel + input_count, unit * width, source, (unit < UNITS) & (source < UNITS), UNITS * width
    )
    tile, mask = unit * BATCH + row, (unit < UNITS) & (row < BATCH)
    offset += seed * 4 * plane
    inputs += seed * STEPS * input_count * BATCH
    states += seed * STEPS * plane
    factors += seed * STEPS * FACTOR_COUNT * plane
    hidden = tl.zeros((BLOCK, TILE), tl.float32)
    cell = tl.zeros((BLOCK, TILE), tl.float32)
    for step in range(STEPS):
        x = tl.load(
            inputs + step * input_count * BATCH + tile, (unit < input_count) & (row < BATCH), 0.0
        )
        saved = factors + step * FACTOR_COUNT * plane + tile
        f = tl.sigmoid(
            tl.dot(hidden, hf, tl.dot(x, xf)) + tl.load(offset + plane + tile, mask, 0.0)
        )
        cell *= f
        if SAVE_FACTORS:
            tl.store(saved + plane, cell * (1 - f), mask)
            tl.store(saved + 5 * plane, f, mask)
        i = tl.sigmoid(tl.dot(hidden, hi, tl.dot(x, xi)) + tl.load(offset + tile, mask, 0.0))
        g = tanh(tl.dot(hidden, hg, tl.dot(x, xg)) + tl.load(offset + 2 * plane + tile, mask, 0.0))
        cell += i * g
        if SAVE_FACTORS:
            tl.store(saved, g * i * (1 - i), mask)
            tl.store(saved + 2 * plane, i * (1 - g * g), mask)
        o = tl.sigmoid(
            tl.dot(hidden, ho, tl.dot(x, xo)) + tl.load(offset + 3 * plane + tile, mask, 0.0)
        )
        cell_tanh = tanh(cell)
        hidden = o * cell_tanh
        if SAVE_FACTORS:
            tl.store(saved + 3 * plane, hidden * (1 - o), mask)
            tl.store(saved + 4 * plane, o * (1 - cell_tanh * cell_tanh), mask)
        tl.store(states + step * plane + tile, hidden, mask)


@triton.jit
def _lstm_backward(
    kernel: tl.tensor,
    factors: tl.tensor,
    d_states: tl.tensor,
    d_inputs: tl.tensor,
    d_sums: tl.tensor,
    input_count: tl.tensor,
    UNITS: tl.constexpr,
    STEPS: tl.constexpr,
    BATCH: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """`d_sums` (steps, 4, units, batch) is the gradient of the gates' pre-activations."""
    seed = tl.program_id(2).to(tl.int64)
    row = (tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))[:, None]
    unit, gate_unit = tl.arange(0, TILE)[None, :], tl.arange(0, TILE)[:, None]
    width, plane = input_count + UNITS, UNITS * BATCH
    kernel += seed * 4 * UNITS * width
    is_gate = gate_unit < UNITS
    xi, xf, xg, xo = _load_gate_matrices(
        kernel, gate_unit * width, unit, is_gate & (unit < input_count), UNITS * width
    )
    hi, hf, hg, ho = _load_gate_matrices(
        kernel + input_count, gate_unit * width, unit, is_gate & (unit < UNITS), UNITS * width
    )
    tile, mask = unit * BATCH + row, (unit < UNITS) & (row < BATCH)
    factors += seed * STEPS * FACTOR_COUNT * plane
    d_states += seed * STEPS * plane
    d_inputs += seed * STEPS * input_count * BATCH
    d_sums += seed * STEPS * 4 * plane
    d_hidden = tl.zeros((BLOCK, TILE), tl.float32)
    d_cell = tl.zeros((BLOCK, TILE), tl.float32)
    for steps_done in range(STEPS):
        step = STEPS - 1 - steps_done
        saved, d_sum = (
            factors + step * FACTOR_COUNT * plane + tile,
            d_sums + step * 4 * plane + tile,
        )
        d_hidden += tl.load(d_states + step * plane + tile, mask, 0.0)
        d_cell += d_hidden * tl.load(saved + 4 * plane, mask, 0.0)
        d_o = d_hidden * tl.load(saved + 3 * plane, mask, 0.0)
        tl.store(d_sum + 3 * plane, d_o, mask)
        d_x, d_hidden = tl.dot(d_o, xo), tl.dot(d_o, ho)
        d_i = d_cell * tl.load(saved, mask, 0.0)
        tl.store(d_sum, d_i, mask)
        d_x, d_hidden = tl.dot(d_i, xi, d_x), tl.dot(d_i, hi, d_hidden)
        d_f = d_cell * tl.load(saved + plane, mask, 0.0)
        tl.store(d_sum + plane, d_f, mask)
        d_x, d_hidden = tl.dot(d_f, xf, d_x), tl.dot(d_f, hf, d_hidden)
        d_g = d_cell * tl.load(saved + 2 * plane, mask, 0.0)
        tl.store(d_sum + 2 * plane, d_g, mask)
        d_x, d_hidden = tl.dot(d_g, xg, d_x), tl.dot(d_g, hg, d_hidden)
        d_cell *= tl.load(saved + 5 * plane, mask, 0.0)
        tl.store(
            d_inputs + step * input_count * BATCH + tile, d_x, (unit < input_count) & (row < BATCH)
        )


@triton.jit
def _lstm_weight_gradients(
    d_sums: tl.tensor,
    inputs: tl.tensor,
    states: tl.tensor,
    d_kernel: tl.tensor,
    d_offset: tl.tensor,
    input_count: tl.tensor,
    UNITS: tl.constexpr,
    STEPS: tl.constexpr,
    BATCH: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """One program sums one gate's outer products over the steps and the batch."""
    gate, seed = tl.program_id(0), tl.program_id(2).to(tl.int64)
    gate_unit, unit = tl.arange(0, TILE)[:, None], tl.arange(0, TILE)[None, :]
    width, plane = input_count + UNITS, UNITS * BATCH
    d_sums += (seed * STEPS * 4 + gate) * plane
    inputs += seed * STEPS * input_count * BATCH
    states += seed * STEPS * plane
    d_input_kernel = tl.zeros((TILE, TILE), tl.float32)
    d_recurrent_kernel = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, BATCH, BLOCK):
        rows = start + tl.arange(0, BLOCK)
        gate_tile = gate_unit * BATCH + rows[None, :]
        gate_mask = (gate_unit < UNITS) & (rows[None, :] < BATCH)
        tile, is_row = unit * BATCH + rows[:, None], rows[:, None] < BATCH
        total = tl.zeros((TILE, BLOCK), tl.float32)
        for step in range(STEPS):
            d_sum = tl.load(d_sums + step * 4 * plane + gate_tile, gate_mask, 0.0)
            x = tl.load(
                inputs + step * input_count * BATCH + tile, is_row & (unit < input_count), 0.0
            )
            previous = tl.load(
                states + (step - 1) * plane + tile, is_row & (unit < UNITS) & (step > 0), 0.0
            )
            d_input_kernel = tl.dot(d_sum, x, d_input_kernel)
            d_recurrent_kernel = tl.dot(d_sum, previous, d_recurrent_kernel)
            total += d_sum
        tl.store(d_offset + (seed * 4 + gate) * plane + gate_tile, total, gate_mask)
    d_kernel += (seed * 4 + gate) * UNITS * width + gate_unit * width + unit
    tl.store(d_kernel, d_input_kernel, (gate_unit < UNITS) & (unit < input_count))
    tl.store(d_kernel + input_count, d_recurrent_kernel, (gate_unit < UNITS) & (unit < UNITS))


def _get_sizes(kernel: Array, inputs: Array) -> dict[str, Any]:
    steps, input_count, batch = inputs.shape
    return {"input_count": input_count, "UNITS": len(kernel) // 4, "STEPS": steps, "BATCH": batch}


def _get_recurrence_launch(batch: int) -> dict[str, Any]:
    block = min(max(triton.next_power_of_2(batch), 16), MAX_BLOCK_ROWS)
    grid = triton.cdiv(batch, block), 1
    return {"grid": grid, "BLOCK": block, "num_warps": 8, "num_stages": 1}


def _launch_forward(kernel: Array, offset: Array, inputs: Array, save: bool) -> list[Array]:
    steps, units, batch = len(inputs), len(kernel) // 4, inputs.shape[2]
    factor_shape = (steps, FACTOR_COUNT.value, units, batch) if save else (1,)
    outputs = [
        jax.ShapeDtypeStruct((steps, units, batch), jnp.float32),
        jax.ShapeDtypeStruct(factor_shape, jnp.float32),
    ]
    options = _get_sizes(kernel, inputs) | _get_recurrence_launch(batch)
    arrays = kernel, offset, inputs
    return launch_kernel(_lstm_forward, arrays, outputs, SAVE_FACTORS=save, **options)


@jax.custom_vjp
def run_lstm(kernel: Array, offset: Array, inputs: Array) -> Array:
    """See `kernels.lstm.run_lstm`."""
    return _launch_forward(kernel, offset, inputs, save=False)[0]


def _run_forward(kernel: Array, offset: Array, inputs: Array) -> tuple[Array, Any]:
    states, factors = _launch_forward(kernel, offset, inputs, save=True)
    return states, (kernel, inputs, states, factors)


def _run_backward(saved: Any, d_states: Array) -> tuple[Array, Array, Array]:
    kernel, inputs, states, factors = saved
    steps, units, batch = states.shape
    sizes = _get_sizes(kernel, inputs)
    d_inputs, d_sums = launch_kernel(
        _lstm_backward,
        (kernel, factors, d_states),
        [jax.typeof(inputs), jax.ShapeDtypeStruct((steps, 4, units, batch), jnp.float32)],
        **sizes | _get_recurrence_launch(batch),
    )
    d_kernel, d_offset = launch_kernel(
        _lstm_weight_gradients,
        (d_sums, inputs, states),
        [jax.typeof(kernel), jax.ShapeDtypeStruct((4 * units, batch), jnp.float32)],
        grid=(4, 1),
        **sizes | WEIGHT_GRADIENT_OPTIONS,
    )
    return d_kernel, d_offset, d_inputs


run_lstm.defvjp(_run_forward, _run_backward)
