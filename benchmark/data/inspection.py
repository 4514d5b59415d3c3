"""A dataset's summary statistics and anomalies: gaps, stale runs and jumps."""

__lazy_modules__ = ["scipy.stats"]

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import kendalltau, pearsonr

from commodax.benchmark.data.config import Source, build_data_config, has_unselected_covariates
from commodax.benchmark.data.dataset import Dataset
from commodax.benchmark.data.loading import load_dataset
from commodax.models.support import infer_support

MAX_CLOSURE_DAYS = 7  # between trading days; no ordinary holiday explains more
MIN_STALE_RUN = 5  # equal prices in a row
JUMP = 10  # the minimum jump, in median moves


@dataclass(frozen=True, eq=False)
class Inspection:
    """Tables with a row for each series, finding or pair. Findings come worst first."""

    dataset: Dataset
    statistics: pd.DataFrame  # series, first, last, n, missing, min, max, mean, sd, cv, unchanged
    gaps: pd.DataFrame  # series, after, until, days
    stale: pd.DataFrame  # series, first, last, n, value
    jumps: pd.DataFrame  # series, date, before, after, moves
    correlations: pd.DataFrame  # series, covariate, n, pearson, pearson_p, kendall, kendall_p


def inspect(source: Source, **flags: Any) -> Inspection:
    """Read a file, a DataFrame or a named dataset as every command would, and describe it.

    Unless `covariates` is given, every numeric column is read, for its correlation with the price.
    """
    config = build_data_config(source, **flags)
    dataset = load_dataset(config)
    if has_unselected_covariates(config) and dataset.history.covariate_names:
        note = "forecast and run use the file's other columns only if --covariates names them."
        dataset = replace(dataset, notes=(*dataset.notes, note))
    frame = list_observations(dataset)
    findings = list_findings(frame, dataset.frequency)
    return Inspection(
        dataset, _compute_statistics(frame), *findings, _compute_correlations(dataset)
    )


def list_findings(
    frame: pd.DataFrame, frequency: str
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The gaps, stale runs and jumps in a `list_observations` frame."""
    return _find_gaps(frame, frequency == "daily"), _find_stale_runs(frame), _find_jumps(frame)


def list_observations(dataset: Dataset) -> pd.DataFrame:
    """A row for each price, by series and date, with the one before it."""
    history = dataset.history
    series, step = np.nonzero(~np.isnan(history.prices))
    frame = pd.DataFrame(
        {
            "series": pd.Categorical.from_codes(series, dataset.series),
            "step": step,
            "date": history.dates[step],
            "value": history.prices[series, step],
        }
    )
    frame = frame.join(frame.groupby("series").shift().add_suffix("_before"))
    return frame.assign(signed=infer_support(history).signed[series, -1])


def _compute_statistics(frame: pd.DataFrame) -> pd.DataFrame:
    """Table 6 of Pan et al. (2024); `cv` and `unchanged` are in percent."""
    is_unchanged = (frame["value"] == frame["value_before"]).where(frame["value_before"].notna())
    groups = frame.assign(unchanged=100 * is_unchanged.astype(float)).groupby("series")
    prices = groups["value"]
    table = {
        "first": groups["date"].min(),
        "last": groups["date"].max(),
        "n": prices.size(),
        "missing": groups["step"].max() - groups["step"].min() + 1 - prices.size(),
        "min": prices.min(),
        "max": prices.max(),
        "mean": prices.mean(),
        "sd": prices.std(),
        "cv": 100 * prices.std() / prices.mean(),
        "unchanged": groups["unchanged"].mean(),
    }
    return pd.DataFrame(table).reset_index()


def _find_gaps(frame: pd.DataFrame, is_daily: bool) -> pd.DataFrame:
    days = (frame["date"] - frame["date_before"]).dt.days
    missing = days > MAX_CLOSURE_DAYS if is_daily else frame["step"] - frame["step_before"] > 1
    gaps = frame.assign(after=frame["date_before"], until=frame["date"], days=days)[missing]
    return _sort_by_magnitude(
        gaps[["series", "after", "until", "days"]].astype({"days": int}), "days"
    )


def _find_stale_runs(frame: pd.DataFrame) -> pd.DataFrame:
    first = np.flatnonzero(frame["value"] != frame["value_before"])
    lengths = np.diff(first, append=len(frame))
    first, lengths = first[lengths >= MIN_STALE_RUN], lengths[lengths >= MIN_STALE_RUN]
    runs = frame.iloc[first].rename(columns={"date": "first"})
    runs = runs.assign(last=frame["date"].to_numpy()[first + lengths - 1], n=lengths)
    return _sort_by_magnitude(runs[["series", "first", "last", "n", "value"]], "n")


def _find_jumps(frame: pd.DataFrame) -> pd.DataFrame:
    """Moves far beyond the series' median move: in log prices, unless it can reach zero."""
    is_positive = (frame.groupby("series")["value"].transform("min") > 0) & ~frame["signed"]
    after, before = frame["value"], frame["value_before"]
    size = np.log((after / before).where(is_positive)).where(is_positive, after - before).abs()
    size /= np.sqrt(frame["step"] - frame["step_before"])
    moves = size / size.where(size > 0).groupby(frame["series"]).transform("median")
    jumps = frame.assign(before=before, after=after, moves=moves)[moves > JUMP]
    return _sort_by_magnitude(jumps[["series", "date", "before", "after", "moves"]], "moves")


def _compute_correlations(dataset: Dataset) -> pd.DataFrame:
    """Table 7 of Pan et al. (2024): prices against the covariates of the same period."""
    rows = []
    names = dataset.history.covariate_names
    for index, series in enumerate(dataset.series[: _get_max_correlated_series(dataset)]):
        prices = dataset.history.prices[index]
        values = dataset.same_period[index % len(dataset.same_period)]
        for name, covariate in zip(names, values.T, strict=True):
            is_paired = ~np.isnan(prices + covariate)
            x, y = prices[is_paired], covariate[is_paired]
            if len(x) > 2 and np.ptp(x) and np.ptp(y):
                rows.append((series, name, len(x), *_compute_correlation_tests(x, y)))
    columns = ["series", "covariate", "n", "pearson", "pearson_p", "kendall", "kendall_p"]
    return _sort_by_magnitude(pd.DataFrame(rows, columns=columns), "pearson")


def _get_max_correlated_series(dataset: Dataset) -> int:
    """How many of a large panel's series to correlate, as each pair takes a millisecond."""
    return max(1, 2000 // max(1, len(dataset.history.covariate_names)))


def _compute_correlation_tests(x: np.ndarray, y: np.ndarray) -> tuple[float, ...]:
    return *pearsonr(x, y), *kendalltau(x, y)


def _sort_by_magnitude(table: pd.DataFrame, by: str) -> pd.DataFrame:
    return table.sort_values(by, key=abs, ascending=False, kind="stable", ignore_index=True)
