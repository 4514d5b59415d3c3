"""Cubic splines through a variable number of knots in fixed-size buffers, for `sifting.py`."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax


def sum_splines(
    times: jax.Array, values: jax.Array, is_valid: jax.Array, max_knots: Any, size: int
) -> jax.Array:
    """(size,): the sum of two cubic splines at the times 0 to `size` - 1.

    Each column of the (M, 2) arguments holds one spline's knots at ascending integer `times`. They
    are contiguous from row 0 or 1, end before row `max_knots`, and at most two have a time <= 0.
    The ends are not-a-knot, or natural for three knots.
    """
    is_segment = is_valid & _shift_rows(is_valid, 1, False)  # whether a segment starts at the row
    width = jnp.where(is_segment, _shift_rows(times, 1, 0) - times, 1).astype(values.dtype)
    secant = jnp.where(is_segment, (_shift_rows(values, 1, 0) - values) / width, 0)
    lower, diagonal, upper, rhs = _build_slope_equations(width, secant, is_segment)
    slope = _solve_tridiagonal(lower, diagonal, upper, rhs, max_knots)
    excess = (slope + _shift_rows(slope, 1, 0) - 2 * secant) / width
    coefficients = excess / width, (secant - slope) / width - excess, slope, values

    grid, total = jnp.arange(size, dtype=jnp.int32), jnp.zeros(size, values.dtype)
    for segments in _find_segments(times, is_segment, grid):
        offset = (grid - gather_items(times.ravel(), segments)).astype(values.dtype)
        a, b, c, d = (gather_items(each.ravel(), segments) for each in coefficients)
        total += ((a * offset + b) * offset + c) * offset + d
    return total


def _build_slope_equations(
    width: jax.Array, secant: jax.Array, is_segment: jax.Array
) -> list[jax.Array]:
    """The three diagonals and the right-hand side. Unused entries get rows of the identity."""
    h, m = ({i: _shift_rows(array, i, 1) for i in (-2, -1, 0, 1)} for array in (width, secant))
    is_natural = jnp.sum(is_segment, axis=0, dtype=jnp.int32) == 2

    def build_end_row(near: int, far: int) -> list[jax.Array]:
        """The diagonal, off-diagonal and right-hand side, from the segments at these offsets."""
        span = h[near] + h[far]
        rhs = ((h[near] + 2 * span) * h[far] * m[near] + h[near] ** 2 * m[far]) / span
        return [
            jnp.where(is_natural, *pair) for pair in [(2, h[far]), (1, span), (3 * m[near], rhs)]
        ]

    first, last = build_end_row(0, 1), build_end_row(-1, -2)
    has_previous = _shift_rows(is_segment, -1, False)
    cases: list[tuple[Any, ...]] = [  # an inner knot, the first, the last, an unused entry
        (h[0], 0, last[1], 0),
        (2 * (h[-1] + h[0]), first[0], last[0], 1),
        (h[-1], first[1], 0, 0),
        (3 * (h[0] * m[-1] + h[-1] * m[0]), first[2], last[2], 0),
    ]
    return [
        jnp.where(is_segment, jnp.where(has_previous, a, b), jnp.where(has_previous, c, d))
        for a, b, c, d in cases
    ]


def _find_segments(times: jax.Array, is_segment: jax.Array, grid: jax.Array) -> tuple[Any, ...]:
    """For each spline, the flat index of the last segment that starts by each time of `grid`."""
    starts = jnp.where(is_segment, times, len(grid)).ravel()

    def advance_segments(segments: tuple[Any, ...], t: jax.Array) -> tuple[Any, Any]:
        segments = tuple(lax.select(get_item(starts, i + 2) <= t, i + 2, i) for i in segments)
        return segments, segments

    first_rows = (~is_segment[0]).astype(jnp.int32)
    return lax.scan(advance_segments, (2 * first_rows[0], 2 * first_rows[1] + 1), grid)[1]


def _shift_rows(array: jax.Array, offset: int, fill: Any) -> jax.Array:
    """Row i of the result is row i + `offset`, or `fill` where that does not exist."""
    return lax.pad(array, jnp.array(fill, array.dtype), [(-offset, offset, 0), (0, 0, 0)])


def _solve_tridiagonal(
    lower: jax.Array, diagonal: jax.Array, upper: jax.Array, rhs: jax.Array, row_count: Any
) -> jax.Array:
    """The Thomas algorithm on the first `row_count` rows of each column."""

    def eliminate(i: jax.Array, carry: tuple[Any, ...]) -> tuple[Any, ...]:
        factors, solution, factor, value = carry
        a, b, c, d = (get_item(array, i) for array in (lower, diagonal, upper, rhs))
        pivot = b - a * factor
        factor, value = c / pivot, (d - a * value) / pivot
        return set_item(factors, i, factor), set_item(solution, i, value), factor, value

    def substitute(i: jax.Array, carry: tuple[Any, ...]) -> tuple[Any, ...]:
        solution, value = carry
        row = row_count - 1 - i
        value = get_item(values, row) - get_item(factors, row) * value
        return set_item(solution, row, value), value

    zeros, start = jnp.zeros_like(rhs), jnp.int32(0)
    factors, values, *_ = lax.fori_loop(
        start, row_count, eliminate, (zeros, zeros, zeros[0], zeros[0])
    )
    return lax.fori_loop(start, row_count, substitute, (zeros, zeros[0]))[0]


# Indexing without the arithmetic for negative indices, which would dominate the inner loops.


def get_item(array: jax.Array, index: jax.Array) -> jax.Array:
    return lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)


def set_item(array: jax.Array, index: jax.Array, value: jax.Array) -> jax.Array:
    return lax.dynamic_update_index_in_dim(array, value, index, 0, allow_negative_indices=False)


def gather_items(array: jax.Array, indices: jax.Array) -> jax.Array:
    return array.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)
