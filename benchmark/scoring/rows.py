"""One row of a board: a model with its settings, scored over its seeds."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from commodax.benchmark.scoring.benchmarks import NAIVE_MODELS, NO_CHANGE
from commodax.benchmark.scoring.metrics import Scores
from commodax.benchmark.store import Audit, Record
from commodax.benchmark.store.identity import list_outdated_components, serialize_settings

MAX_LISTED_DUPLICATES = 3

_create_empty_array = partial(np.empty, 0)


@dataclass(eq=False)
class Row:
    """A row's scores are means over the seeds in `runs`. `row[name]` is NaN if undefined."""

    label: str
    record: Record  # any one of its records, for the fields that they share
    audit: Audit | None
    runs: list[Record] = field(default_factory=list)
    failures: dict[int, str] = field(default_factory=dict)  # the error, by seed
    missing_seeds: list[int] = field(default_factory=list)  # seeds that only other rows have
    digests: dict[int, bytes] = field(default_factory=dict)  # of the forecasts, by seed
    duplicates: list[str] = field(default_factory=list)  # labels of rows merged into this one
    scores: dict[str, float] = field(default_factory=dict)
    by_series: Scores = field(default_factory=dict)  # each (series,)
    by_seed: np.ndarray = field(default_factory=_create_empty_array)  # relative RMSE
    by_step: np.ndarray = field(default_factory=_create_empty_array)  # relative RMSE
    calibration: np.ndarray = field(default_factory=_create_empty_array)  # (9,) P(price <= decile)
    loss: np.ndarray = field(default_factory=_create_empty_array)  # (dates,)
    clark_west_gain: np.ndarray = field(default_factory=_create_empty_array)  # (dates,)
    rank: int | None = None
    result: str = ""  # against the benchmark, on a causal board: BETTER, WORSE or UNCLEAR
    may_have_seen_test: bool = False  # pretrained, and released after the test span began
    is_reference: bool = False
    reference_result: str = ""  # of the reference against this row

    def __getitem__(self, score: str) -> float:
        return self.scores.get(score, math.nan)

    @property
    def leaks(self) -> bool:
        return self.audit is not None and self.audit.leaks

    @property
    def audit_status(self) -> str:
        """One of imported, unaudited, leaks and passed."""
        if self.record.imported:
            return "imported"
        return "unaudited" if self.audit is None else "leaks" if self.leaks else "passed"

    @cached_property
    def remarks(self) -> list[str]:
        """The caveats on the row's scores. Cached, so read it only after scoring has finished."""
        seeds_by_error = defaultdict(list)
        for seed, error in self.failures.items():
            seeds_by_error[error].append(seed)
        remarks = [f"{_format_seeds(s)} failed: {error}" for error, s in seeds_by_error.items()]
        if self.missing_seeds:
            remarks.append(f"{_format_seeds(self.missing_seeds)} not run")
        if environments := _describe_mixed_environments(self.runs):
            remarks.append(environments)
        if self.duplicates:
            labels = self.duplicates[:MAX_LISTED_DUPLICATES]
            if omitted_count := len(self.duplicates) - len(labels):
                labels.append(f"{omitted_count} more")
            remarks.append(f"also stands for {', '.join(labels)}, with identical forecasts")
        if outdated := list_outdated_components(self.record):
            names = ", ".join(name.rpartition(".")[2] for name in outdated)
            remarks.append(f"computed by an earlier revision of {names}: run it again")
        if self.audit is not None and self.leaks:
            remarks.append(f"looks ahead: {self.audit.detail}")
        if self.record.imported:
            remarks.append("imported, unaudited")
        if self.may_have_seen_test:
            remarks.append(_describe_pretraining(self))
        if self["look_ahead"] >= 0.5:
            remarks.append(
                f"{self['look_ahead']:.0f}% of its skill was look-ahead "
                f"(causal relative RMSE {self['causal_relative_rmse']:.3f})"
            )
        return remarks


def get_model_identity(record: Record) -> tuple[str, str | None, str]:
    """Equal for records of one model, code and settings, on any board."""
    source = None if record.imported else record.source
    return record.model, source, serialize_settings(record)


def is_no_change(record: Record) -> bool:
    """Whether this is the baseline that the runner adds to every board."""
    return record.model == NO_CHANGE and record.source is None


def is_naive(record: Record) -> bool:
    """Whether this is one of the built-in `NAIVE_MODELS`, without a decomposition."""
    if record.model not in NAIVE_MODELS or record.source is not None:
        return False
    return is_no_change(record) or record.settings.get("decomposition", "none") == "none"


def _describe_pretraining(row: Row) -> str:
    remark = f"pretrained, and may have seen the test span up to {row.record.release_date}"
    if not (count := int(row.scores.get("post_release_n", 0))):
        return f"{remark}; no target is later"
    return (
        f"{remark}; on the {count:,} later target{'s' * (count > 1)} its relative RMSE is "
        f"{row['post_release_relative_rmse']:.3f}"
    )


def _describe_mixed_environments(runs: Sequence[Record]) -> str:
    """Such as "mixes jax 0.10.2 (seeds 0-1) with jax 0.12.2 (seed 2)". Empty if all are equal."""
    environments = [{"device": run.device} | run.versions for run in runs]
    names = dict.fromkeys(name for environment in environments for name in environment)
    differing = [n for n in names if len({e[n] for e in environments if e.get(n)}) > 1]
    if not differing:
        return ""
    seeds = defaultdict(list)
    for run, environment in zip(runs, environments, strict=True):
        values = (f"{name} {environment.get(name) or 'unknown'}" for name in differing)
        seeds[", ".join(values)].append(run.seed)
    return "mixes " + " with ".join(f"{text} ({_format_seeds(s)})" for text, s in seeds.items())


def _format_seeds(seeds: list[int]) -> str:
    """Such as "seeds 0-3, 7"."""
    ranges = np.split(seeds, np.flatnonzero(np.diff(seeds) != 1) + 1)
    text = ", ".join(f"{r[0]}-{r[-1]}" if len(r) > 1 else str(r[0]) for r in ranges)
    return f"seed{'s' * (len(seeds) > 1)} {text}"
