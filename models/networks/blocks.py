"""Layers, initializers and setting checks that several networks share."""

import flax.linen as nn
import numpy as np
from jax import Array

from commodax.optimizers.checks import require_count
from commodax.optimizers.errors import ConfigError

MAX_LAYERS = 64  # each layer is traced and compiled separately

# For output layers: an untrained network then forecasts almost no change.
near_zero = nn.initializers.variance_scaling(0.01, "fan_in", "uniform")
glorot = nn.initializers.glorot_uniform()


def make_dense(features: int, name: str) -> nn.Dense:
    """A dense layer with the default initializers of Keras."""
    return nn.Dense(features, kernel_init=glorot, name=name)


def make_output_layer(horizon: int) -> nn.Dense:
    return nn.Dense(horizon, kernel_init=near_zero, name="output")


def check_counts(module: nn.Module, *names: str) -> None:
    """Raise ConfigError unless the attributes `names` are positive integers."""
    for name in names:
        require_count(f"model.{name}", getattr(module, name))


def check_flags(module: nn.Module, *names: str) -> None:
    """Raise ConfigError unless the attributes `names` are booleans."""
    for name in names:
        if (value := getattr(module, name)) not in (True, False):
            raise ConfigError(f"model.{name} must be true or false, not {value!r}")


def check_dropout(rate: object) -> None:
    if not (isinstance(rate, int | float) and 0 <= rate < 1):
        raise ConfigError(f"model.dropout must be at least 0 and below 1, not {rate!r}")


def check_layer_count(layer_count: int) -> None:
    require_count("model.layers", layer_count)
    if layer_count > MAX_LAYERS:
        raise ConfigError(f"model.layers must be at most {MAX_LAYERS}, not {layer_count}")


class Attention(nn.Module):
    """A softmax-weighted sum of (steps, units, batch) over the steps (Pan et al., equations 16-17).

    The keys and values are the states. The paper defines neither the query nor the score: here
    they are a linear map of the last state, and the scaled dot product.
    """

    @nn.compact
    def __call__(self, states: Array) -> Array:
        units = states.shape[1]
        query = self.param("query", glorot, (units, units)) @ states[-1] / units**0.5
        weights = nn.softmax((states * query).sum(1, keepdims=True), axis=0)  # equation 17
        return (weights * states).sum(0)  # equation 16


class EncoderBlock(nn.Module):
    """A Transformer's encoder block on (batch, steps, width), after sinusoidal positions."""

    heads: int
    head_size: int
    feed_forward: int

    @nn.compact
    def __call__(self, tokens: Array) -> Array:
        tokens += get_position_encoding(*tokens.shape[1:])
        attention = nn.MultiHeadDotProductAttention(
            self.heads,
            qkv_features=self.heads * self.head_size,
            kernel_init=glorot,
            name="MultiHeadDotProductAttention_0",
        )
        tokens = nn.LayerNorm(name="LayerNorm_0")(tokens + attention(tokens))
        hidden = nn.relu(make_dense(self.feed_forward, "Dense_0")(tokens))
        return nn.LayerNorm(name="LayerNorm_1")(
            tokens + make_dense(tokens.shape[-1], "Dense_1")(hidden)
        )


def get_position_encoding(steps: int, width: int) -> np.ndarray:
    """The positions of Vaswani et al. 2017: sines in even columns and cosines in odd ones."""
    column = np.arange(width)
    angles = np.arange(steps)[:, None] / 10000 ** (column // 2 * 2 / width)
    return np.where(column % 2, np.cos(angles), np.sin(angles)).astype(np.float32)
