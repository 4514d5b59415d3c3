"""Chronos-2 checkpoints for tests: a tiny random one, and the published one if it is present."""

import hashlib
import json
import os

import numpy as np
import pytest
from safetensors.numpy import save_file

from commodax.models.pretrained import chronos2
from commodax.models.pretrained.checkpoints import find_cached_directory

PRETRAINED_MODELS = ("chronos2", "ensemble")
WIDTH, HIDDEN_WIDTH, PATCH_LENGTH, LAYER_COUNT = 8, 12, 4, 2
QUANTILE_LEVELS = [0.1, 0.5, 0.9]
CONFIG = {
    "architectures": ["Chronos2Model"],
    "chronos_pipeline_class": "Chronos2Pipeline",
    "model_type": "t5",
    "chronos_config": {
        "context_length": 256,
        "input_patch_size": PATCH_LENGTH,
        "input_patch_stride": PATCH_LENGTH,
        "output_patch_size": PATCH_LENGTH,
        "max_output_patches": 4,
        "quantiles": QUANTILE_LEVELS,
        "time_encoding_scale": 256,
        "use_arcsinh": True,
        "use_reg_token": True,
    },
    "d_model": WIDTH,
    "d_kv": WIDTH // 2,
    "d_ff": HIDDEN_WIDTH,
    "num_heads": 2,
    "num_layers": LAYER_COUNT,
    "dense_act_fn": "relu",
    "feed_forward_proj": "relu",
    "layer_norm_epsilon": 1e-6,
    "rope_theta": 10000.0,
    "reg_token_id": 1,
    "vocab_size": 2,
}


def require_published_weights():
    """Skip the calling test unless the weights are on this machine. Tests never download."""
    has_directory = os.environ.get(chronos2.DIRECTORY_VARIABLE)
    if not (has_directory or find_cached_directory(chronos2.REPOSITORY)):
        pytest.skip(f"the Chronos-2 weights are absent: run `hf download {chronos2.REPOSITORY}`")


def write_random_checkpoint(directory, seed=0):
    """Returns the SHA-256 of the weights."""
    generator = np.random.default_rng(seed)
    tensors = {
        name: generator.normal(float("norm" in name), shape[-1] ** -0.5, shape).astype(np.float32)
        for name, shape in sorted(_list_tensor_shapes().items())
    }
    save_file(tensors, directory / "model.safetensors", {"format": "pt"})
    (directory / "config.json").write_text(json.dumps(CONFIG))
    return hashlib.sha256((directory / "model.safetensors").read_bytes()).hexdigest()


def _list_tensor_shapes():
    shapes = {"shared.weight": (2, WIDTH), "encoder.final_layer_norm.weight": (WIDTH,)}
    for block, inputs, outputs in [
        ("input", 3 * PATCH_LENGTH, WIDTH),
        ("output", WIDTH, len(QUANTILE_LEVELS) * PATCH_LENGTH),
    ]:
        for part, shape in [
            ("hidden", (HIDDEN_WIDTH, inputs)),
            ("output", (outputs, HIDDEN_WIDTH)),
            ("residual", (outputs, inputs)),
        ]:
            prefix = f"{block}_patch_embedding.{part}_layer"
            shapes |= {f"{prefix}.weight": shape, f"{prefix}.bias": shape[:1]}
    for layer in range(LAYER_COUNT):
        prefix = f"encoder.block.{layer}.layer"
        shapes |= {f"{prefix}.{n}.layer_norm.weight": (WIDTH,) for n in range(3)}
        shapes |= {
            f"{prefix}.{n}.self_attention.{part}.weight": (WIDTH, WIDTH)
            for n in range(2)
            for part in "qkvo"
        }
        shapes[f"{prefix}.2.mlp.wi.weight"] = (HIDDEN_WIDTH, WIDTH)
        shapes[f"{prefix}.2.mlp.wo.weight"] = (WIDTH, HIDDEN_WIDTH)
    return shapes
