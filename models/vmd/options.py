"""The settings of VMD's solver."""

from dataclasses import dataclass

import numpy as np

from commodax.models.decomposition.decomposer import require_non_negative
from commodax.optimizers.checks import require_count
from commodax.optimizers.errors import ConfigError

INITIALIZATIONS = ("zero", "uniform", "random")


@dataclass(frozen=True)
class Options:
    """The keyword arguments of `decompose`, `rolling` and `decompose_windows`."""

    alpha: float = 7000  # a mode's filter is 1 / (1 + alpha (w - w_k)^2), w in cycles per sample
    tau: float = 0  # the dual ascent's step size; 0 leaves noise in the residual
    dc: bool = False  # hold the first mode at frequency 0
    init: str = "uniform"  # the initial centre frequencies
    seed: int = 0  # for init="random"
    tol: float = 1e-5  # on the modes' summed relative change; 0 runs exactly `max_iterations`
    max_iterations: int = 500

    def __post_init__(self) -> None:
        require_count("VMD's max_iterations", self.max_iterations)
        require_count("VMD's seed", self.seed, 0)
        for name in ("alpha", "tau", "tol"):
            require_non_negative(f"VMD's {name}", getattr(self, name))
        if self.tau >= 4:
            raise ConfigError(f"VMD diverges when tau is 4 or more, and it is {self.tau}")
        if self.dc not in (True, False):
            raise ConfigError(f"VMD's dc must be true or false, not {self.dc!r}")
        if self.init not in INITIALIZATIONS:
            raise ConfigError(
                f"VMD's init must be one of {', '.join(INITIALIZATIONS)}, not {self.init!r}"
            )

    def get_initial_centres(self, mode_count: int, length: int) -> np.ndarray:
        """(mode_count,), in cycles per sample, for a signal of `length` points."""
        if self.init == "random":
            exponents = np.random.default_rng(self.seed).random(mode_count)
            centres = np.sort((length / 2) ** exponents / length)  # log-uniform, 1/length to 1/2
        else:
            centres = np.arange(mode_count) * (0.5 / mode_count) * (self.init == "uniform")
        if self.dc:
            centres[0] = 0
        return centres
