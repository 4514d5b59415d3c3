"""The outputs of `commodax decompose`: its terminal summary and its plots."""

import io
import textwrap
import warnings

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names

from commodax.benchmark.data.calendar import UNITS
from commodax.benchmark.decomposition.tables import Decomposed
from commodax.benchmark.report.figures import CJK_FONTS, STYLE
from commodax.benchmark.report.text import to_printable

MAX_PLOTTED_SERIES = 10  # of a panel; each takes a second to draw
MAX_PRINTED_ROWS = 40
WIDTH = 8  # inches


def format_summary(result: Decomposed) -> str:
    """The dataset's notes, and a table of the modes' frequencies and variances."""
    dataset, summary = result.dataset, result.summary
    table = summary.assign(variance_share=100 * summary.variance_share)
    table = table.rename(columns={"variance_share": "variance %"})
    series_names = table.pop("series").map(to_printable)
    if len(dataset.series) > 1:
        table["series"] = series_names
    kind = f"{'synthetic ' if dataset.synthetic else ''}{dataset.frequency}"
    heading = (
        f"{to_printable(dataset.name)}: {len(result.modes):,} {kind} prices, K = {result.count}."
    )
    if result.suggested is not None:
        heading += f" The separation of their frequencies suggests K = {result.suggested}."
    if result.decomposer.has_trend_residual:
        heading += " The residual is the trend."
    return "\n".join(
        [
            *dataset.notes,
            f"{heading}\n",
            table.to_string(
                index=False, max_rows=MAX_PRINTED_ROWS, na_rep="-", float_format="{:.4g}".format
            ),
            "\nEach point of a mode depends on later prices too. To forecast from modes, use",
            f"`commodax run decomposition={result.decomposition}`, which decomposes only what each "
            "origin knew.",
        ]
    )


def render_plots(result: Decomposed) -> dict[str, bytes]:
    """PNG files by name. A panel's are numbered in the order of its series."""
    fonts = ["DejaVu Sans", *sorted(set(CJK_FONTS) & set(get_font_names()))]
    unit = f"cycles per {UNITS[result.dataset.frequency]}"
    panel = list(result.modes.groupby("series", sort=False))
    method, files = type(result.decomposer).__name__, {}
    with mpl.rc_context(STYLE | {"font.family": fonts}), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # It is drawn as a box.
        if result.choice is not None:
            longest = max(panel, key=lambda item: len(item[1]))[0]
            figure = _plot_choice(result, unit)
            files["choice.png"] = _render_png(figure, result, longest, "the number of modes")
        for number, (name, table) in enumerate(panel[:MAX_PLOTTED_SERIES], 1):
            suffix = f"-{number}" if len(panel) > 1 else ""
            components = table.drop(columns="series").set_index("date")
            centres = result.summary.frequency[result.summary.series == name].to_numpy()
            for stem, figure, subject in [
                ("modes", _plot_modes(components), f"{method} modes"),
                ("spectrum", _plot_spectra(components, centres, unit), f"{method} modes' spectra"),
            ]:
                files[f"{stem}{suffix}.png"] = _render_png(figure, result, name, subject)
    return files


def _plot_modes(components: pd.DataFrame) -> Figure:
    figure = Figure((WIDTH, 0.8 + 0.95 * components.shape[1]), layout="constrained")
    rows = figure.subplots(components.shape[1], sharex=True)
    for axes, (name, colour) in zip(rows, _assign_colours(components).items(), strict=True):
        axes.plot(components.index, components[name], color=colour, linewidth=0.7)
        axes.set_ylabel(_format_label(name))
    figure.align_ylabels()
    return figure


def _plot_spectra(components: pd.DataFrame, centres: np.ndarray, unit: str) -> Figure:
    """Amplitudes of the mirror-extended series."""
    figure = Figure((WIDTH, 4.4), layout="constrained")
    axes, colours, length = figure.subplots(), _assign_colours(components), len(components)
    frequencies = np.arange(1, length) / (2 * length)
    mirrored = np.concatenate([components, components[::-1]])
    amplitudes = np.abs(np.fft.rfft(mirrored, axis=0))[1:length] / length
    for name, amplitude in zip(list(colours)[:-1], amplitudes.T, strict=False):
        colour = "0.8" if name == "value" else colours[name]
        axes.plot(frequencies, amplitude, color=colour, linewidth=0.7, label=_format_label(name))
    for centre, colour in zip(centres, list(colours.values())[1:], strict=False):
        if centre >= 0.5 / length:
            axes.axvline(centre, color=colour, linewidth=0.8, linestyle=":")
    if (peak := amplitudes.max(initial=0)) > 0:
        axes.set(xscale="log", yscale="log", ylim=(peak * 1e-5, peak * 2))
    axes.set(xlabel=f"Frequency, {unit} (dotted: each mode's centre)", ylabel="Amplitude")
    figure.legend(loc="outside right center")
    return figure


def _plot_choice(result: Decomposed, unit: str) -> Figure:
    assert result.choice is not None
    assert result.suggested is not None
    figure = Figure((WIDTH, 4), layout="constrained")
    axes, candidates = figure.subplots(), result.choice.set_index("modes")
    min_frequency = 0.5 / result.modes.series.value_counts().max()
    for k, (_, centres) in enumerate(candidates.filter(like="frequency_").items()):
        axes.plot(centres.clip(lower=min_frequency), "o-", color=f"C{k}", label=f"Mode {k + 1}")
    axes.axvspan(result.suggested - 0.2, result.suggested + 0.2, color="0.92", zorder=0)
    ratios = ["" if np.isnan(ratio) else f"{ratio:.3g}" for ratio in candidates.separation]
    axes.set_xticks(
        candidates.index, [f"{k}\n{r}" for k, r in zip(candidates.index, ratios, strict=True)]
    )
    axes.set(
        yscale="log",
        ylabel=f"Mean instantaneous frequency, {unit}",
        xlabel="Number of modes, and the least ratio of neighbours (shaded: the last to reach 2)",
    )
    figure.legend(loc="outside right center")
    return figure


def _assign_colours(components: pd.DataFrame) -> dict[str, str]:
    modes = {name: f"C{k}" for k, name in enumerate(components.columns[1:-1])}
    return {"value": "black", **modes, "residual": "0.5"}


def _format_label(column: str) -> str:
    return "Price" if column == "value" else column.replace("_", " ").capitalize()


def _render_png(figure: Figure, result: Decomposed, series: object, subject: str) -> bytes:
    names = ", ".join(dict.fromkeys([result.dataset.name, str(series)]))
    title = f"{to_printable(names)}{' (synthetic)' if result.dataset.synthetic else ''}: {subject}"
    figure.suptitle(textwrap.fill(title, 60, max_lines=2), parse_math=False)
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=130)
    return content.getvalue()
