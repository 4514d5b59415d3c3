"""The Chronos-2 encoder (Ansari et al. 2025, arXiv:2510.15821), for inference.

Arrays are (B, G, T, D): B independent groups of G series, each with T tokens of width D. A series'
tokens are its past patches, a separator, and one token for each future patch.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from commodax.optimizers.errors import ConfigError

Weights = dict[str, Any]  # nested dicts of arrays; matrices are (outputs, inputs)
MASKED_LOGIT = -1e30  # finite, so that a query without any key stays finite
SEPARATOR_TOKEN = 1


@dataclass(frozen=True)
class Architecture:
    """The hyperparameters in a checkpoint's config.json."""

    layer_count: int
    head_count: int
    norm_epsilon: float
    rotary_base: float
    patch_length: int
    time_scale: int
    max_context_length: int
    max_horizon: int
    quantile_levels: tuple[float, ...]

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Architecture":
        match config:
            case {
                "dense_act_fn": "relu",
                "chronos_config": {"use_arcsinh": True, "use_reg_token": True} as options,
            } if options["input_patch_stride"] == options["output_patch_size"]:
                return cls(
                    config["num_layers"],
                    config["num_heads"],
                    config["layer_norm_epsilon"],
                    config["rope_theta"],
                    options["output_patch_size"],
                    options["time_encoding_scale"],
                    options["context_length"],
                    options["max_output_patches"] * options["output_patch_size"],
                    tuple(options["quantiles"]),
                )
        raise ConfigError("the checkpoint's config.json does not describe a Chronos-2 model")


def convert_weights(read_tensor: Callable[[str], np.ndarray], layer_count: int) -> Weights:
    """The checkpoint's tensors on the default device, in the layout that the network uses."""

    def read_weight(name: str) -> jax.Array:
        return jnp.asarray(read_tensor(f"{name}.weight"))

    def read_attention(prefix: str) -> Weights:
        matrices = {part: read_weight(f"{prefix}.self_attention.{part}") for part in "qkvo"}
        return matrices | {"norm": read_weight(f"{prefix}.layer_norm")}

    def read_layer(prefix: str) -> Weights:
        group = read_attention(f"{prefix}.1")
        return {
            "time": read_attention(f"{prefix}.0"),
            "group": group | {"vo": group["o"] @ group["v"]},
            "norm": read_weight(f"{prefix}.2.layer_norm"),
            "up": read_weight(f"{prefix}.2.mlp.wi"),
            "down": read_weight(f"{prefix}.2.mlp.wo"),
        }

    def read_residual_block(prefix: str) -> Weights:
        return {
            part: (read_weight(name), jnp.asarray(read_tensor(f"{name}.bias")))
            for part in ("hidden", "output", "residual")
            for name in [f"{prefix}.{part}_layer"]
        }

    return {
        "input": read_residual_block("input_patch_embedding"),
        "separator": jnp.asarray(read_tensor("shared.weight")[SEPARATOR_TOKEN]),
        "layers": [read_layer(f"encoder.block.{index}.layer") for index in range(layer_count)],
        "norm": read_weight("encoder.final_layer_norm"),
        "output": read_residual_block("output_patch_embedding"),
    }


def apply_network(
    architecture: Architecture, weights: Weights, contexts: np.ndarray, future_count: int
) -> jax.Array:
    """Quantiles (B, G, levels, steps) for `future_count` patches after `contexts` (B, G, L).

    Contexts are normalized, NaN where unobserved, and a whole number of patches long. A series
    that is all NaN is padding. One compiled layer serves every depth but the last, which computes
    only the future tokens.
    """
    tokens, is_visible = _embed_patches(
        architecture, weights["input"], weights["separator"], contexts, future_count
    )
    for layer in weights["layers"]:
        query_count = future_count if layer is weights["layers"][-1] else tokens.shape[2]
        tokens = _apply_layer(architecture, layer, tokens, is_visible, query_count)
    return _compute_quantiles(architecture, weights["norm"], weights["output"], tokens)


@partial(jax.jit, static_argnums=(0, 4))
def _embed_patches(
    architecture: Architecture,
    block: Weights,
    separator: jax.Array,
    contexts: jax.Array,
    future_count: int,
) -> tuple[jax.Array, jax.Array]:
    """The tokens, and which of them (B, G, T) may be attended to."""
    *batch_shape, length = contexts.shape
    future_length = future_count * architecture.patch_length
    values = jnp.pad(contexts, ((0, 0), (0, 0), (0, future_length)), constant_values=jnp.nan)
    times = jnp.arange(-length, future_length, dtype=values.dtype) / architecture.time_scale
    is_observed = ~jnp.isnan(values)
    features = jnp.broadcast_arrays(times, jnp.where(is_observed, values, 0), is_observed)
    channels = [each.reshape(*batch_shape, -1, architecture.patch_length) for each in features]
    tokens = _apply_residual_block(block, jnp.concatenate(channels, axis=-1))
    separators = jnp.broadcast_to(separator, (*batch_shape, 1, len(separator)))
    past, future = tokens[:, :, :-future_count], tokens[:, :, -future_count:]
    has_values = channels[2][:, :, :-future_count].any(axis=-1)
    is_series = jnp.repeat(has_values.any(axis=-1, keepdims=True), 1 + future_count, axis=-1)
    return (
        jnp.concatenate([past, separators, future], axis=2),
        jnp.concatenate([has_values, is_series], axis=2),
    )


@partial(jax.jit, static_argnums=(0, 4))
def _apply_layer(
    architecture: Architecture,
    layer: Weights,
    tokens: jax.Array,
    is_visible: jax.Array,
    query_count: int,
) -> jax.Array:
    """Time attention, group attention and a feed-forward block, for the last `query_count`."""
    normalize = partial(_normalize_rms, architecture.norm_epsilon)

    def split_heads(inputs: jax.Array, matrix: jax.Array) -> jax.Array:
        return (inputs @ matrix.T).reshape(*inputs.shape[:-1], architecture.head_count, -1)

    time, length = layer["time"], tokens.shape[2]
    inputs = normalize(tokens, time["norm"])
    queries = split_heads(inputs[:, :, -query_count:], time["q"])
    queries = _rotate_heads(queries, np.arange(length - query_count, length), architecture)
    keys = _rotate_heads(split_heads(inputs, time["k"]), np.arange(length), architecture)
    attended = _attend(queries, keys, split_heads(inputs, time["v"]), is_visible)
    tokens = tokens[:, :, -query_count:] + attended @ time["o"].T

    group = layer["group"]
    inputs = normalize(tokens, group["norm"])
    if tokens.shape[1] == 1:  # A single series attends only to itself, with weight 1.
        tokens += inputs @ group["vo"].T
    else:
        queries, keys, values = (split_heads(inputs, group[part]).swapaxes(1, 2) for part in "qkv")
        attended = _attend(queries, keys, values, is_visible[:, :, -query_count:].swapaxes(1, 2))
        tokens += attended.swapaxes(1, 2) @ group["o"].T

    hidden = jax.nn.relu(normalize(tokens, layer["norm"]) @ layer["up"].T)
    return tokens + hidden @ layer["down"].T


@partial(jax.jit, static_argnums=0)
def _compute_quantiles(
    architecture: Architecture, norm: jax.Array, block: Weights, tokens: jax.Array
) -> jax.Array:
    outputs = _apply_residual_block(block, _normalize_rms(architecture.norm_epsilon, tokens, norm))
    outputs = outputs.reshape(*tokens.shape[:3], -1, architecture.patch_length).swapaxes(2, 3)
    return outputs.reshape(*outputs.shape[:3], -1)


def _attend(
    queries: jax.Array, keys: jax.Array, values: jax.Array, is_visible: jax.Array
) -> jax.Array:
    """Attention over axis 2 of (B, *, length, heads, width). As in T5, logits are not scaled."""
    logits = jnp.einsum("bnqhd,bnkhd->bnhqk", queries, keys)
    weights = jax.nn.softmax(jnp.where(is_visible[:, :, None, None], logits, MASKED_LOGIT))
    return jnp.einsum("bnhqk,bnkhd->bnqhd", weights, values).reshape(*queries.shape[:3], -1)


def _rotate_heads(heads: jax.Array, positions: np.ndarray, architecture: Architecture) -> jax.Array:
    """Rotary position embedding (Su et al. 2021), which pairs the two halves of each head."""
    first, second = jnp.split(heads, 2, axis=-1)
    frequencies = architecture.rotary_base ** -np.linspace(0, 1, first.shape[-1], endpoint=False)
    angles = positions[:, None, None] * frequencies
    cos, sin = np.cos(angles).astype(heads.dtype), np.sin(angles).astype(heads.dtype)
    return jnp.concatenate([first * cos - second * sin, first * sin + second * cos], axis=-1)


def _normalize_rms(epsilon: float, tokens: jax.Array, scale: jax.Array) -> jax.Array:
    return tokens * jax.lax.rsqrt(jnp.mean(tokens**2, axis=-1, keepdims=True) + epsilon) * scale


def _apply_residual_block(block: Weights, inputs: jax.Array) -> jax.Array:
    def apply_dense(part: str, values: jax.Array) -> jax.Array:
        matrix, bias = block[part]
        return values @ matrix.T + bias

    hidden = jax.nn.relu(apply_dense("hidden", inputs))
    return apply_dense("output", hidden) + apply_dense("residual", inputs)
