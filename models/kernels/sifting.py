"""The sifting of Huang et al. (1998), with static shapes so that it compiles and batches.

Extrema and spline knots are kept in fixed-size buffers with a count. Maxima and minima alternate,
so the even and the odd entries of one buffer are the knots of the two envelopes.
A sift subtracts the mean of the envelopes. The tests compare the result with PyEMD's.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from commodax.models.kernels.splines import gather_items, get_item, set_item, sum_splines
from commodax.optimizers.runtime.batching import is_single_cpu, map_in_batches
from commodax.optimizers.runtime.compilation import (
    compile_program,
    map_rows,
    run_as_kernel,
    sum_vectors,
)

MAX_SIFTS = 1000
MAX_ENERGY_RATIO = 0.2  # of the envelopes' mean to the signal, at convergence
MIN_EXTREMA = 3  # A signal with fewer is a trend.
TIE_EPSILONS = 2  # Neighbours this close are equal, or rounding error would create extrema.
MIRRORED_KNOTS = 4  # at each end, two for each envelope
MIN_SIZE = 64
CPU_BLOCK_POINTS = 2**15
MAX_CPU_BLOCK_ROWS = 128
ROW_BUFFERS = 32  # an estimate of the arrays that one row needs


class Extrema(NamedTuple):
    indices: jax.Array  # (n,), ascending, and valid up to `count`
    count: Any  # type: ignore[assignment]


class SiftState(NamedTuple):
    local_mean: jax.Array  # (n,), the sum of the envelope means removed so far
    extrema: Extrema  # of the signal minus `local_mean`
    is_converged: Any
    sift_count: Any


def compute_local_means(signals: np.ndarray) -> np.ndarray:
    """Each row of `signals` (..., n) minus its first intrinsic mode function (IMF).

    A row that has no IMF is returned unchanged. Values must be of order 1 or less.
    """
    length = signals.shape[-1]
    rows = signals.reshape(-1, length)
    # One compiled program serves all lengths that round up to the same size.
    size = length + -length % max(MIN_SIZE, 2 ** (length.bit_length() - 2))
    padded = np.zeros((len(rows), size), jax.dtypes.canonicalize_dtype(float))
    padded[:, :length] = rows
    local_means, has_imf = map_in_batches(
        functools.partial(_sift_block, np.int32(length)),
        padded,
        cpu_width=max(1, min(CPU_BLOCK_POINTS // size, MAX_CPU_BLOCK_ROWS)),
        row_bytes=ROW_BUFFERS * padded[0].nbytes,
    )
    return np.where(has_imf[:, None], local_means[:, :length], rows).reshape(signals.shape)


@compile_program
def _sift_block(length: jax.Array, block: jax.Array) -> tuple[jax.Array, jax.Array]:
    return map_rows(lambda signal: run_as_kernel(_sift_row, signal, length), block)


def _sift_row(signal: jax.Array, length: jax.Array) -> tuple[jax.Array, jax.Array]:
    def is_running(state: SiftState) -> jax.Array:
        has_extrema = state.extrema.count >= MIN_EXTREMA
        return has_extrema & ~state.is_converged & (state.sift_count < MAX_SIFTS)

    def sift_once(state: SiftState) -> SiftState:
        old = signal - state.local_mean
        mean, has_imf_signs = _compute_envelope_mean(old, state.extrema, length)
        local_mean = state.local_mean + mean
        new = signal - local_mean
        extrema = _find_extrema(new, length)
        mean_energy, energy = sum_vectors(mean**2, old**2)
        zero_crossings = jnp.sum(new[:-1] * new[1:] < 0, dtype=jnp.int32)
        is_converged = (
            has_imf_signs
            & (mean_energy < MAX_ENERGY_RATIO * energy)
            & (jnp.abs(extrema.count - zero_crossings) <= 1)
        )
        return SiftState(local_mean, extrema, is_converged, state.sift_count + 1)

    initial_state = SiftState(jnp.zeros_like(signal), _find_extrema(signal, length), False, 0)
    state = lax.while_loop(is_running, sift_once, initial_state)
    return state.local_mean, state.extrema.count >= MIN_EXTREMA


def _find_extrema(x: jax.Array, length: jax.Array) -> Extrema:
    """The points where the slope changes sign. A plateau counts once, at its middle."""
    differences = jnp.diff(x)
    tolerance = TIE_EPSILONS * jnp.finfo(x.dtype).eps
    slopes = (differences > tolerance).astype(jnp.int32) - (differences < -tolerance)

    def visit_point(t: jax.Array, carry: tuple[Any, ...]) -> tuple[Any, ...]:
        indices, count, last_slope, plateau_start = carry
        slope, total = get_item(slopes, t), plateau_start + t
        middle = (total + (total >> 1 & 1)) >> 1  # rounded half to even
        return (
            set_item(indices, count, middle),
            count + (slope * last_slope < 0),
            lax.select(slope == 0, last_slope, slope),
            lax.select(slope == 0, plateau_start, t + 1),
        )

    zero = jnp.int32(0)
    initial_carry = jnp.zeros(len(x), jnp.int32), zero, zero, zero
    return Extrema(*lax.fori_loop(zero, length - 1, visit_point, initial_carry)[:2])


def _compute_envelope_mean(
    x: jax.Array, extrema: Extrema, length: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The mean of the two envelopes, and whether no maximum is below 0 and no minimum above."""
    indices, count = extrema
    end, nearest = length - 1, jnp.arange(MIRRORED_KNOTS + 1, dtype=jnp.int32)
    left = _mirror_extrema(indices[nearest], x[indices[nearest]], x[0], count)
    last_indices = indices[jnp.maximum(count - 1 - nearest, 0)]
    right = _mirror_extrema(end - last_indices, x[last_indices], x[end], count)

    def join_knots(before: jax.Array, inner: jax.Array, after: jax.Array) -> jax.Array:
        knots = jnp.concatenate([before[::-1], inner, after])
        return lax.dynamic_update_slice(knots, after, [MIRRORED_KNOTS + count])

    times = join_knots(left[0], indices, end - right[0])
    values = join_knots(left[1], gather_items(x, indices), right[1])
    is_valid = join_knots(left[2], jnp.arange(len(x)) < count, right[2])
    is_valid &= jnp.arange(len(times)) < count + 2 * MIRRORED_KNOTS
    is_maximum = (jnp.arange(len(times)) % 2 == 0) == (x[indices[0]] > x[indices[1]])
    has_imf_signs = ~jnp.any(is_valid & (jnp.where(is_maximum, values, -values) < 0))
    max_knots = (count + 1) // 2 + MIRRORED_KNOTS if is_single_cpu() else len(times) // 2
    times, values, is_valid = (array.reshape(-1, 2) for array in (times, values, is_valid))
    envelopes = sum_splines(times, values, is_valid, max_knots, len(x))
    return jnp.where(jnp.arange(len(x)) < length, envelopes / 2, 0), has_imf_signs


def _mirror_extrema(
    times: jax.Array, values: jax.Array, end_value: jax.Array, count: jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The boundary rule of Rilling et al. (2003): four knots' times, values and validity.

    `times` are the distances from one end to its five nearest extrema, of which `count` exist.
    The knots are ordered outwards, and continue the alternation of maxima and minima.
    """
    is_maximum = values[0] > values[1]
    is_end_a_knot = jnp.where(is_maximum, end_value <= values[1], end_value >= values[1])
    outermost = jnp.minimum(times[jnp.where(count > 3, 3, 1)], times[jnp.where(count > 4, 4, 2)])
    # The axis is the nearest extremum if that puts both envelopes past the end, and else the end.
    is_extremum_the_axis = ~is_end_a_knot & (2 * times[0] <= outermost)
    sources = jnp.where(
        is_end_a_knot,
        jnp.array([-1, 0, 1, 2], jnp.int32),  # -1 is the end itself
        jnp.where(is_extremum_the_axis, *np.array([[1, 2, 3, 4], [1, 0, 3, 2]], np.int32)),
    )
    axis = jnp.where(is_extremum_the_axis, times[0], 0)
    return (
        2 * axis - jnp.where(sources < 0, 0, times[sources]),
        jnp.where(sources < 0, end_value, values[sources]),
        sources < count,
    )
