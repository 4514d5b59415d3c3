"""The LSTM recurrence as two XLA loops, forward and backward.

With the batch last, each gate is one contiguous block and every vector instruction is full,
whatever the number of units.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

VECTOR_LANES = 16  # a matrix product is fastest when its columns fill whole vectors


class _Residuals(NamedTuple):
    """What the forward pass saves for the backward pass."""

    kernel: Array
    operands: Array  # (steps, inputs + units, batch): each input and the previous hidden state
    tanhs: Array  # (gates, steps, batch)
    cells: Array  # (steps, units, batch), before each step
    last_cell: Array


def run_lstm(kernel: Array, offset: Array, inputs: Array) -> Array:
    """See `kernels.lstm.run_lstm`."""
    # sigmoid(x) = (1 + tanh(x / 2)) / 2, so one tanh serves all four gates.
    scale = np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), len(kernel) // 4)[:, None]
    return _run_scaled(scale * kernel, scale * offset, inputs)


def _split_gates(tanhs: Array) -> tuple[Array, Array, Array, Array]:
    i, f, g, o = jnp.split(tanhs, 4)
    return 0.5 * i + 0.5, 0.5 * f + 0.5, g, 0.5 * o + 0.5


def _run_forward(kernel: Array, offset: Array, inputs: Array) -> tuple[Array, _Residuals]:
    def run_step(carry: Any, x: Array) -> Any:
        t, hidden, cell, history = carry
        operand = jnp.concatenate([x, hidden])
        tanhs = jnp.tanh(kernel @ operand + offset)
        i, f, g, o = _split_gates(tanhs)
        new_cell = f * cell + i * g
        hidden = o * jnp.tanh(new_cell)
        return (t + 1, hidden, new_cell, _set_slice(history, tanhs, t, 1)), (hidden, operand, cell)

    length, _, batch = inputs.shape
    zeros = jnp.zeros((len(kernel) // 4, batch), offset.dtype)
    history = jnp.zeros((len(kernel), length, batch), offset.dtype)
    (*_, last_cell, history), (states, operands, cells) = lax.scan(
        run_step, (0, zeros, zeros, history), inputs
    )
    return states, _Residuals(kernel, operands, history, cells, last_cell)


def _run_backward(saved: _Residuals, d_states: Array) -> tuple[Array, Array, Array]:
    """Each step overwrites its tanhs with their arguments' gradients, for one product at the end.

    A step prefetches the next one's slices, since XLA does not vectorize a kernel that also slices.
    """
    length, units, _ = d_states.shape
    transposed = saved.kernel.T

    def run_step(carry: Any, _: None) -> Any:
        t, d_hidden, d_cell, cell_tanh, tanhs, cell, history = carry
        i, f, g, o = _split_gates(tanhs)
        d_cell += d_hidden * o * (1 - cell_tanh * cell_tanh)
        d_sums = jnp.concatenate(
            [
                d_cell * g * 2 * i * (1 - i),
                d_cell * cell * 2 * f * (1 - f),
                d_cell * i * (1 - g * g),
                d_hidden * cell_tanh * 2 * o * (1 - o),
            ]
        )
        d_operand = transposed @ d_sums
        history, t = _set_slice(history, d_sums, t, 1), t - 1
        d_hidden = d_operand[-units:] + _get_slice(d_states, t, 0)
        prefetched = jnp.tanh(cell), _get_slice(history, t, 1), _get_slice(saved.cells, t, 0)
        return (t, d_hidden, d_cell * f, *prefetched, history), d_operand[:-units]

    prefetched = jnp.tanh(saved.last_cell), saved.tanhs[:, -1], saved.cells[-1]
    initial = length - 1, d_states[-1], jnp.zeros_like(saved.last_cell), *prefetched, saved.tanhs
    (*_, d_sums), d_inputs = lax.scan(run_step, initial, length=length, reverse=True)
    width = len(transposed)
    operands = saved.operands.swapaxes(1, 2).reshape(-1, width)
    operands = jnp.pad(operands, ((0, 0), (0, -width % VECTOR_LANES)))
    return (d_sums.reshape(len(d_sums), -1) @ operands)[:, :width], d_sums.sum(1), d_inputs


_get_slice = partial(lax.dynamic_index_in_dim, keepdims=False, allow_negative_indices=False)
_set_slice = partial(lax.dynamic_update_index_in_dim, allow_negative_indices=False)


@jax.custom_vjp
def _run_scaled(kernel: Array, offset: Array, inputs: Array) -> Array:
    return _run_forward(kernel, offset, inputs)[0]


_run_scaled.defvjp(_run_forward, _run_backward)
