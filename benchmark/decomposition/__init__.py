"""A dataset's prices as modes: the computation of `commodax decompose`."""

from commodax.benchmark.decomposition.tables import Decomposed, decompose

__all__ = ["Decomposed", "decompose"]
