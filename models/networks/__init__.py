"""Neural networks in Flax, and the learners that train any of them.

Every submodule has an explicit `name`. The names are keys of saved parameter trees and seed the
initial weights and dropout masks, so they must not change when a class is renamed.
"""

# A swarm needs no optax, which is slow to import.
__lazy_modules__ = ["commodax.models.networks.network"]

from commodax.models.networks.dlinear import DLinear
from commodax.models.networks.dual import DualHybrid, DualLSTM, DualTransformer
from commodax.models.networks.metl import EncoderDecoder
from commodax.models.networks.network import Network
from commodax.models.networks.nhits import NHiTS
from commodax.models.networks.patchtst import PatchTST

__all__ = [
    "DLinear",
    "DualHybrid",
    "DualLSTM",
    "DualTransformer",
    "EncoderDecoder",
    "NHiTS",
    "Network",
    "PatchTST",
]
