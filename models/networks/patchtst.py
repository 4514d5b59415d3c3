"""PatchTST (Nie et al. 2023): a Transformer encoder over patches of each channel's window.

Activations are (features, patches, series), where a series is one channel of one row. With the
long axis last, attention among a few patches vectorizes, and a dense layer is one matrix product.
"""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from commodax.models.networks.blocks import (
    check_counts,
    check_dropout,
    check_layer_count,
    make_output_layer,
)

VARIANCE_EPSILON = 1e-5


class PatchTST(nn.Module):
    """Encodes every channel with the same weights, after instance normalization.

    The paper forecasts each channel from itself. Here there is one target, so one linear head takes
    all channels' encodings, rescaled by their deviations, and their means. Reversing the
    normalization is the case of a weight of 1 on the target's mean, which suits levels only.
    """

    units: int = 16
    heads: int = 4
    feed_forward: int = 128
    layers: int = 3
    patch_length: int = 16
    stride: int = 8
    dropout: float = 0.2

    def __post_init__(self) -> None:
        check_counts(self, "units", "heads", "feed_forward", "patch_length", "stride")
        check_layer_count(self.layers)
        check_dropout(self.dropout)
        super().__post_init__()

    @nn.compact
    def __call__(self, sequence: Array, static: Array, *, horizon: int, train: bool) -> Array:
        batch, steps, _ = sequence.shape
        series = sequence.transpose(1, 2, 0).reshape(steps, -1)
        mean, deviation = series.mean(0), jnp.sqrt(series.var(0) + VARIANCE_EPSILON)
        indices = get_patch_indices(steps, self.patch_length, self.stride)
        tokens = Projection(self.units, name="embedding")(((series - mean) / deviation)[indices])
        shape = self.units, indices.shape[1], 1
        tokens += self.param("positions", nn.initializers.normal(0.01), shape)
        tokens = nn.Dropout(self.dropout, deterministic=not train, name="dropout")(tokens)
        for index in range(self.layers):
            layer = EncoderLayer(self.heads, self.feed_forward, self.dropout, name=f"layer{index}")
            tokens = layer(tokens, train)
        features = [(tokens * deviation).reshape(-1, batch).T, mean.reshape(-1, batch).T, static]
        return make_output_layer(horizon)(jnp.concatenate(features, 1))


class EncoderLayer(nn.Module):
    """Self-attention and a GELU feed-forward network, each with a residual sum and BatchNorm."""

    heads: int
    feed_forward: int
    dropout: float

    @nn.compact
    def __call__(self, tokens: Array, train: bool) -> Array:
        def normalize_batch(x: Array, name: str) -> Array:
            return nn.BatchNorm(not train, axis=0, momentum=0.9, name=name)(x)

        units, head_size = len(tokens), -(-len(tokens) // self.heads)
        dropout = nn.Dropout(self.dropout, deterministic=not train, name="dropout")
        projected = Projection(3 * self.heads * head_size, name="query_key_value")(tokens)
        query, key, value = projected.reshape(3, self.heads, head_size, *tokens.shape[1:])
        attended = attend(query, key, value).reshape(-1, *tokens.shape[1:])
        attended = Projection(units, name="attention_output")(attended)
        tokens = normalize_batch(tokens + dropout(attended), "attention_norm")
        hidden = nn.gelu(Projection(self.feed_forward, name="hidden")(tokens), approximate=False)
        output = Projection(units, name="hidden_output")(dropout(hidden))
        return normalize_batch(tokens + dropout(output), "hidden_norm")


class Projection(nn.Module):
    """A dense layer over the first axis."""

    units: int

    @nn.compact
    def __call__(self, x: Array) -> Array:
        initializer = nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform", 1, 0)
        kernel = self.param("kernel", initializer, (self.units, len(x)))
        bias = self.param("bias", nn.initializers.zeros, (self.units, 1))
        return (kernel @ x.reshape(len(x), -1) + bias).reshape(-1, *x.shape[1:])


def attend(query: Array, key: Array, value: Array) -> Array:
    """Scaled dot-product attention on arrays of (heads, head size, patches, series)."""
    scores = (query[:, :, :, None] * key[:, :, None]).sum(1) / query.shape[1] ** 0.5
    return (nn.softmax(scores, axis=2)[:, None] * value[:, :, None]).sum(3)


def get_patch_indices(steps: int, patch_length: int, stride: int) -> np.ndarray:
    """(patch_length, patches): the steps of each patch, after repeating the last `stride` times."""
    patch_length = min(patch_length, steps + stride)
    starts = np.arange(0, steps + stride - patch_length + 1, stride)
    return np.minimum(np.arange(patch_length)[:, None] + starts, steps - 1)
