"""Chronos-2 as a forecaster: which series and covariates it sees together at each origin."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import batched
from typing import Any, NamedTuple

import numpy as np

from commodax.models.auto.screening import compute_lead_statistics
from commodax.models.forecaster import Fit, Forecast, Forecaster, Task
from commodax.models.history import History, Windows
from commodax.models.pretrained.checkpoints import Checkpoint
from commodax.models.pretrained.chronos2_inference import predict_quantiles, read_architecture
from commodax.optimizers.checks import require_count
from commodax.optimizers.errors import ConfigError

REPOSITORY, DIRECTORY_VARIABLE = "amazon/chronos-2", "COMMODAX_CHRONOS2"
PUBLISHED_SHA256 = "ddcda3c7508bf2528087723e98a20707cc04b7f370ae275a9fd88078ddba4f42"
MAX_RANKING_ROWS = 20_000  # the latest rows, on which covariates are ranked
MAX_PENDING_SERIES = 4096  # contexts that are built before the network is called


class _Group(NamedTuple):
    """Series that attend to each other. All are seen from one origin."""

    contexts: np.ndarray  # (G, L): the prices, and then the covariates
    is_log: np.ndarray  # for each price series
    rows: np.ndarray  # for each price series, its index in the panel


@dataclass(frozen=True)
class Chronos2(Forecaster):
    """Zero-shot quantiles from log prices, or from prices if any in the context is not positive.

    The point forecast is the median. A panel's series are forecast jointly with their shared
    covariates. If covariates differ by series, each series is forecast with its own.
    """

    context_length: int = 256
    group_size: int = 100
    max_covariates: int = 8
    sha256: str = PUBLISHED_SHA256
    published: str = "2025-10-20"
    batched = True

    def __post_init__(self) -> None:
        require_count("model.context_length", self.context_length, 2)
        require_count("model.group_size", self.group_size)
        require_count("model.max_covariates", self.max_covariates, 0)
        try:
            object.__setattr__(self, "release_date", date.fromisoformat(self.published))
        except (TypeError, ValueError):
            raise ConfigError(
                f"model.published must be a date such as 2025-10-20, not {self.published!r}"
            ) from None

    @property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint(REPOSITORY, DIRECTORY_VARIABLE, self.sha256)

    def check(self, history: History, task: Task) -> None:
        architecture = read_architecture(self.checkpoint)
        for name, value, maximum in [
            ("model.context_length", self.context_length, architecture.max_context_length),
            ("horizon", task.horizon, architecture.max_horizon),
        ]:
            if value > maximum:
                raise ConfigError(f"{name} must be at most {maximum:,} for chronos2, not {value:,}")

    def fit(self, history: History, task: Task) -> Fit:
        self.check(history, task)
        columns = _select_covariates(history, self.max_covariates)
        return Fit({"covariates": columns, "joint": not columns or len(history.covariates) == 1})

    def predict(self, state: Any, windows: Windows, horizon: int) -> Forecast:
        levels, panel = read_architecture(self.checkpoint).quantile_levels, windows.to_panel()
        stride = panel.series.max(initial=0) + 1
        rows = np.searchsorted(
            panel.origin * stride + panel.series, windows.origin * stride + windows.series
        )
        quantiles = np.empty((len(panel), len(levels), horizon))
        series_per_group = min(self.group_size, stride) + len(state["covariates"])
        groups = self._iterate_groups(state, panel, np.isin(np.arange(len(panel)), rows))
        for pending in batched(groups, max(MAX_PENDING_SERIES // series_per_group, 1)):
            results = predict_quantiles(self.checkpoint, [g.contexts for g in pending], horizon)
            for group, result in zip(pending, results, strict=True):
                values = result[: len(group.rows)]
                quantiles[group.rows] = np.exp(
                    values, out=values, where=group.is_log[:, None, None]
                )
        by_level = dict(zip(levels, quantiles[rows].swapaxes(0, 1), strict=True))
        return Forecast(by_level[0.5], by_level)

    def _iterate_groups(
        self, state: dict[str, Any], panel: Windows, is_requested: np.ndarray
    ) -> Iterator[_Group]:
        """The groups that hold a requested row. Their members do not depend on the request."""
        max_size = self.group_size if state["joint"] else 1
        origin_starts = np.flatnonzero(np.diff(panel.origin)) + 1
        for origin_rows in np.split(np.arange(len(panel)), origin_starts) if len(panel) else ():
            for rows in np.array_split(origin_rows, math.ceil(len(origin_rows) / max_size)):
                if not is_requested[rows].any():
                    continue
                members = panel[rows]
                length = min(self.context_length, members.age.max())
                prices = np.where(members.observed(length), members.prices(length), np.nan)
                is_log = ~(prices <= 0).any(axis=1)
                np.log(prices, out=prices, where=is_log[:, None])
                covariates = members[:1].covariates(length, np.array(state["covariates"], int))
                yield _Group(np.vstack([prices, covariates[0].T]), is_log, rows)


def _select_covariates(history: History, max_count: int) -> list[int]:
    """All covariates, or the `max_count` that best lead the direction of the next move."""
    columns = list(range(history.covariates.shape[2]))
    windows = history.windows()[-MAX_RANKING_ROWS:]
    if len(columns) <= max_count or not max_count or not len(windows):
        return columns[:max_count]
    directions = np.nan_to_num(np.sign(history.future(windows, 1) - windows.prices(1)))[:, 0]
    statistics = compute_lead_statistics(windows, directions, columns)
    return sorted(np.argsort(-statistics, kind="stable")[:max_count].tolist())
