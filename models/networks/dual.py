"""The dual-input networks of "Deep Learning Models for Price Prediction in Travertine Stone Mines".

They differ in the sequence encoder, whose output is concatenated with a static branch.
"""

from dataclasses import fields
from itertools import count
from typing import ClassVar

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from commodax.models.networks.blocks import (
    EncoderBlock,
    check_counts,
    make_dense,
    make_output_layer,
)
from commodax.models.networks.lstm import LSTM


class DualInput(nn.Module):
    """The static branch of `units`, and a hidden layer of `head` over both branches."""

    units: int = 32
    head: int = 32
    sequence_dense_count: ClassVar[int] = 0  # the "Dense_n" names that `encode_sequence` uses

    def __post_init__(self) -> None:
        check_counts(self, *(field.name for field in fields(self) if field.type is int))
        super().__post_init__()

    def encode_sequence(self, sequence: Array) -> Array:
        """(batch, steps, channels) to (batch, features)."""
        raise NotImplementedError

    @nn.compact
    def __call__(self, sequence: Array, static: Array, *, horizon: int, train: bool) -> Array:
        branches = [self.encode_sequence(sequence)]
        names = (f"Dense_{index}" for index in count(self.sequence_dense_count))
        if static.shape[1]:
            branches.append(nn.relu(make_dense(self.units, next(names))(static)))
        hidden = nn.relu(make_dense(self.head, next(names))(jnp.concatenate(branches, 1)))
        return make_output_layer(horizon)(hidden)


class DualLSTM(DualInput):
    """An LSTM's last state, and that of a reversed LSTM if `bidirectional`."""

    bidirectional: bool = False

    def encode_sequence(self, sequence: Array) -> Array:
        steps = sequence.transpose(1, 2, 0)
        last_states = [LSTM(self.units, name="LSTM_0")(steps)[-1]]
        if self.bidirectional:
            last_states.append(LSTM(self.units, name="LSTM_1")(steps[::-1])[-1])
        return jnp.concatenate(last_states).T


class DualTransformer(DualInput):
    """An encoder block over the projected steps, averaged over time."""

    heads: int = 2
    head_size: int = 32
    feed_forward: int = 32
    sequence_dense_count = 1

    def encode_sequence(self, sequence: Array) -> Array:
        block = EncoderBlock(self.heads, self.head_size, self.feed_forward, name="EncoderBlock_0")
        return block(make_dense(self.units, "Dense_0")(sequence)).mean(1)


class DualHybrid(DualInput):
    """An encoder block over an LSTM's states, read at a learned CLS token."""

    heads: int = 2
    head_size: int = 16
    feed_forward: int = 64
    sequence_dense_count = 1

    def encode_sequence(self, sequence: Array) -> Array:
        states = LSTM(self.units, name="LSTM_0")(sequence.transpose(1, 2, 0))
        tokens = make_dense(self.units, "Dense_0")(states.transpose(2, 0, 1))
        cls = self.param("cls", nn.initializers.normal(0.02), (self.units,))
        tokens = jnp.concatenate([jnp.broadcast_to(cls, tokens[:, :1].shape), tokens], 1)
        block = EncoderBlock(self.heads, self.head_size, self.feed_forward, name="EncoderBlock_0")
        return block(tokens)[:, 0]
