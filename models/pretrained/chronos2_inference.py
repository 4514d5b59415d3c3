"""Chronos-2 on groups of raw series: normalization, batching and caching around the network."""

import hashlib
import math
import threading
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import jax
import numpy as np
from cachetools import LRUCache, cached

from commodax.models.pretrained.checkpoints import Checkpoint, open_weights, read_config
from commodax.models.pretrained.chronos2_network import (
    Architecture,
    Weights,
    apply_network,
    convert_weights,
)
from commodax.optimizers.runtime.batching import get_target_devices, map_in_batches
from commodax.optimizers.runtime.compilation import use_matmul_precision

CPU_BATCH_TOKENS = 512  # enough to amortize reading the weights
ACTIVATION_BYTES_PER_TOKEN = 64 * 1024
# Shapes are rounded up to this many significant bits, so that few programs are compiled.
PATCH_COUNT_BITS, GROUP_SIZE_BITS = 3, 4
MIN_PATCH_COUNT = 4

# The network's outputs, by a hash of all that determines them. An ensemble's refits and an audit's
# trials repeat most inputs.
output_cache: LRUCache[str, np.ndarray] = LRUCache(2**26, getsizeof=lambda array: array.nbytes)
_output_cache_lock = threading.Lock()


def read_architecture(checkpoint: Checkpoint) -> Architecture:
    """Downloads the checkpoint if it is absent."""
    return Architecture.from_config(read_config(checkpoint.locate()))


def predict_quantiles(
    checkpoint: Checkpoint, groups: Sequence[np.ndarray], horizon: int
) -> list[np.ndarray]:
    """Sorted quantiles (G, levels, horizon) for each group (G, L), which is NaN where unobserved.

    The series of a group attend to each other. Groups are independent, and a group's padded shape
    depends on it alone, so on a CPU its result is bitwise independent of the other groups.
    """
    architecture = read_architecture(checkpoint)
    future_count = math.ceil(horizon / architecture.patch_length)
    contexts, means, scales = zip(*map(_normalize_group, groups), strict=True)
    padded = [_pad_group(context, architecture.patch_length) for context in contexts]
    with use_matmul_precision():
        outputs = _apply_with_cache(checkpoint, architecture, padded, future_count)
    return [
        np.sinh(np.sort(output[: len(mean), :, :horizon], axis=1), dtype=float) * scale + mean
        for output, mean, scale in zip(outputs, means, scales, strict=True)
    ]


def _normalize_group(group: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The arcsinh of each standardized series, and the means and scales (G, 1, 1)."""
    is_observed = ~np.isnan(group)
    count = np.maximum(is_observed.sum(axis=1, keepdims=True), 1)
    mean = np.sum(group, axis=1, keepdims=True, where=is_observed) / count
    scale = np.sqrt(np.sum((group - mean) ** 2, axis=1, keepdims=True, where=is_observed) / count)
    is_constant = scale <= 1e-12 * np.abs(mean)  # up to the rounding of the mean
    context = np.arcsinh((group - mean) / np.where(is_constant, np.inf, scale))
    return context, mean[..., None], np.where(is_constant, 0, scale)[..., None]


def _pad_group(context: np.ndarray, patch_length: int) -> np.ndarray:
    """Add unobserved series, and unobserved earlier steps. The network masks both."""
    size, length = context.shape
    patch_count = _round_up(
        max(math.ceil(length / patch_length), MIN_PATCH_COUNT), PATCH_COUNT_BITS
    )
    shape = _round_up(size, GROUP_SIZE_BITS), patch_count * patch_length
    padded = np.full(shape, np.nan, np.float32)
    padded[:size, -length:] = context
    return padded


def _round_up(count: int, significant_bits: int) -> int:
    unit = 2 ** max(count.bit_length() - significant_bits, 0)
    return math.ceil(count / unit) * unit


def _apply_with_cache(
    checkpoint: Checkpoint,
    architecture: Architecture,
    contexts: list[np.ndarray],
    future_count: int,
) -> list[np.ndarray]:
    device = get_target_devices()[0]
    prefix = repr((checkpoint.sha256, architecture, future_count, device.device_kind))
    keys = [
        hashlib.sha256(f"{prefix}{each.shape}".encode() + each.tobytes()).hexdigest()
        for each in contexts
    ]
    with _output_cache_lock:
        outputs = {key: output_cache[key] for key in keys if key in output_cache}
    missing_by_shape: dict[tuple[int, ...], dict[str, np.ndarray]] = defaultdict(dict)
    for key, context in zip(keys, contexts, strict=True):
        if key not in outputs:
            missing_by_shape[context.shape][key] = context
    for (size, length), missing in missing_by_shape.items():
        weights = _load_weights(checkpoint, device)
        token_count = size * (length // architecture.patch_length + 1 + future_count)
        results = map_in_batches(
            partial(apply_network, architecture, weights, future_count=future_count),
            np.stack(list(missing.values())),
            cpu_width=max(CPU_BATCH_TOKENS // token_count, 1),
            row_bytes=token_count * ACTIVATION_BYTES_PER_TOKEN,
        )
        computed = {key: result.copy() for key, result in zip(missing, results, strict=True)}
        outputs |= computed
        with _output_cache_lock:
            output_cache.update(computed)
    return [outputs[key] for key in keys]


@cached(LRUCache(1), condition=threading.Condition())
def _load_weights(checkpoint: Checkpoint, device: jax.Device) -> Weights:
    with open_weights(checkpoint.locate()) as file, jax.default_device(device):
        return convert_weights(file.get_tensor, read_architecture(checkpoint).layer_count)
