"""Empirical mode decomposition, and its two noise-assisted variants.

All three repeat one operation, M(x): the signal minus its first intrinsic mode function (IMF).
`kernels/sifting.py` computes it in JAX, for all windows and noise trials at once.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, takewhile

import numpy as np

from commodax.models.decomposition.decomposer import (
    Decomposer,
    require_mode_count,
    require_non_negative,
)
from commodax.models.kernels.sifting import compute_local_means
from commodax.optimizers.checks import require_count
from commodax.optimizers.errors import ConfigError
from commodax.optimizers.runtime.batching import check_memory, choose_device
from commodax.optimizers.runtime.progress import track_stage

CHUNK_POINTS = 2**20  # the points sifted at a time, over windows and trials
BYTES_PER_POINT = 64
SAMPLED_WINDOWS = 9  # for modes="auto"
MAX_NOISE = 10


@dataclass(frozen=True)
class EMD(Decomposer):
    """Huang et al. (1998). The first `modes` IMFs; those that a window lacks are zero."""

    modes: int | str = "auto"  # auto: the median number of IMFs in the training windows
    batched = True
    has_trend_residual = True

    def __post_init__(self) -> None:
        require_mode_count(self.modes)

    def check(self, length: int) -> None:
        # Each IMF has about half the extrema of the one before.
        if self.modes != "auto" and int(self.modes) > length.bit_length():
            raise ConfigError(
                f"{type(self).__name__} finds at most {length.bit_length()} modes in {length} "
                f"points, and modes is {self.modes}"
            )

    def fit(self, signal: np.ndarray, window: int) -> int:
        if self.modes != "auto":
            return int(self.modes)
        length = min(window, len(signal))
        starts = np.unique(np.linspace(0, len(signal) - length, SAMPLED_WINDOWS).astype(int))
        windows, _ = normalize_rows(signal[starts[:, None] + np.arange(length)])
        with choose_device():
            imfs = takewhile(np.any, islice(generate_imfs(windows), length.bit_length()))
            counts = sum(imf.any(axis=1) for imf in imfs)
        return max(1, int(np.median(counts)))

    def decompose(self, windows: np.ndarray, keep: int, mode_count: int) -> np.ndarray:
        modes = np.empty((len(windows), mode_count, keep))
        chunk_rows = max(1, CHUNK_POINTS // self.count_points(windows.shape[1]))
        with choose_device(), track_stage("decomposition", len(windows) * mode_count) as advance:
            for start in range(0, len(windows), chunk_rows):
                rows = slice(start, start + chunk_rows)
                signals, scale = normalize_rows(windows[rows])
                for k, mode in enumerate(islice(self.generate_modes(signals), mode_count)):
                    modes[rows, -1 - k] = scale * mode[:, -keep:]
                    advance(len(signals))
        return modes

    def generate_modes(self, signals: np.ndarray) -> Iterator[np.ndarray]:
        """The modes (N, n) of `signals` (N, n), from the highest frequency, without end."""
        return generate_imfs(signals)

    def count_points(self, length: int) -> int:
        """The points that are sifted for one window of `length`."""
        return length


@dataclass(frozen=True)
class NoiseAssistedEMD(EMD):
    """The settings of EEMD and CEEMDAN. Every window gets the same noise."""

    trials: int = 100
    noise: float = 0
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("trials", self.trials)
        require_count("seed", self.seed, 0)
        require_non_negative("noise", self.noise)
        if self.noise > MAX_NOISE:
            raise ConfigError(f"noise must be at most {MAX_NOISE}, not {self.noise}")

    def check(self, length: int) -> None:
        super().check(length)
        subject = f"{type(self).__name__} with {self.trials:,} trials of {length:,} points"
        check_memory(BYTES_PER_POINT * self.count_points(length), subject)

    def count_points(self, length: int) -> int:
        return self.trials * length

    def generate_noise(self, length: int) -> np.ndarray:
        """(trials, length), standard normal."""
        return np.random.default_rng(self.seed).standard_normal((self.trials, length))


@dataclass(frozen=True)
class EEMD(NoiseAssistedEMD):
    """Wu and Huang (2009): the mean IMFs of noisy copies of the signal."""

    noise: float = 0.05  # its standard deviation, as a share of the window's range

    def generate_modes(self, signals: np.ndarray) -> Iterator[np.ndarray]:
        noise = self.generate_noise(signals.shape[1])
        noise -= noise.mean(axis=0)  # Otherwise the trials' mean noise would stay in the residual.
        amplitudes = self.noise * np.ptp(signals, axis=1)
        for imfs in generate_imfs(signals[:, None] + amplitudes[:, None, None] * noise):
            yield imfs.mean(axis=1)


@dataclass(frozen=True)
class CEEMDAN(NoiseAssistedEMD):
    """Torres et al. (2011) for the first mode, and Colominas et al. (2014) after it, as PyEMD."""

    noise: float = 0.005  # epsilon: its standard deviation, as a share of the residue's

    def generate_modes(self, signals: np.ndarray) -> Iterator[np.ndarray]:
        residue = signals
        for k, noise_imfs in enumerate(generate_imfs(self.generate_noise(signals.shape[1]))):
            if k == 0:
                noise_deviations = noise_imfs.std(axis=1, keepdims=True)
                noise_deviations[noise_deviations == 0] = 1
            # Trial 0 has no noise, and tests whether the residue has an IMF left.
            noise = np.pad(noise_imfs / noise_deviations, ((1, 0), (0, 0)))
            beta = self.noise * residue.std(axis=1)
            noisy = residue[:, None] + beta[:, None, None] * noise  # r_k + beta_k E_k(w)
            local_means = compute_local_means(noisy)
            # d_1 = <x + beta E_1(w) - M(x + beta E_1(w))>, and d_k = r_k - <M(r_k + beta E_k(w))>
            minuend = noisy[:, 1:].mean(axis=1) if k == 0 else residue
            has_imf = (local_means[:, 0] != residue).any(axis=1, keepdims=True)
            mode = np.where(has_imf, minuend - local_means[:, 1:].mean(axis=1), 0)
            residue = residue - mode
            yield mode


def generate_imfs(signals: np.ndarray) -> Iterator[np.ndarray]:
    """The IMFs of `signals` (..., n), from the highest frequency, followed by zeros without end."""
    residue = signals
    while True:
        local_mean = compute_local_means(residue)
        yield residue - local_mean
        residue = local_mean


def normalize_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`rows` (N, n) with mean 0 and peak 1, and their scales (N, 1). A constant row becomes 0."""
    centred = rows - rows[:, :1]
    centred = centred - centred.mean(axis=1, keepdims=True)
    scale = np.abs(centred).max(axis=1, keepdims=True)
    return centred / np.where(scale > 0, scale, 1), scale
