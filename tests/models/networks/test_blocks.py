"""Each block against an independent calculation, in outputs and in gradients."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from commodax.models.networks.blocks import Attention, EncoderBlock
from commodax.models.networks.convolution import Convolution
from commodax.models.networks.dlinear import get_moving_average_matrix
from commodax.models.networks.lstm import LSTM


def draw_normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def assert_matches_reference(block, apply_reference, *inputs):
    """With every weight random, biases too, and gradients for the weights and the inputs."""
    shapes = jax.eval_shape(block.init, jax.random.key(0), *inputs)["params"]
    leaves, structure = jax.tree.flatten(shapes)
    weights = structure.unflatten(
        [draw_normal(*x.shape, seed=n) / 2 for n, x in enumerate(leaves, 1)]
    )

    def compute_gradients(function):
        output, pull_back = jax.vjp(function, weights, *inputs)
        return output, pull_back(draw_normal(*output.shape, seed=99))

    def apply_block(weights, *inputs):
        return block.apply({"params": weights}, *inputs)

    actual, expected = jax.jit(
        lambda: (compute_gradients(apply_block), compute_gradients(apply_reference))
    )()
    for a, b in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-3, atol=5e-5)


@pytest.mark.parametrize("steps", [1, 6])
def test_lstm_matches_flax_with_the_context_as_an_input(steps):
    def apply_flax(weights, sequence, context):
        kernels = jnp.split(jnp.concatenate([weights["input"], weights["context"]], 1), 4)
        recurrent, biases = jnp.split(weights["recurrent"], 4), jnp.split(weights["bias"], 4)
        cell = {}
        for n, gate in enumerate("ifgo"):
            cell[f"i{gate}"] = {"kernel": kernels[n].T}
            cell[f"h{gate}"] = {"kernel": recurrent[n].T, "bias": biases[n][:, 0]}
        inputs = jnp.concatenate([sequence, jnp.tile(context, (steps, 1, 1))], 1)
        states = nn.RNN(nn.LSTMCell(5)).apply({"params": {"cell": cell}}, inputs.transpose(2, 0, 1))
        return states.transpose(1, 2, 0)

    assert_matches_reference(
        LSTM(5), apply_flax, draw_normal(steps, 3, 4), draw_normal(2, 4, seed=7)
    )


def test_attention_matches_flax_with_one_query():
    def apply_flax(weights, states):
        keys = states.transpose(2, 0, 1)[:, :, None]
        return nn.dot_product_attention(keys[:, -1:] @ weights["query"].T, keys, keys)[:, 0, 0].T

    assert_matches_reference(Attention(), apply_flax, draw_normal(6, 5, 4))


@pytest.mark.parametrize(
    ("width", "layers", "multi_head", "steps"), [(1, 1, False, 6), (2, 2, True, 7), (2, 2, True, 2)]
)
def test_convolution_matches_equations_6_and_7(width, layers, multi_head, steps):
    def apply_sigmoid(x):
        return 4 * nn.sigmoid(x) - 2

    def apply_reference(weights, sequence):
        maps = sequence.transpose(2, 1, 0)
        maps = jnp.pad(maps, ((0, 0), (0, 0), (max(0, 4 - steps), 0)), "edge")
        for layer in range(layers):
            kernel, bias = weights[f"kernel{layer}"], weights[f"bias{layer}"]
            filters = kernel.reshape(len(kernel) * 5, -1, width)
            maps = jax.lax.conv_general_dilated(
                maps, filters, (1,), "VALID", feature_group_count=len(kernel)
            )
            maps = apply_sigmoid(maps + bias.reshape(-1, 1))
        maps = maps[..., maps.shape[-1] % 2 :]
        flat = maps.reshape(len(maps), -1, 2).max(-1)
        return apply_sigmoid(weights["kernel"] @ flat.T + weights["bias"])

    assert_matches_reference(
        Convolution(5, width, layers, multi_head), apply_reference, draw_normal(steps, 3, 4)
    )


def test_encoder_block_matches_vaswani_et_al():
    def apply_layer_norm(x, weights):
        standard = (x - x.mean(-1, keepdims=True)) / jnp.sqrt(x.var(-1, keepdims=True) + 1e-6)
        return standard * weights["scale"] + weights["bias"]

    def apply_reference(weights, tokens):
        angles = np.outer(np.arange(5), 10000 ** (-np.arange(0, 6, 2) / 6))
        x = tokens + np.stack([np.sin(angles), np.cos(angles)], -1).reshape(5, 6)
        heads = weights["MultiHeadDotProductAttention_0"]
        attended = heads["out"]["bias"]
        for head in range(2):
            q, k, v = (
                x @ heads[name]["kernel"][:, head] + heads[name]["bias"][head]
                for name in ("query", "key", "value")
            )
            attended += nn.softmax(q @ k.mT / 4**0.5) @ v @ heads["out"]["kernel"][head]
        x = apply_layer_norm(x + attended, weights["LayerNorm_0"])
        inner, outer = weights["Dense_0"], weights["Dense_1"]
        output = (
            jnp.maximum(x @ inner["kernel"] + inner["bias"], 0) @ outer["kernel"] + outer["bias"]
        )
        return apply_layer_norm(x + output, weights["LayerNorm_1"])

    assert_matches_reference(
        EncoderBlock(heads=2, head_size=4, feed_forward=7), apply_reference, draw_normal(3, 5, 6)
    )


@pytest.mark.parametrize(("steps", "window"), [(40, 25), (10, 25), (10, 3), (1, 5)])
def test_trend_is_a_centred_average_that_repeats_the_ends(steps, window):
    x = draw_normal(steps)
    expected = np.convolve(np.pad(x, window // 2, "edge"), np.ones(window) / window, "valid")
    np.testing.assert_allclose(get_moving_average_matrix(steps, window) @ x, expected, atol=1e-6)
