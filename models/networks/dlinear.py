"""DLinear (Zeng et al. 2023): one linear map of the window's trend, and one of the remainder."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from commodax.models.networks.blocks import check_counts, make_output_layer


class DLinear(nn.Module):
    """Each channel has its own weights, and the channels' outputs are summed."""

    window: int = 25  # of the moving average that gives the trend

    def __post_init__(self) -> None:
        check_counts(self, "window")
        super().__post_init__()

    @nn.compact
    def __call__(self, sequence: Array, static: Array, *, horizon: int, train: bool) -> Array:
        trend = jnp.einsum(
            "ts,bsc->btc", get_moving_average_matrix(sequence.shape[1], self.window), sequence
        )
        parts = [part.reshape(len(sequence), -1) for part in (trend, sequence - trend)]
        return make_output_layer(horizon)(jnp.concatenate([*parts, static], 1))


def get_moving_average_matrix(steps: int, window: int) -> np.ndarray:
    """The matrix of a centred average that repeats the first and last step beyond the ends."""
    sources = np.clip(np.arange(steps)[:, None] + np.arange(window) - window // 2, 0, steps - 1)
    return np.eye(steps, dtype=np.float32)[sources].mean(1)
