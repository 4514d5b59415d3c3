"""VMD of one signal or of many windows: the transform, the solver and the inverse transform."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy import fft

from commodax.models.decomposition.decomposer import Decomposer, require_mode_count
from commodax.models.kernels import admm
from commodax.models.vmd.options import Options
from commodax.optimizers.checks import require_count
from commodax.optimizers.errors import ConfigError, DataError
from commodax.optimizers.runtime import progress
from commodax.optimizers.runtime.batching import choose_device, is_single_cpu

DEFAULT_MODE_COUNT = 5
MIN_FREQUENCY_RATIO = 2
MAX_EMPTY_MODE_PEAK = 1e-6  # as a share of the signal's peak
CPU_CHUNK_POINTS = 2**18  # the points decomposed at a time, which bounds the memory
ACCELERATOR_CHUNK_POINTS = 2**20
CPU_BLOCK_ROWS = 16


class Decomposition(NamedTuple):
    """Modes from low to high frequency. For windows, every field has a leading axis N."""

    modes: np.ndarray  # (K, n)
    residual: np.ndarray  # (n,), the signal minus its modes
    frequencies: np.ndarray  # (K,), each mode's centre, in cycles per sample
    iterations: Any  # an int for one signal


class ModeCountChoice(NamedTuple):
    """The result of `choose_modes`."""

    modes: int
    frequencies: dict[int, np.ndarray]  # the modes' centres, by mode count
    separation: dict[int, float]  # the minimum ratio of adjacent centres, by mode count


@dataclass(frozen=True)
class VMD(Options, Decomposer):
    """Variational mode decomposition as a `Decomposer`."""

    modes: int | str = DEFAULT_MODE_COUNT
    batched = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_mode_count(self.modes)

    def check(self, length: int) -> None:
        if self.modes != "auto":
            _check_length(int(self.modes), length)

    def fit(self, signal: np.ndarray, window: int) -> int:
        return _resolve_mode_count(self.modes, signal, self.get_options())

    def decompose(self, windows: np.ndarray, keep: int, mode_count: int) -> np.ndarray:
        return decompose_windows(windows, keep, modes=mode_count, **self.get_options()).modes

    def get_options(self) -> dict[str, Any]:
        """The keyword arguments of `decompose` other than `modes`."""
        return {name: value for name, value in asdict(self).items() if name != "modes"}


def decompose(x: ArrayLike, modes: int | str = DEFAULT_MODE_COUNT, **options: Any) -> Decomposition:
    """Split the signal `x` into `modes` narrow-band modes, or "auto". See `Options`.

    Every point of a mode depends on the whole signal, so forecast from `rolling` instead.
    """
    signal = _to_signal(x)
    if (indices := np.flatnonzero(~np.isfinite(signal))).size:
        raise DataError(
            f"VMD needs finite values, and index {indices[0]} holds {signal[indices[0]]}:"
            " drop or fill such values first"
        )
    mode_count = _resolve_mode_count(modes, signal, options)
    with choose_device(), progress.track_stage("decomposition"):
        rows = _decompose_rows(signal[None], len(signal), mode_count, Options(**options), 1)
    return Decomposition(
        rows.modes[0], rows.residual[0], rows.frequencies[0], int(rows.iterations[0])
    )


def choose_modes(x: ArrayLike, most: int = 10, **options: Any) -> ModeCountChoice:
    """The last mode count, up to `most`, before the modes' centre frequencies stop separating.

    Modes are separate while each centre is at least an octave above the one before, and no mode
    is empty.
    """
    signal = _to_signal(x)
    require_count("VMD's most", most)
    min_frequency = 0.5 / len(signal)  # half a cycle over the signal
    frequencies, separation, chosen_count = {}, {}, 1
    for count in range(1, min(most, len(signal)) + 1):
        result = decompose(signal, count, **options)
        centres = np.maximum(result.frequencies, min_frequency)
        min_peak = np.abs(result.modes).max(axis=1).min()
        is_empty = min_peak <= MAX_EMPTY_MODE_PEAK * np.abs(signal).max()
        frequencies[count] = result.frequencies
        separation[count] = 1.0 if is_empty else np.min(centres[1:] / centres[:-1], initial=np.inf)
        if separation[count] < MIN_FREQUENCY_RATIO:
            break
        chosen_count = count
    return ModeCountChoice(chosen_count, frequencies, separation)


def rolling(
    x: ArrayLike, window: int, keep: int = 1, modes: int | str = DEFAULT_MODE_COUNT, **options: Any
) -> Decomposition:
    """Decompose each trailing `window` of `x` separately, and keep its last `keep` points.

    Row i ends at `x[window - 1 + i]` and depends on no later point, so `modes="auto"` is resolved
    on the first window.
    """
    signal = _to_signal(x)
    require_count("VMD's window", window)
    if window > len(signal):
        raise DataError(f"a VMD window of {window} is longer than the {len(signal)} points given")
    modes = _resolve_mode_count(modes, signal[:window], options)
    return decompose_windows(sliding_window_view(signal, window), keep, modes=modes, **options)


def decompose_windows(
    windows: ArrayLike, keep: int, *, modes: int = DEFAULT_MODE_COUNT, **options: Any
) -> Decomposition:
    """Decompose each row of `windows` (N, W): `.modes` (N, K, keep), `.residual` (N, keep).

    A row's result is bitwise independent of the other rows. A non-finite row gives NaN.
    """
    rows, solver_options = np.asarray(windows), Options(**options)
    require_count("VMD's modes", modes)
    require_count("VMD's keep", keep)
    if rows.ndim != 2 or keep > rows.shape[1]:
        raise ConfigError(f"VMD cannot keep {keep} points of each row of an array {rows.shape}")
    row_count = len(rows)
    result = Decomposition(
        np.empty((row_count, modes, keep)),
        np.empty((row_count, keep)),
        np.empty((row_count, modes)),
        np.empty(row_count, int),
    )
    with choose_device(), progress.track_stage("decomposition", row_count) as advance:
        chunk_points = CPU_CHUNK_POINTS if is_single_cpu() else ACCELERATOR_CHUNK_POINTS
        chunk_rows = max(CPU_BLOCK_ROWS, chunk_points // rows.shape[1])
        block_width = CPU_BLOCK_ROWS if is_single_cpu() else chunk_rows
        for start in range(0, row_count, chunk_rows):
            chunk = rows[start : start + chunk_rows].astype(float)
            chunk_result = _decompose_rows(chunk, keep, modes, solver_options, block_width)
            for output, values in zip(result, chunk_result, strict=True):
                output[start : start + chunk_rows] = values
            advance(len(chunk))
    return result


def _to_signal(x: ArrayLike) -> np.ndarray:
    signal = np.asarray(x, dtype=float)
    if signal.ndim != 1 or not signal.size:
        raise DataError(f"VMD takes one series of values, not an array of shape {signal.shape}")
    return signal


def _resolve_mode_count(modes: Any, signal: np.ndarray, options: dict[str, Any]) -> int:
    require_mode_count(modes)
    return choose_modes(signal, **options).modes if modes == "auto" else modes


def _check_length(mode_count: int, length: int) -> None:
    if mode_count > length:
        raise ConfigError(f"VMD cannot find {mode_count} modes in only {length} points")


def _decompose_rows(
    rows: np.ndarray, keep: int, mode_count: int, options: Options, block_width: int
) -> Decomposition:
    """The transforms run here in float64, so that a large mean does not round away small modes."""
    _check_length(mode_count, rows.shape[1])
    peak = np.abs(rows).max(axis=1, keepdims=True)
    is_finite = np.isfinite(peak)
    scaled = np.divide(rows, peak, out=np.zeros(rows.shape), where=is_finite & (peak > 0))
    spectra = fft.dct(scaled, norm="forward").astype(jax.dtypes.canonicalize_dtype(float))
    min_powers = np.full(mode_count, admm.MIN_POWER, spectra.dtype)
    min_powers[0] = np.inf if options.dc else admm.MIN_POWER
    settings = admm.Settings(
        options.get_initial_centres(mode_count, rows.shape[1]).astype(spectra.dtype),
        min_powers,
        float(options.alpha),
        float(options.tau) or None,
        float(options.tol),
        int(options.max_iterations),
    )
    modes, frequencies, iterations = admm.solve_admm(spectra, settings, block_width)
    tails = _invert_tails(modes, keep)
    order = np.argsort(frequencies, axis=1, kind="stable")
    tails = np.take_along_axis(tails, order[..., None], axis=1)
    tails *= np.where(is_finite, peak, np.nan)[..., None]
    frequencies = np.where(is_finite, np.sort(frequencies, axis=1).astype(float), np.nan)
    return Decomposition(tails, rows[:, -keep:] - tails.sum(axis=1), frequencies, iterations)


def _invert_tails(spectra: np.ndarray, keep: int) -> np.ndarray:
    """The last `keep` points of the signals with these cosine spectra."""
    length = spectra.shape[-1]
    tails = fft.idct(spectra.astype(float), norm="forward", overwrite_x=True)
    tails = tails[..., -keep:]
    # The authors' code fills the empty Nyquist bin from its neighbour, and so do its ports.
    signs = 1 - 2 * (np.arange(length - keep, length) % 2)
    return tails - spectra[..., -1:] * (np.cos(np.pi / (2 * length)) * signs)
