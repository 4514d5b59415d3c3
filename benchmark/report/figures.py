"""Charts as vector PDFs, sized for a journal's page."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.dates import date2num
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.ticker import MaxNLocator

from commodax.benchmark.report.chart import GRAY, Chart, Trace
from commodax.benchmark.report.text import to_printable
from commodax.optimizers.runtime.files import write_atomically

WIDTH = 6.3  # inches
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "mathtext.fontset": "stix",
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "date.converter": "concise",
    "grid.color": "#eceef2",
    "legend.frameon": False,
    "lines.linewidth": 1,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
}
CJK_FONTS = ("Noto Sans CJK SC", "Droid Sans Fallback", "Microsoft YaHei", "Arial Unicode MS")
LINE_STYLES = {
    "line": "-",
    "dashed_line": "--",
    "marked_line": "-o",
    "error_bars": "-|",
    "markers": "o",
}


@contextmanager
def use_figure_style() -> Iterator[None]:
    """The matplotlib settings under which figures are drawn and saved."""
    fonts = ["STIXGeneral", "DejaVu Sans", *sorted(set(CJK_FONTS) & set(get_font_names()))]
    with mpl.rc_context(STYLE | {"font.family": fonts}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as a box
        yield


def draw_figure(chart: Chart, title: str) -> Figure:
    """One chart. `title` keeps "synthetic" and "paper protocol" with a figure that is copied."""
    line_count = sum(len(_wrap_label(label, 36).splitlines()) for label in chart.categories)
    height = 1 + 0.1 * len(chart.categories) + 0.14 * line_count if chart.categories else 3
    figure = Figure((WIDTH, height), layout="constrained")
    _add_legend(figure, _draw_chart(figure.subplots(), chart, title))
    return figure


def draw_chart_grid(charts: Sequence[Sequence[Chart]], title: str, row_height: float) -> Figure:
    """Rows of charts with shared axes and one legend, each under its own title."""
    figure = Figure((WIDTH, 0.9 + row_height * len(charts)), layout="constrained")
    grid = figure.subplots(len(charts), len(charts[0]), sharex=True, sharey=True, squeeze=False)
    handles: dict[str, Artist] = {}
    for axes, chart in zip(grid.flat, chain.from_iterable(charts), strict=True):
        handles |= _draw_chart(axes, chart, chart.title)
        axes.label_outer()
    figure.suptitle(_wrap_label(title, 100))
    _add_legend(figure, handles)
    return figure


def save_pdf(figure: Figure, path: Path) -> None:
    """Write a PDF without a creation date, so that equal figures give equal files."""
    content = io.BytesIO()
    figure.savefig(content, format="pdf", metadata={"CreationDate": None})
    write_atomically(path, content.getbuffer())


def _draw_chart(axes: Axes, chart: Chart, title: str) -> dict[str, Artist]:
    """Returns the legend's handles by name."""
    artists = {trace: _draw_trace(axes, trace) for trace in chart.traces if not trace.is_hidden}
    axes.set_xlabel(_wrap_label(chart.x_title, 70))
    axes.set_ylabel(_wrap_label(chart.y_title, 40))
    axes.set_title(_wrap_label(title, 70), y=1)  # An explicit y skips a costly layout pass.
    if (x := chart.vertical_line) is not None:
        x = date2num(np.datetime64(x)) if isinstance(x, str) else x
        axes.axvline(x, color=GRAY, linewidth=0.6, zorder=1)
    if chart.horizontal_line is not None:
        axes.axhline(chart.horizontal_line, color=GRAY, linewidth=0.6, zorder=1)
    if chart.is_log_x:
        axes.set_xscale("log")
    if chart.is_log_y:
        axes.set_yscale("log")
    if chart.traces and chart.traces[0].kind == "marked_line":
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if labels := [_wrap_label(label, 36) for label in chart.categories]:
        axes.set_yticks(range(len(labels)), labels)
        axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.grid(axis="y")
    return {trace.name: artist for trace, artist in artists.items() if trace.name}


def _draw_trace(axes: Axes, trace: Trace) -> Artist:
    if trace.kind == "bars":
        return axes.barh(trace.y, trace.x, 0.24, color=trace.color)[0]
    if trace.kind == "area":
        return axes.fill(trace.x, trace.y, color=trace.color, alpha=0.15, linewidth=0)[0]
    return axes.plot(trace.x, trace.y, LINE_STYLES[trace.kind], color=trace.color)[0]


def _add_legend(figure: Figure, handles: dict[str, Artist]) -> None:
    if labels := [_wrap_label(name, 32) for name in handles]:
        figure.legend(list(handles.values()), labels, loc="outside lower center", ncols=3)


def _wrap_label(text: str, width: int) -> str:
    """Wrap at spaces, splitting only a word longer than `width`, and disable mathtext."""
    return textwrap.fill(to_printable(text), width, break_on_hyphens=False).replace("$", r"\$")
