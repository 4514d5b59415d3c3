"""The multiresolution analysis of the discrete wavelet transform (Mallat 1989)."""

import warnings
from dataclasses import dataclass

import numpy as np
import pywt

from commodax.models.decomposition.decomposer import Decomposer, require_mode_count
from commodax.optimizers.errors import ConfigError


@dataclass(frozen=True)
class Wavelet(Decomposer):
    """The modes are the details of `modes` levels, and the residual is the approximation."""

    modes: int | str = "auto"  # auto: the deepest level at which the filter fits in a window
    wavelet: str = "db4"
    batched = True
    has_trend_residual = True

    def __post_init__(self) -> None:
        require_mode_count(self.modes)
        if self.wavelet not in pywt.wavelist(kind="discrete"):
            raise ConfigError(
                "wavelet must be a discrete wavelet of PyWavelets, such as haar, db4, sym8 or "
                f"coif3, not {self.wavelet!r}"
            )

    def check(self, length: int) -> None:
        if self.modes != "auto" and int(self.modes) >= length.bit_length():
            raise ConfigError(
                f"a wavelet transform of {length} points has at most {length.bit_length() - 1} "
                f"levels, and modes is {self.modes}"
            )

    def fit(self, signal: np.ndarray, window: int) -> int:
        if self.modes != "auto":
            return int(self.modes)
        return max(1, pywt.dwt_max_level(window, self.wavelet))

    def decompose(self, windows: np.ndarray, keep: int, mode_count: int) -> np.ndarray:
        # Symmetric extension, since a periodic one would join the newest price to the oldest.
        centred = windows - windows[:, :1]  # so that a constant has no details, exactly
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Level value of .* is too high")
            _, *details = pywt.mra(
                centred, self.wavelet, mode_count, transform="dwt", mode="symmetric"
            )
        return np.stack([detail[:, -keep:] for detail in details], axis=1)
