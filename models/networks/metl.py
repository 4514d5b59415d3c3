"""METL and its nine comparison networks (Pan et al. 2024), as options of one encoder-decoder."""

from itertools import count
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from commodax.models.networks.blocks import (
    Attention,
    check_counts,
    check_dropout,
    check_flags,
    check_layer_count,
    make_output_layer,
)
from commodax.models.networks.convolution import Convolution
from commodax.models.networks.lstm import LSTM
from commodax.optimizers.errors import ConfigError

ENCODERS: dict[str, dict[str, Any]] = {
    "cnn": {"width": 1, "layers": 1, "multi_head": False},
    "mcnn": {"width": 2, "layers": 2, "multi_head": True},
}
# An untrained layer attenuates its input. At a gain of 1, a stack of four outputs almost 0, and
# early stopping ends the low learning rates of Table 8 before the loss has moved.
STACKED_GAIN = 2.0


class EncoderDecoder(nn.Module):
    """A convolutional encoder, a stack of LSTM layers whose gates take its output, or both.

    The decoder of Figure 6 applies a linear neuron to each state, and then attention. Attention's
    weights sum to 1, so the two commute, and the output layer is applied once, last. It also takes
    the static values, and with `linear_path` the whole input window.
    """

    encoder: str | None = None
    layers: int = 0
    bidirectional: bool = False
    attention: bool = False
    units: int = 50
    dropout: float = 0.0
    linear_path: bool = False  # all other paths are bounded, so only this one can extrapolate

    def __post_init__(self) -> None:
        if self.encoder not in [None, *ENCODERS]:
            raise ConfigError(f"model.encoder must be cnn, mcnn or null, not {self.encoder!r}")
        check_dropout(self.dropout)
        check_counts(self, "units")
        check_flags(self, "bidirectional", "attention", "linear_path")
        if self.layers != 0 or self.attention or self.bidirectional or not self.encoder:
            check_layer_count(self.layers)
        super().__post_init__()

    @nn.compact
    def __call__(self, sequence: Array, static: Array, *, horizon: int, train: bool) -> Array:
        dropout = nn.Dropout(self.dropout, deterministic=not train, name="Dropout_0")
        steps, context = sequence.transpose(1, 2, 0), None  # (steps, channels, batch)
        if self.encoder:  # equations 6-7: `context` is the paper's thought vector v
            encoder = Convolution(self.units, **ENCODERS[self.encoder], name="Convolution_0")
            context = dropout(encoder(steps))
        features = self._decode_steps(steps, context, dropout) if self.layers else context
        assert features is not None
        window = [sequence.reshape(len(sequence), -1)] if self.linear_path else []
        return make_output_layer(horizon)(jnp.concatenate([features.T, static, *window], 1))

    @nn.nowrap
    def _decode_steps(self, steps: Array, context: Array | None, dropout: nn.Dropout) -> Array:
        """(features, batch): each direction's last state, or its attention-weighted states."""
        directions = [steps, steps[::-1]] if self.bidirectional else [steps]
        names = (f"LSTM_{index}" for index in count())
        for layer in range(self.layers):  # equations 8-15
            gain = STACKED_GAIN if layer else 1.0
            directions = [
                dropout(LSTM(self.units, gain, name=next(names))(states, context))
                for states in directions
            ]
        if not self.attention:
            return jnp.concatenate([states[-1] for states in directions])
        return jnp.concatenate(  # equations 16-17
            [Attention(name=f"Attention_{i}")(states) for i, states in enumerate(directions)]
        )
