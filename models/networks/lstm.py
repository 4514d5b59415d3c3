"""The LSTM layer of Pan et al. 2024, equations 8-15, whose gates also take a context vector."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from commodax.models.kernels.lstm import run_lstm
from commodax.models.networks.blocks import glorot


class LSTM(nn.Module):
    """Maps (steps, inputs, batch) to (steps, units, batch), from a zero initial state.

    Each gate is an activation of `W x[t] + U h[t - 1] + V context + b`, where `context` is
    (features, batch). Gates are in the order input (equation 10), forget (8), candidate (11) and
    output (14). The recurrence is written out in `kernels.lstm._run_reference`.
    """

    units: int
    gain: float = 1.0  # the initial scale of `W x`, relative to that of `x`

    @nn.compact
    def __call__(self, inputs: Array, context: Array | None = None) -> Array:
        _, input_count, batch = inputs.shape
        gates = 4 * self.units
        scaled = nn.initializers.variance_scaling(self.gain**2, "fan_in", "uniform", 1, 0)
        input_kernel = self.param("input", scaled, (gates, input_count))
        recurrent_kernel = self.param("recurrent", glorot, (gates, self.units))
        offset = self.param("bias", nn.initializers.zeros, (gates, 1))
        if context is not None:
            offset += self.param("context", glorot, (gates, len(context))) @ context
        kernel = jnp.concatenate([input_kernel, recurrent_kernel], axis=1)
        return run_lstm(kernel, jnp.broadcast_to(offset, (gates, batch)), inputs)
