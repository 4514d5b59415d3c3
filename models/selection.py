"""The swarm paper's two ways to choose predictors (Abu Doush et al. 2024, section 4.2).

A selector takes each candidate's score, and returns the chosen columns in their own order.
"""

__lazy_modules__ = ["scipy.cluster.hierarchy"]

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward

from commodax.optimizers.errors import ConfigError


class Selector(Protocol):
    def __call__(
        self, scores: np.ndarray, categories: Sequence[str], sample: Callable[[], np.ndarray]
    ) -> np.ndarray:
        """`sample()` gives rows (N, C) of the candidates, for a selector that needs them."""


def compute_abs_correlations(candidates: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The magnitude of Pearson's r between each column of (N, C) and (N,); 0 for a constant."""
    return np.abs(_normalize_columns(target[:, None])[:, 0] @ _normalize_columns(candidates))


@dataclass(frozen=True)
class TopK:
    """Group A: the `k` candidates with the highest linear score."""

    k: int = 9

    def __post_init__(self) -> None:
        if not isinstance(self.k, int) or self.k < 0:
            raise ConfigError(f"select.k must be a whole number, 0 or more, not {self.k!r}")

    def __call__(
        self, scores: np.ndarray, categories: Sequence[str], sample: Callable[[], np.ndarray]
    ) -> np.ndarray:
        return np.sort(_select_best(scores, np.arange(len(scores)), self.k))


@dataclass(frozen=True)
class ByCategory:
    """Group B: the best `each` from every one of the `groups` strongest categories.

    Where a dataset states no categories, each cluster of correlated candidates is one.
    """

    each: int = 2
    groups: int = 4

    def __post_init__(self) -> None:
        if not all(isinstance(n, int) and n > 0 for n in (self.each, self.groups)):
            raise ConfigError("select.each and select.groups must be whole numbers, 1 or more")

    def __call__(
        self, scores: np.ndarray, categories: Sequence[str], sample: Callable[[], np.ndarray]
    ) -> np.ndarray:
        labels = np.array(
            categories if any(categories) else _cluster_columns(sample(), self.groups)
        )
        best = [
            _select_best(scores, np.flatnonzero(labels == label), self.each)
            for label in np.unique(labels[labels != ""])
        ]
        best.sort(key=lambda columns: -scores[columns[0]])
        return np.sort(np.concatenate(best[: self.groups]))


def _select_best(scores: np.ndarray, columns: np.ndarray, count: int) -> np.ndarray:
    return columns[np.argsort(-scores[columns], kind="stable")[:count]]


def _normalize_columns(values: np.ndarray) -> np.ndarray:
    centred = np.where(np.ptp(values, axis=0) > 0, values - values.mean(axis=0), 0)
    length = np.linalg.norm(centred, axis=0)
    return centred / np.where(length > 0, length, 1)


def _cluster_columns(candidates: np.ndarray, count: int) -> list[str]:
    """Ward's clusters of the columns, whose distance falls as their correlation rises."""
    if candidates.shape[1] == 1:
        return ["1"]
    return [str(n) for n in fcluster(ward(_normalize_columns(candidates).T), count, "maxclust")]
