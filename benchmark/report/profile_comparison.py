"""Two saved profiles, job by job."""

from pathlib import Path

import pandas as pd

from commodax.benchmark.report.profile import (
    JOB_COLUMNS,
    TIME_HEADINGS,
    format_optional,
    label_jobs,
)
from commodax.benchmark.report.terminal import format_table
from commodax.optimizers.errors import DataError

MEMORY_HEADINGS = {"peak_memory_mb": "peak MB", "device_peak_memory_mb": "device MB"}


def read_profile(path: Path) -> pd.DataFrame:
    """The successful jobs in a `profile.json`, or in the one in the directory `path`."""
    file = path / "profile.json" if path.is_dir() else path
    try:
        with file.open("rb") as stream:
            profile = pd.read_json(stream, orient="records", dtype=False)
        columns = ["model", "overrides", "device", *JOB_COLUMNS, *TIME_HEADINGS, *MEMORY_HEADINGS]
        return profile.loc[profile["error"].isna(), columns]
    except (KeyError, ValueError):
        raise DataError(f"{file} was not written by `commodax profile --out`") from None


def compare_profiles(before: pd.DataFrame, after: pd.DataFrame) -> str:
    """Each shared job's figures, before and after, with their ratio.

    Jobs are matched by their overrides and sizes. Two profiles of one job each always match.
    """
    before, after = (profile.assign(label=label_jobs(profile)) for profile in (before, after))
    keys = ["model", "overrides", *JOB_COLUMNS]
    if len(before) == len(after) == 1:
        pairs = before.merge(after, how="cross", suffixes=("_before", "_after"))
    else:
        pairs = before.merge(after, on=keys, suffixes=("_before", "_after"))
    if pairs.empty:
        raise DataError("the two profiles have no job in common: profile the same overrides")
    sections = [_format_pair(pair) for _, pair in pairs.iterrows()]
    if unmatched_count := len(before) + len(after) - 2 * len(pairs):
        sections.append(f"Jobs in only one profile, not shown: {unmatched_count}")
    return "\n\n".join(sections)


def _format_pair(pair: pd.Series) -> str:
    headings = TIME_HEADINGS | MEMORY_HEADINGS
    table = pd.DataFrame(
        {
            side: {heading: pair[f"{name}_{side}"] for name, heading in headings.items()}
            for side in ("before", "after")
        },
        dtype=float,
    ).dropna(how="all")
    table["after / before"] = table["after"] / table["before"].where(table["before"] > 0)
    names = dict.fromkeys(
        f"{pair[f'label_{side}']} on {pair[f'device_{side}']}" for side in ("before", "after")
    )
    columns = {heading: format_optional(row, "{:,.2f}") for heading, row in table.iterrows()}
    lines = format_table({"": list(table.columns)} | columns, left_aligned=[""])
    return "\n".join([" -> ".join(names), *lines])
