"""N-HiTS (Challu et al. 2023): residual MLP blocks that each work at their own time resolution."""

import math
from collections.abc import Sequence

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from commodax.models.networks.blocks import (
    MAX_LAYERS,
    check_counts,
    check_dropout,
    check_layer_count,
    near_zero,
)
from commodax.optimizers.checks import require_count
from commodax.optimizers.errors import ConfigError


class NHiTS(nn.Module):
    """One block for each pair of `pool_sizes` and `knot_spacings`, whose forecasts are summed.

    A block max-pools the window, passes it through an MLP, and outputs a backcast and the knots of
    a piecewise linear forecast. The next block takes the window minus the backcast.
    """

    units: int = 512
    layers: int = 2  # hidden layers in a block
    pool_sizes: Sequence[int] = (2, 2, 1)
    knot_spacings: Sequence[int] = (4, 2, 1)  # in steps: the inverse of the expressiveness ratio
    dropout: float = 0.0

    def __post_init__(self) -> None:
        check_counts(self, "units")
        check_layer_count(self.layers)
        check_dropout(self.dropout)
        lists = {"pool_sizes": self.pool_sizes, "knot_spacings": self.knot_spacings}
        lengths = {len(x) if isinstance(x, list | tuple) else 0 for x in lists.values()}
        if len(lengths) > 1 or not 1 <= min(lengths) <= MAX_LAYERS:
            raise ConfigError(
                "model.pool_sizes and model.knot_spacings must be lists of equal length, from 1 to "
                f"{MAX_LAYERS}, not {self.pool_sizes!r} and {self.knot_spacings!r}"
            )
        for name, values in lists.items():
            for value in values:
                require_count(f"each of model.{name}", value)
        super().__post_init__()

    @nn.compact
    def __call__(self, sequence: Array, static: Array, *, horizon: int, train: bool) -> Array:
        dropout = nn.Dropout(self.dropout, deterministic=not train, name="dropout")
        residual, forecast = sequence, jnp.zeros((len(sequence), horizon), sequence.dtype)
        window_size = sequence[0].size
        blocks = zip(self.pool_sizes, self.knot_spacings, strict=True)
        for block, (pool_size, knot_spacing) in enumerate(blocks):
            pooled = pool_steps(residual, pool_size)
            hidden = jnp.concatenate([pooled.reshape(len(pooled), -1), static], 1)
            for layer in range(self.layers):
                dense = nn.Dense(self.units, name=f"block{block}_hidden{layer}")
                hidden = dropout(nn.relu(dense(hidden)))
            knot_count = math.ceil(horizon / knot_spacing)
            output = nn.Dense(
                window_size + knot_count, kernel_init=near_zero, name=f"block{block}_output"
            )
            backcast, knots = jnp.split(output(hidden), [window_size], axis=1)
            residual -= backcast.reshape(residual.shape)
            forecast += knots @ get_interpolation_matrix(knot_count, horizon)
        return forecast


def pool_steps(sequence: Array, size: int) -> Array:
    """The maximum of each `size` steps of (batch, steps, channels), ending at the newest step."""
    batch, steps, channels = sequence.shape
    if (size := min(size, steps)) == 1:
        return sequence
    padded = jnp.pad(sequence, ((0, 0), (-steps % size, 0), (0, 0)), constant_values=-jnp.inf)
    return padded.reshape(batch, -1, size, channels).max(2)


def get_interpolation_matrix(knot_count: int, horizon: int) -> np.ndarray:
    """(knot_count, horizon): linear interpolation between the centres of equal parts."""
    positions = (np.arange(horizon) + 0.5) * knot_count / horizon - 0.5
    distances = np.clip(positions, 0, knot_count - 1) - np.arange(knot_count)[:, None]
    return np.maximum(1 - np.abs(distances), 0).astype(np.float32)
