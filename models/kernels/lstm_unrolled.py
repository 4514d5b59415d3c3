"""The LSTM recurrence unrolled, for accelerators without the fused kernels.

A loop would copy every activation into and out of its stacked buffers. Unrolled, each step is one
matrix product and one fusion, and the weights' gradient is one product over all steps.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, nn


def _activate_gates(sums: Array) -> tuple[Array, Array, Array, Array]:
    i, f, g, o = jnp.split(sums, 4)
    return nn.sigmoid(i), nn.sigmoid(f), jnp.tanh(g), nn.sigmoid(o)


def _run_forward(kernel: Array, offset: Array, inputs: Array) -> tuple[Array, Any]:
    hidden = cell = jnp.zeros_like(offset[: len(offset) // 4])
    states, operands, history = [], [], []
    for x in inputs:
        operands.append(jnp.concatenate([x, hidden]))
        sums = kernel @ operands[-1] + offset
        history.append((sums, cell))
        i, f, g, o = _activate_gates(sums)
        cell = f * cell + i * g
        hidden = o * jnp.tanh(cell)
        states.append(hidden)
    return jnp.stack(states), (kernel, jnp.concatenate(operands, axis=1), history)


def _run_backward(saved: Any, d_states: Array) -> tuple[Array, Array, Array]:
    kernel, operands, history = saved
    d_hidden = d_cell = jnp.zeros_like(d_states[0])
    d_sums, d_inputs = [], []
    for step, (sums, cell) in reversed(list(enumerate(history))):
        i, f, g, o = _activate_gates(sums)
        cell_tanh = jnp.tanh(f * cell + i * g)
        d_hidden += d_states[step]
        d_cell += d_hidden * o * (1 - cell_tanh**2)
        d_gates = [
            d_cell * g * i * (1 - i),
            d_cell * cell * f * (1 - f),
            d_cell * i * (1 - g**2),
            d_hidden * cell_tanh * o * (1 - o),
        ]
        d_sums.append(jnp.concatenate(d_gates))
        d_input, d_hidden = jnp.split(kernel.T @ d_sums[-1], [len(operands) - len(cell)])
        d_inputs.append(d_input)
        d_cell *= f
    d_kernel = jnp.concatenate(d_sums[::-1], axis=1) @ operands.T
    return d_kernel, sum(d_sums[1:], d_sums[0]), jnp.stack(d_inputs[::-1])


@jax.custom_vjp
def run_lstm(kernel: Array, offset: Array, inputs: Array) -> Array:
    """See `kernels.lstm.run_lstm`."""
    return _run_forward(kernel, offset, inputs)[0]


run_lstm.defvjp(_run_forward, _run_backward)
