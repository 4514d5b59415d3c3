"""The columns that a board is displayed with, and the format of each."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

from commodax.benchmark.report.text import BLANK, format_fixed, format_p_value, format_significant
from commodax.benchmark.scoring import ScoredBoard
from commodax.benchmark.scoring.benchmarks import FUTURES, NO_CHANGE
from commodax.benchmark.scoring.confidence_set import MCS_LEVEL
from commodax.benchmark.scoring.ranks import Ranking
from commodax.benchmark.scoring.rows import Row

PRICE_UNIT = "price units"  # replaced by the board's unit, if that is known
HOLM = "Holm"


@dataclass(frozen=True)
class Column:
    score: str
    heading: str
    description: str
    format_cell: Callable[[Row], str]
    qualifier: str = ""  # the unit or the adjustment, shown under the heading


Cells = dict[Column, list[str]]  # the text of each row, by column


def _create_column(
    score: str,
    heading: str,
    description: str,
    style: int | Callable[[float], str],
    qualifier: str = "",
) -> Column:
    """`style` is a number of decimals, or a formatting function."""
    format_value = partial(format_fixed, decimals=style) if isinstance(style, int) else style
    return Column(score, heading, description, lambda row: format_value(row[score]), qualifier)


def _create_price_column(score: str, heading: str, description: str) -> Column:
    return _create_column(score, heading, description, format_significant, PRICE_UNIT)


def _create_p_value_column(score: str, heading: str, test: str) -> Column:
    description = f"The p-value of {test}, Holm-adjusted for the number of rows"
    return _create_column(score, heading, description, format_p_value, HOLM)


def _create_interval_column(score: str) -> Column:
    def format_interval(row: Row) -> str:
        low, high = format_fixed(row[f"{score}_low"], 3), format_fixed(row[f"{score}_high"], 3)
        return BLANK if low == BLANK else f"{low}-{high}"

    description = "Of RMSE over the benchmark's. Covers both time and seed variation"
    return Column(f"{score}_high", "95% interval", description, format_interval)


def _format_membership(p_value: float) -> str:
    return BLANK if math.isnan(p_value) else "in" if p_value >= MCS_LEVEL else "out"


_COLUMNS = (
    _create_column("relative_rmse", "Rel. RMSE", "RMSE over no-change's: below 1 is better", 3),
    _create_interval_column("relative_rmse"),
    _create_column("benchmark_ratio", "vs close", "RMSE over the benchmark's", 3),
    _create_interval_column("benchmark_ratio"),
    _create_p_value_column("dm_p_holm", "DM p", "Diebold-Mariano against the benchmark"),
    _create_p_value_column("cw_p_holm", "CW p", "Clark-West against no-change"),
    _create_column("mcs_p", "MCS", "In or out of the 90% model confidence set", _format_membership),
    _create_column(
        "post_release_relative_rmse",
        "Post-release",
        "Rel. RMSE on the targets after a pretrained model's release",
        3,
    ),
    _create_column(
        "reference_improvement_rmse",
        "Ref. gain %",
        "The percentage by which the reference's RMSE is below this row's",
        1,
    ),
    _create_p_value_column(
        "reference_dm_p_holm", "Ref. p", "Diebold-Mariano against the reference"
    ),
    _create_price_column("rmse", "RMSE", "Root mean squared error"),
    _create_price_column("mae", "MAE", "Mean absolute error"),
    _create_price_column("crps", "CRPS", "Continuous ranked probability score, on the deciles"),
    _create_column("mse", "MSE", "Mean squared error", format_significant, f"({PRICE_UNIT})²"),
    _create_column("mape", "MAPE %", "Mean absolute percentage error, also called AARD", 2),
    _create_column("r2", "R²", "The fraction of the targets' variance explained", 3),
    _create_column("mase", "MASE", "MAE over the training span's mean one-step change", 3),
    _create_column("direction", "Direction %", "Price changes forecast with the right sign", 1),
    _create_column("scaled_rmse", "Scaled RMSE %", "RMSE of min-max scaled prices", 3),
    _create_column("scaled_mae", "Scaled MAE %", "MAE of min-max scaled prices", 3),
    _create_column("scaled_mape", "Scaled MAPE %", "MAPE of min-max scaled prices", 3),
    _create_column("scaled_crps", "Scaled CRPS", "CRPS, scaled as MASE is", 3),
    _create_column("coverage", "Cover %", "Prices between P10 and P90: 80 is calibrated", 1),
    _create_price_column("pinball", "Pinball", "The mean pinball loss of P10 and P90"),
    _create_column("scaled_pinball", "Scaled pinball", "Pinball loss, scaled as MASE is", 3),
    _create_column("relative_rmse_sd", "Seed SD", "Rel. RMSE's standard deviation over seeds", 3),
    _create_column(
        "look_ahead", "Look-ahead %", "The part of its gain that its causal run lacks", 0
    ),
    _create_column("validation_loss", "Val. loss", "On the model's own scale", format_significant),
    _create_column("parameters", "Parameters", "The number of fitted parameters", 0),
    _create_column("seconds", "Seconds", "The time that one seed took, without compilation", 3),
    Column("seeds", "Seeds", "The number of seeds scored", lambda row: str(len(row.runs))),
    Column("audit", "Audit", "The result of the look-ahead audit", lambda row: row.audit_status),
)
COLUMNS = {column.score: column for column in _COLUMNS}
# These are blank, and so omitted, without a pretrained model or a reference.
CONDITIONAL_SCORES = (
    "post_release_relative_rmse",
    "reference_improvement_rmse",
    "reference_dm_p_holm",
)
DOCUMENT_SCORES = (
    *("relative_rmse", "relative_rmse_sd", "relative_rmse_high", "dm_p_holm", "cw_p_holm", "mcs_p"),
    *(*CONDITIONAL_SCORES, "rmse", "mae", "mape", "r2", "crps", "coverage", "seeds", "audit"),
)
# In a panel, an error in price units would reflect only the highest-priced series.
PANEL_SUBSTITUTES = {
    "rmse": "mase",
    "mae": "scaled_mae",
    "mse": "scaled_rmse",
    "pinball": "scaled_pinball",
    "crps": "scaled_crps",
}
# The columns shown in place of one, so that every test shown is against the benchmark.
NO_CHANGE_SUBSTITUTES: dict[str, tuple[str, ...]] = {
    "benchmark_ratio": (),
    "benchmark_ratio_high": (),
}
OTHER_BENCHMARK_SUBSTITUTES: dict[str, tuple[str, ...]] = {
    "relative_rmse_high": ("benchmark_ratio", "benchmark_ratio_high"),
    "cw_p_holm": (),
}


def format_columns(board: ScoredBoard, scores: Iterable[str]) -> Cells:
    """The cells of the columns named in `scores`, without those that are blank on this board."""
    is_no_change = board.benchmark == NO_CHANGE
    substitutes = NO_CHANGE_SUBSTITUTES if is_no_change else OTHER_BENCHMARK_SUBSTITUTES
    names = [name for score in scores for name in substitutes.get(score, (score,))]
    if board.is_panel:
        names = [PANEL_SUBSTITUTES.get(name, name) for name in names]
    cells, unit = {}, board.unit
    for column in map(COLUMNS.__getitem__, dict.fromkeys(names)):
        texts = list(map(column.format_cell, board.rows))
        if column.score == "benchmark_ratio" and board.benchmark == FUTURES:
            column = replace(column, heading="vs futures")
        if unit and PRICE_UNIT in column.qualifier:
            column = replace(column, qualifier=column.qualifier.replace(PRICE_UNIT, unit))
        if texts.count(BLANK) < len(texts):
            cells[column] = texts
    return cells


def format_label(row: Row) -> str:
    """A row's label in a table that has no tags."""
    return row.label + " (pretrained)" * row.may_have_seen_test


def format_board_table(board: ScoredBoard) -> list[list[str]]:
    """A board for a document: the headings with their qualifiers, then a line for each row."""
    cells = format_columns(board, DOCUMENT_SCORES)
    headings = [f"{c.heading}\n({c.qualifier})" if c.qualifier else c.heading for c in cells]
    return [["#", "Model", *headings]] + [
        [str(row.rank or BLANK), format_label(row), *texts]
        for row, *texts in zip(board.rows, *cells.values(), strict=True)
    ]


def format_rank_table(ranking: Ranking) -> list[list[str]]:
    """The mean ranks: the headings, then a line for each model."""
    scores = ranking.table[["mean_rank", "win_rate", "beats_no_change", "relative_rmse"]]
    return [["Model", "Mean rank", "Win rate %", "Below no-change %", "Rel. RMSE"]] + [
        [label, *map(format_fixed, values, (2, 0, 0, 3))]
        for label, values in zip(ranking.labels, scores.to_numpy().tolist(), strict=True)
    ]
