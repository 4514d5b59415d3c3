"""Variational mode decomposition (Dragomiretskiy and Zosso 2014). Read `reference.py` first."""

from commodax.models.vmd.options import Options
from commodax.models.vmd.signals import (
    VMD,
    Decomposition,
    ModeCountChoice,
    choose_modes,
    decompose,
    decompose_windows,
    rolling,
)

__all__ = [
    "VMD",
    "Decomposition",
    "ModeCountChoice",
    "Options",
    "choose_modes",
    "decompose",
    "decompose_windows",
    "rolling",
]
