"""VMD's ADMM iteration on a cosine spectrum. `models/vmd/reference.py` is the plain version.

The spectrum of a mirror-extended signal is its DCT-II up to a phase, and the Wiener filter is
real, so the whole iteration runs on n real coefficients.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from commodax.optimizers.runtime.batching import is_single_cpu, map_in_batches
from commodax.optimizers.runtime.compilation import (
    compile_program,
    map_rows,
    run_as_kernel,
    sum_vectors,
)

MIN_POWER = 1e-24  # a mode with less power than this, in a signal of peak 1, is rounding error
ITERATION_BLOCK = 8  # iterations between an accelerator's convergence tests on the host


class Settings(NamedTuple):
    """Traced arguments of the compiled solver, so that new values need no compilation."""

    initial_centres: np.ndarray  # (K,), in cycles per sample
    min_powers: np.ndarray  # (K,), the power above which a mode's centre is updated
    alpha: float
    tau: float | None  # None omits the dual ascent from the program
    tol: float
    max_iterations: int


class Mode(NamedTuple):
    spectrum: jax.Array  # (n,)
    centre: jax.Array
    power: jax.Array


class State(NamedTuple):
    modes: list[Mode]
    target: jax.Array  # (n,), the signal's spectrum plus half the Lagrange multiplier
    change: Any
    iterations: Any


def solve_admm(spectra: np.ndarray, settings: Settings, block_width: int) -> tuple[np.ndarray, ...]:
    """From spectra (N, n): the modes' spectra (N, K, n), centres (N, K) and iterations (N,)."""
    row_count = len(spectra)
    row_bytes = 4 * (len(settings.initial_centres) + 1) * spectra[0].nbytes
    if not is_single_cpu():  # The order of a row's sums depends on the block's shape.
        spectra = np.pad(spectra, ((0, -row_count % block_width), (0, 0)))
    solve = functools.partial(_solve_block, settings)
    results = map_in_batches(solve, spectra, cpu_width=block_width, row_bytes=row_bytes)
    return tuple(result[:row_count] for result in results)


@compile_program
def _solve_block(settings: Settings, block: jax.Array) -> tuple[jax.Array, ...]:
    return map_rows(functools.partial(_solve_row, settings), block)


def _solve_row(settings: Settings, signal: jax.Array) -> tuple[jax.Array, ...]:
    grid = jnp.arange(len(signal), dtype=signal.dtype) / (2 * len(signal))  # cycles per sample
    zeros = jnp.zeros_like(signal)
    modes = [Mode(zeros, centre, zeros[0]) for centre in settings.initial_centres]
    iterate = functools.partial(_run_iteration, settings, signal, grid)

    def is_running(state: State) -> jax.Array:
        return (state.change >= settings.tol) & (state.iterations < settings.max_iterations)

    def iterate_block(state: State) -> State:
        """An accelerator's `while_loop` returns to the host for each test of its condition."""
        for _ in range(ITERATION_BLOCK):
            select = functools.partial(jnp.where, is_running(state))
            state = jax.lax.optimization_barrier(jax.tree.map(select, iterate(state), state))
        return state

    body = iterate if is_single_cpu() else iterate_block
    loop = functools.partial(jax.lax.while_loop, is_running, body)
    initial_state = State(modes, signal, jnp.full((), jnp.inf, signal.dtype), 0)
    modes, _, _, iterations = run_as_kernel(loop, initial_state)
    spectra, centres, _ = zip(*modes, strict=True)
    return jnp.stack(spectra), jnp.stack(centres), iterations


def _run_iteration(settings: Settings, signal: jax.Array, grid: jax.Array, state: State) -> State:
    """One iteration of Algorithm 2. Each mode is updated against the newest other modes."""
    modes, change = list(state.modes), jnp.zeros_like(state.change)
    for k, old in enumerate(state.modes):
        others = sum(mode.spectrum for j, mode in enumerate(modes) if j != k)
        # Equation 27: the residual through a Wiener filter at the mode's centre frequency.
        new = (state.target - others) / (1 + settings.alpha * (grid - old.centre) ** 2)
        power, moment, squared_change = sum_vectors(
            new**2, grid * new**2, (new - old.spectrum) ** 2
        )
        # Equation 28: the centre of gravity of the mode's power spectrum.
        centre = jax.lax.select(power > settings.min_powers[k], moment / power, old.centre)
        modes[k] = Mode(new, centre, power)
        change += squared_change / (old.power + MIN_POWER)
    target = state.target
    if settings.tau is not None:  # Equation 29: dual ascent.
        target += settings.tau / 2 * (signal - sum(mode.spectrum for mode in modes))
    return State(modes, target, change, state.iterations + 1)
