"""A chart as plain data, which the page draws with plotly and the PDFs with matplotlib."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

BLACK, GRAY, LIGHT_GRAY = "#1c2430", "#8b95a3", "#c3c9d2"
PALETTE = ("#1f5fa8", "#d9772b", "#2a9470", "#a8479a", "#b39a1c", "#4fa7d1", "#b3362c", "#6b5bb5")
MIN_LOG_RANGE = 10  # the ratio of maximum to minimum above which an axis may be logarithmic

TraceKind = Literal["line", "dashed_line", "marked_line", "error_bars", "markers", "area", "bars"]


@dataclass(frozen=True, eq=False)
class Trace:
    """Points drawn in one style. NaN breaks a line. Only a named trace is in the legend."""

    kind: TraceKind
    x: np.ndarray  # numbers or dates
    y: np.ndarray
    color: str  # traces of one color share a legend entry
    name: str = ""
    labels: tuple[str, ...] = ()  # for each point, shown on hover
    is_hidden: bool = False  # until it is selected in the legend


@dataclass(frozen=True, eq=False)
class Chart:
    """With `categories`, the y axis lists them downwards, and a trace's y is an index into them."""

    title: str
    caption: str
    x_title: str
    y_title: str
    traces: list[Trace]
    categories: tuple[str, ...] = ()
    vertical_line: float | str | None = None  # an x value
    horizontal_line: float | None = None  # a y value
    series: str = ""  # set if a board has one such chart for each series
    log_axes: Literal["", "x", "y", "xy"] = ""  # logarithmic if they exceed MIN_LOG_RANGE

    @property
    def is_log_x(self) -> bool:
        return "x" in self.log_axes and _needs_log_scale([trace.x for trace in self.traces])

    @property
    def is_log_y(self) -> bool:
        return "y" in self.log_axes and _needs_log_scale([trace.y for trace in self.traces])


def build_error_bars(low: np.ndarray, high: np.ndarray, y: np.ndarray, color: str) -> Trace:
    """A horizontal bar from `low` to `high` at each `y`."""
    gap = np.full(len(y), np.nan)
    x, y = np.column_stack([low, high, gap]), np.column_stack([y, y, gap])
    return Trace("error_bars", x.ravel(), y.ravel(), color)


def _needs_log_scale(arrays: list[np.ndarray]) -> bool:
    values = np.concatenate(arrays)
    values = values[np.isfinite(values)]
    return bool(len(values) and values.min() > 0 and values.max() > MIN_LOG_RANGE * values.min())
