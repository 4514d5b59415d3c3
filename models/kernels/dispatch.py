"""When the fused Triton kernels replace the XLA implementations."""

import os

import jax

from commodax.optimizers.runtime.batching import get_seed_count, get_target_devices

TILE_WIDTH = 64  # the kernels pad units, inputs and filters to this size
MIN_SEED_COUNT = 64  # an estimate: a seed occupies one multiprocessor, so fewer leave most idle
MEASURED_COMPUTE_CAPABILITY = "9.0"  # H100 and H200


def can_use_triton(*widths: int) -> bool:
    """Whether the computation being traced suits the kernels, for layers of these `widths`.

    The kernels are opt-in, by `COMMODAX_TRITON=1`. They multiply in TensorFloat-32, so they apply
    only where that precision is requested.
    """
    return (
        os.environ.get("COMMODAX_TRITON") == "1"
        and max(widths) <= TILE_WIDTH
        and jax.config.values["jax_default_matmul_precision"] == "tensorfloat32"
        and get_seed_count() >= MIN_SEED_COUNT
        and getattr(get_target_devices()[0], "compute_capability", None)
        == MEASURED_COMPUTE_CAPABILITY
    )
