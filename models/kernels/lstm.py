"""The LSTM recurrence. Sequences are (steps, features, batch)."""

from typing import Literal

import jax.numpy as jnp
from jax import Array, lax, nn

from commodax.models.kernels import lstm_scan, lstm_unrolled
from commodax.models.kernels.dispatch import can_use_triton
from commodax.optimizers.runtime.batching import is_accelerator

MAX_UNROLLED_STEPS = 24  # compilation time grows with the number of steps

type Implementation = Literal["reference", "scan", "unrolled", "triton"]


def run_lstm(
    kernel: Array,
    offset: Array,
    inputs: Array,
    implementation: Implementation | None = None,
) -> Array:
    """The hidden states (steps, units, batch) of one layer, from a zero initial state.

    `kernel` (4 units, features + units) multiplies a step's input and the previous hidden state,
    and `offset` (4 units, batch) is added to the product. Gates are in the order input, forget,
    candidate, output. By default, the fastest `implementation` for the device is used.
    """
    if implementation is None:
        implementation = _choose_implementation(len(kernel) // 4, *inputs.shape[:2])
    if implementation == "triton":
        from commodax.models.kernels import lstm_triton

        return lstm_triton.run_lstm(kernel, offset, inputs)
    if implementation == "unrolled":
        return lstm_unrolled.run_lstm(kernel, offset, inputs)
    if implementation == "scan":
        return lstm_scan.run_lstm(kernel, offset, inputs)
    return _run_reference(kernel, offset, inputs)


def _choose_implementation(units: int, steps: int, input_count: int) -> Implementation:
    if can_use_triton(units, input_count):
        return "triton"
    return "unrolled" if is_accelerator() and steps <= MAX_UNROLLED_STEPS else "scan"


def _run_reference(kernel: Array, offset: Array, inputs: Array) -> Array:
    """Pan et al. 2024, equations 8-15."""

    def run_step(carry: tuple[Array, Array], x: Array) -> tuple[tuple[Array, Array], Array]:
        hidden, cell = carry
        i, f, g, o = jnp.split(kernel @ jnp.concatenate([x, hidden]) + offset, 4)
        cell = nn.sigmoid(f) * cell + nn.sigmoid(i) * jnp.tanh(g)
        hidden = nn.sigmoid(o) * jnp.tanh(cell)
        return (hidden, cell), hidden

    zeros = jnp.zeros_like(offset[: len(offset) // 4])
    return lax.scan(run_step, (zeros, zeros), inputs)[1]
