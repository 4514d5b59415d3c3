"""Basic singular spectrum analysis (Golyandina, Nekrutkin and Zhigljavsky 2001)."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from commodax.models.decomposition.decomposer import Decomposer
from commodax.optimizers.checks import require_count
from commodax.optimizers.errors import ConfigError

MAX_DEFAULT_EMBEDDING = 32
MAX_EMBEDDING = 2048


@dataclass(frozen=True)
class SSA(Decomposer):
    """The modes are the leading elementary series, by descending singular value."""

    modes: int = 5
    embedding: int | None = None  # L; None is half the window, at most 32

    def __post_init__(self) -> None:
        require_count("SSA's modes", self.modes)
        if self.embedding is not None:
            require_count("SSA's embedding", self.embedding, 2)

    def check(self, length: int) -> None:
        if self.embedding and self.embedding > (limit := min(length // 2, MAX_EMBEDDING)):
            raise ConfigError(
                f"SSA's embedding must be at most {limit} for {length} points, not {self.embedding}"
            )
        if self.modes >= (embedding := self._get_embedding(length)):
            raise ConfigError(
                f"SSA's modes must be below its embedding, which is {embedding} for {length} "
                f"points, and modes is {self.modes}"
            )

    def fit(self, signal: np.ndarray, window: int) -> int:
        return self.modes

    def decompose(self, windows: np.ndarray, keep: int, mode_count: int) -> np.ndarray:
        modes = np.zeros((len(windows), mode_count, keep))
        embedding = self._get_embedding(windows.shape[1])
        for row, window in enumerate(windows):
            trajectory = sliding_window_view(window, embedding)
            left, singular_values, right = np.linalg.svd(trajectory, full_matrices=False)
            # The antidiagonal sums of an outer product are the convolution of its factors.
            counts = np.convolve(np.ones(len(trajectory)), np.ones(embedding))
            for k, value in enumerate(singular_values[:mode_count]):
                modes[row, k] = (value * np.convolve(left[:, k], right[k]) / counts)[-keep:]
        return modes

    def _get_embedding(self, length: int) -> int:
        """L, reduced for a panel's short series."""
        return max(1, min(self.embedding or MAX_DEFAULT_EMBEDDING, length // 2))
