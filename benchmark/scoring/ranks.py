"""Models compared across datasets: mean ranks, win rates and the Friedman-Nemenyi test.

Demšar (2006). The test needs independent cases, which neither a dataset's splits and horizons nor
a panel's series are. So each dataset counts once.
"""

__lazy_modules__ = ["scipy.stats"]

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import chi2, rankdata, studentized_range

from commodax.benchmark.scoring.boards import ScoredBoard
from commodax.benchmark.scoring.labels import label_rows
from commodax.benchmark.scoring.row_comparison import list_likely_leaks
from commodax.benchmark.scoring.rows import Row
from commodax.benchmark.scoring.significance import SIGNIFICANCE_LEVEL
from commodax.benchmark.store import Record

COLUMNS = (
    *("model", "mean_rank", "win_rate", "beats_no_change", "relative_rmse"),
    *("audit", "may_have_seen_test"),
)

ModelId = tuple[object, ...]  # equal for the rows of one model on different boards
RowsByModel = dict[ModelId, Row]


@dataclass(frozen=True, eq=False)
class Ranking:
    """The models that share the most boards, best first. `table` has `COLUMNS`."""

    table: pd.DataFrame
    board_count: int
    dataset_count: int
    friedman_p: float  # NaN for a single dataset
    critical_difference: float

    @property
    def labels(self) -> list[str]:
        """The models' labels, with their caveats."""
        rows = self.table[["model", "audit", "may_have_seen_test"]].itertuples(index=False)
        return [
            model + " (unaudited)" * (audit == "imported") + " (pretrained)" * is_pretrained
            for model, audit, is_pretrained in rows
        ]

    @property
    def verdict(self) -> str:
        ranks = self.table["mean_rank"].to_numpy()
        leader = (
            f"{self.labels[0]} {'shares' if ranks[1] == ranks[0] else 'has'} the best mean rank"
        )
        if self.table["may_have_seen_test"].iloc[0]:
            return f"{leader}, but it may have seen the test span in its training data."
        if self.dataset_count == 1:
            return f"{leader}, but ranks on a single dataset cannot be tested."
        leader += f" over {self.dataset_count} datasets"
        if not self.friedman_p < SIGNIFICANCE_LEVEL:
            return f"{leader}, but the ranks could be chance (Friedman p = {self.friedman_p:.2f})."
        count = (ranks - ranks[0] > self.critical_difference).sum()
        return f"{leader}, clearly ahead of {count} of the other {len(ranks) - 1} (Nemenyi, 5%)."


def to_rank_table(ranking: Ranking | None) -> pd.DataFrame:
    """A ranking's table, or one with no rows."""
    return pd.DataFrame(columns=list(COLUMNS)) if ranking is None else ranking.table


def rank_models(boards: Sequence[ScoredBoard]) -> Ranking | None:
    """None unless two models share two cases that are causal, real and without likely leaks."""
    boards = [
        board
        for board in boards
        if board.is_causal and not board.board.synthetic and not list_likely_leaks(board.rows)
    ]
    ranked_rows = {
        board: {model: row for model, row in rows.items() if row.rank}
        for board, rows in index_rows_by_model(boards).items()
    }
    models, shared = _select_complete_block(ranked_rows)
    datasets = _collect_log_ratios(shared, models)
    if sum(len(series) for dataset in datasets for series in dataset) < 2:
        return None
    scores = [np.array([series.mean(0) for series in dataset]) for dataset in datasets]
    ranks = np.array([rankdata(each.round(6), axis=1).mean(0) for each in scores])
    gains = [np.mean([np.mean(series < -1e-6, 0) for series in dataset], 0) for dataset in datasets]
    model_rows = [[rows[model] for rows in shared.values()] for model in models]
    labels = label_rows(rows[0].record for rows in model_rows)
    table = pd.DataFrame(
        {
            "model": [labels[rows[0].record.key] for rows in model_rows],
            "mean_rank": ranks.mean(0),
            "win_rate": 100 * (len(models) - ranks.mean(0)) / (len(models) - 1),
            "beats_no_change": 100 * np.mean(gains, 0),
            "relative_rmse": np.exp(np.mean([each.mean(0) for each in scores], 0)),
            "audit": list(map(_merge_audit_statuses, model_rows)),
            "may_have_seen_test": [any(r.may_have_seen_test for r in rows) for rows in model_rows],
        }
    ).sort_values(["mean_rank", "relative_rmse", "model"], ignore_index=True)
    if len(datasets) == 1:
        return Ranking(table, len(shared), 1, np.nan, np.nan)
    distance = compute_nemenyi_distance(*ranks.shape)
    return Ranking(table, len(shared), len(datasets), compute_friedman_p(ranks), distance)


def compute_friedman_p(ranks: np.ndarray) -> float:
    """The p-value of equal mean ranks, from `ranks` (cases, models), corrected for ties."""
    centered = ranks - ranks.mean()
    if not centered.any():
        return 1.0
    degrees_of_freedom = ranks.shape[1] - 1
    statistic = degrees_of_freedom * np.sum(centered.sum(0) ** 2) / np.sum(centered**2)
    return chi2.sf(statistic, degrees_of_freedom)


def compute_nemenyi_distance(case_count: int, model_count: int) -> float:
    """The difference in mean rank beyond which two models differ, at 5% over all pairs."""
    quantile = studentized_range.ppf(1 - SIGNIFICANCE_LEVEL, model_count, np.inf) / np.sqrt(2)
    return quantile * np.sqrt(model_count * (model_count + 1) / (6 * case_count))


def index_rows_by_model(boards: Sequence[ScoredBoard]) -> dict[ScoredBoard, RowsByModel]:
    """Each board's rows by model. Only settings that differ within a board distinguish models.

    Other settings were fitted to the data: tuned, or in effect only where there are covariates.
    """
    varied: dict[str, set[str]] = defaultdict(set)
    for board in boards:
        first_settings: dict[str, dict[str, object]] = {}
        for record in (row.record for row in board.rows):
            own, first = record.settings, first_settings.setdefault(record.model, record.settings)
            varied[record.model] |= {n for n in own | first if own.get(n) != first.get(n)}

    def get_model_id(record: Record) -> ModelId:
        version = None if record.imported else (record.revision, record.source)
        values = (repr(record.settings.get(name)) for name in sorted(varied[record.model]))
        return record.model, version, *values

    return {board: {get_model_id(row.record): row for row in board.rows} for board in boards}


def _select_complete_block(
    rows_by_board: dict[ScoredBoard, RowsByModel],
) -> tuple[list[ModelId], dict[ScoredBoard, RowsByModel]]:
    """Models and boards such that every model is on every board, with the most scores."""
    model_sets = list(dict.fromkeys(frozenset(r) for r in rows_by_board.values() if len(r) > 1))
    if not model_sets:
        return [], {}

    def select_boards(models: frozenset[ModelId]) -> dict[ScoredBoard, RowsByModel]:
        return {board: rows for board, rows in rows_by_board.items() if rows.keys() >= models}

    def count_scores(models: frozenset[ModelId]) -> tuple[bool, int]:
        case_count = sum(len(b.targets.series) for b in select_boards(models) if b.targets)
        return case_count > 1 and len(models) > 1, (len(models) - 1) * case_count

    best = max([*model_sets, frozenset.intersection(*model_sets)], key=count_scores)
    return sorted(best, key=repr), select_boards(best)


def _collect_log_ratios(
    rows_by_board: dict[ScoredBoard, RowsByModel], models: list[ModelId]
) -> list[list[np.ndarray]]:
    """For each series of each dataset, the log relative RMSEs: (boards, models)."""
    datasets: dict[str, dict[str, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
    for board, rows in rows_by_board.items():
        assert board.targets is not None
        ratios = np.transpose([rows[model].by_series["relative_rmse"] for model in models])
        for series, ratio in zip(board.targets.series, ratios, strict=True):
            if np.isfinite(ratio).all():
                datasets[board.board.dataset][series].append(np.log(np.maximum(ratio, 1e-12)))
    return [list(map(np.array, dataset.values())) for dataset in datasets.values()]


def _merge_audit_statuses(rows: list[Row]) -> str:
    statuses = {row.audit_status for row in rows}
    return statuses.pop() if len(statuses) == 1 else "unaudited"
