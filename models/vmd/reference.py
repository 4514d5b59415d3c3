"""Algorithm 2 of Dragomiretskiy and Zosso (2014), in the paper's notation.

This is the specification of `kernels/admm.py`, which runs the same iteration on a cosine spectrum.
"""

import numpy as np

from commodax.models.vmd.options import Options


def solve_vmd(
    signal: np.ndarray, mode_count: int, options: Options
) -> tuple[np.ndarray, np.ndarray, int]:
    """The modes (K, n) and centre frequencies (K,), from low to high, and the iteration count."""
    n = len(signal)
    # Section III-D: mirror the signal, and keep the non-negative frequencies.
    f = np.fft.rfft(np.concatenate([signal, signal[::-1]]))[:n]
    omega = np.arange(n) / (2 * n)
    u = np.zeros((mode_count, n), complex)
    centres = options.get_initial_centres(mode_count, n)
    multiplier = np.zeros(n, complex)  # lambda

    iteration_count, change = 0, np.inf
    while change >= options.tol and iteration_count < options.max_iterations:
        previous_u = u.copy()
        for k in range(mode_count):
            # Equation 27: a Wiener filter at the mode's centre. `alpha` is the paper's 2 alpha.
            others = u.sum(axis=0) - u[k]
            u[k] = (f - others + multiplier / 2) / (1 + options.alpha * (omega - centres[k]) ** 2)
            # Equation 28: the centre of gravity of the mode's power spectrum.
            if k > 0 or not options.dc:
                centres[k] = np.average(omega, weights=np.abs(u[k]) ** 2)
        # Equation 29: dual ascent.
        multiplier += options.tau * (f - u.sum(axis=0))
        if iteration_count > 0:
            change = np.sum(_compute_power(u - previous_u) / _compute_power(previous_u))
        iteration_count += 1

    # The authors' code fills the Nyquist bin with the real part of its neighbour. Their mirrored
    # signal is shifted by n / 2, so in this layout that is the negated imaginary part.
    modes = np.fft.irfft(np.hstack([u, -u[:, -1:].imag]))[:, :n]
    order = np.argsort(centres)
    return modes[order], centres[order], iteration_count


def _compute_power(spectra: np.ndarray) -> np.ndarray:
    return np.sum(np.abs(spectra) ** 2, axis=1)
