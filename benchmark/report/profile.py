"""A profile as a table and as a plot."""

__lazy_modules__ = ["matplotlib", "matplotlib.figure"]

from pathlib import Path

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from commodax.benchmark.profiling.timeline import STAGES
from commodax.benchmark.report.terminal import format_table

JOB_COLUMNS = ("dataset", "protocol", "split", "horizon", "seeds", "length", "population")
TIME_HEADINGS = dict(
    zip(
        ("seconds", *STAGES),
        ("total", "import", "data", "decompose", "compile", "train", "predict", "other"),
        strict=True,
    )
)


def label_jobs(profile: pd.DataFrame, ignored_column: str | None = None) -> pd.Series:
    """Each job's model, with the columns that distinguish it from the other jobs."""
    differing = [
        name for name in JOB_COLUMNS if profile[name].nunique() > 1 and name != ignored_column
    ]
    if profile.duplicated(["model", *JOB_COLUMNS]).any():
        return profile["overrides"].rename(None)

    def label_row(row: pd.Series) -> str:
        values = row[differing].dropna().items()
        return " ".join([row["model"], *(f"{name}={value}" for name, value in values)])

    return profile.convert_dtypes().apply(label_row, axis=1)


def format_profile(profile: pd.DataFrame) -> str:
    """A table with a row for each job, and a legend."""
    table = profile[list(TIME_HEADINGS)].map("{:.2f}".format).rename(columns=TIME_HEADINGS)
    rate = profile["steps_per_second"].fillna(profile["evaluations_per_second"])
    table["per s"] = format_optional(rate, "{:,.0f}")
    table["of peak"] = format_optional(profile["share_of_peak"], "{:.0%}")
    table["programs"] = profile["compilations"].map("{:.0f}".format)
    table["peak MB"] = profile["peak_memory_mb"].map("{:,.0f}".format)
    if profile["device_peak_memory_mb"].notna().any():
        table["device MB"] = format_optional(profile["device_peak_memory_mb"], "{:,.0f}")
    columns = {"": list(label_jobs(profile))} | table.to_dict("list")
    lines = "\n".join(format_table(columns, left_aligned=[""]))
    cache = "a warm" if profile["warm"].all() else "an empty"
    return (
        f"Seconds on {', '.join(profile['device'].unique())}, each job in a new process with "
        f"{cache} compile cache\n\n{lines}\n\n"
        "per s: training steps, or fitness evaluations, over all seeds. programs: compilations.\n"
        "of peak: training's matrix products, over the rate of a large one on the same device."
    )


def format_optional(values: pd.Series, pattern: str) -> list[str]:
    return [pattern.format(value) if pd.notna(value) else "-" for value in values]


def plot_profile(profile: pd.DataFrame, scale: str | None, path: Path) -> None:
    """Each job's stages as a bar or, for a scaling run, time and memory against size."""
    with matplotlib.rc_context({"text.parse_math": False, "axes.spines.top": False}):
        height = 4 if scale else 1.4 + 0.3 * len(profile)
        figure = Figure(figsize=(10, height), layout="constrained")
        if scale is None:
            axes = figure.subplots()
            bars = profile.set_index(label_jobs(profile))[list(STAGES)]
            bars.plot.barh(stacked=True, ax=axes, xlabel="seconds", width=0.7, legend=False)
            axes.invert_yaxis()
        else:
            work = profile[["decomposition", "training", "prediction"]].sum(axis=1)
            panels = {"seconds of work": work, "peak memory, MB": profile["peak_memory_mb"]}
            for axes, (name, values) in zip(figure.subplots(1, 2), panels.items(), strict=True):
                for label, rows in profile.groupby(label_jobs(profile, ignored_column=scale)):
                    axes.plot(rows[scale], values[rows.index], marker="o", label=label)
                axes.set(xlabel=scale, ylabel=name, xlim=(0, None), ylim=(0, 1.1 * values.max()))
        handles = axes.get_legend_handles_labels()
        figure.legend(*handles, loc="outside upper center", ncols=7, frameon=False)
        figure.savefig(path, dpi=130)
