"""Compiler options and hints for long loops over small arrays on a CPU.

They affect only speed: if XLA ignored them, results would be equal up to rounding.
"""

import functools
import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental.xla_metadata import set_xla_metadata

from commodax.optimizers.runtime.batching import is_accelerator, is_single_cpu

# Sums may be reordered, so that they vectorise. NaN, infinity, division and functions stay exact.
REORDERED_SUMS = {
    "xla_cpu_enable_fast_math": True,
    "xla_cpu_fast_math_honor_nans": True,
    "xla_cpu_fast_math_honor_infs": True,
    "xla_cpu_fast_math_honor_division": True,
    "xla_cpu_fast_math_honor_functions": True,
}
WIDE_VECTORS = {"xla_cpu_prefer_vector_width": 512}  # where the processor has them

compile_program = functools.partial(jax.jit, compiler_options=REORDERED_SUMS | WIDE_VECTORS)


def use_matmul_precision(precision: str = "float32") -> AbstractContextManager[Any]:
    """Multiply matrices at `precision` on an accelerator, and in float32 on a CPU.

    A CPU's default is float32 already. Stating it makes XLA emit small products as scalar loops,
    which are 20 times slower.
    """
    return jax.default_matmul_precision(precision if is_accelerator() else "default")


def map_rows(work: Callable[[jax.Array], Any], block: jax.Array) -> Any:
    """Map `work` over a block from `map_in_batches`.

    A CPU runs the rows sequentially, so each stays in the cache and its loop ends independently.
    """
    if not is_single_cpu():
        return jax.vmap(work)(block)
    if len(block) == 1:
        return jax.tree.map(lambda part: part[None], work(block[0]))
    return jax.lax.map(work, block)


def run_as_kernel(work: Callable[..., Any], *args: Any) -> Any:
    """`work(*args)` as one CPU kernel, loops included, that is fused with nothing around it.

    XLA does this by default only for the smallest loops. `work` may use elementwise operations and
    `sum_vectors`, but nothing that XLA delegates to a library, such as a matrix product.
    """
    if not is_single_cpu():
        return work(*args)
    return set_xla_metadata(jax.jit(work)(*args), xla_cpu_small_call="true", inlineable="false")


def sum_vectors(*terms: jax.Array) -> tuple[jax.Array, ...]:
    """The totals of several vectors, in one pass that never stores them."""
    zeros = tuple(jnp.zeros((), term.dtype) for term in terms)
    return jax.lax.reduce(terms, zeros, lambda a, b: tuple(map(jax.lax.add, a, b)), (0,))


def compute_cos_2pi(t: jax.Array) -> jax.Array:
    """cos(2 pi t) within 3e-7, by a Taylor series, since `jnp.cos` is not vectorized on a CPU."""
    angle = 2 * math.pi * (0.25 - jnp.abs(t - jnp.round(t)))
    square = angle * angle
    series = 1 / math.factorial(9) - square / math.factorial(11)
    for power in (7, 5, 3, 1):
        series = 1 / math.factorial(power) - square * series
    return angle * series
