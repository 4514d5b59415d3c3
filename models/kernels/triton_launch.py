"""Launching a Triton kernel from JAX, with `vmap` mapped to the last axis of its grid."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import jax_triton
import triton
import triton.language as tl
from jax import Array

from commodax.models.kernels import dispatch

TILE = tl.constexpr(dispatch.TILE_WIDTH)


@triton.jit
def tanh(x: tl.tensor) -> tl.tensor:
    return 2 * tl.sigmoid(2 * x) - 1


def launch_kernel(
    kernel: Any,
    arrays: Sequence[Array],
    outputs: Sequence[jax.ShapeDtypeStruct],
    grid: tuple[int, int],
    **options: Any,
) -> list[Array]:
    """Run `kernel(*arrays, *outputs, **options)` on `grid`, and return the outputs.

    Every array gets a leading axis of seeds, which the kernel indexes by `tl.program_id(2)`.
    """

    @jax.custom_batching.custom_vmap
    def launch_seeds(*stacked: Array) -> list[Array]:
        seed_count = len(stacked[0])
        shapes = [jax.ShapeDtypeStruct((seed_count, *out.shape), out.dtype) for out in outputs]
        return jax_triton.triton_call(
            *stacked,
            kernel=kernel,
            out_type=shapes,
            grid=(*grid, seed_count),
            backend_options={"enable_fp_fusion": True},
            **options,
        )

    @launch_seeds.def_vmap
    def merge_axes(size: int, is_mapped: list[bool], *stacked: Array) -> tuple[Any, list[bool]]:
        merged = [
            jax.lax.collapse(x if mapped else jnp.broadcast_to(x, (size, *x.shape)), 0, 2)
            for x, mapped in zip(stacked, is_mapped, strict=True)
        ]
        results = [x.reshape(size, -1, *x.shape[1:]) for x in launch_seeds(*merged)]
        return results, [True] * len(results)

    return [result[0] for result in launch_seeds(*(array[None] for array in arrays))]
