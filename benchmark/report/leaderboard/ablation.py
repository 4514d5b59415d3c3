"""The ablation table: models by horizons, with each model tested against the reference."""

from collections.abc import Iterator, Sequence
from itertools import batched, chain, repeat

from commodax.benchmark.report import latex
from commodax.benchmark.report.text import BLANK, format_fixed, format_significant
from commodax.benchmark.scoring.benchmarks import BETTER, WORSE
from commodax.benchmark.scoring.boards import ScoredBoard, group_horizons
from commodax.benchmark.scoring.labels import format_board_title, label_rows
from commodax.benchmark.scoring.ranks import index_rows_by_model
from commodax.benchmark.scoring.rows import Row

MAX_HORIZONS = 4  # in one table
P_VALUE_THRESHOLDS = (0.05, 0.01, 0.001)  # a mark for each that the adjusted p-value is below
MARKS = {BETTER: "*", WORSE: r"\circ"}  # by the reference's result
LEGEND = (
    "Gain is the percentage by which the reference's error is below the row's. Asterisks: the "
    "reference is over 1% better, and the 95% interval over dates and seeds excludes equality. "
    "Circles: the row is better, likewise. One, two or three marks: the Holm-adjusted "
    "Diebold-Mariano p-value is below 0.05, 0.01 or 0.001. Bold is the lowest error, excluding "
    "pretrained models that may have seen the test span."
)


def render_ablation(boards: Sequence[ScoredBoard]) -> str:
    """A LaTeX document with a table for each dataset, protocol and split that has the reference."""
    tables = [
        _format_table(part)
        for group in group_horizons(boards)
        for part in batched(group, MAX_HORIZONS)
        if any(board.reference for board in part)
    ]
    return latex.render_document(tables)


def _format_table(boards: Sequence[ScoredBoard]) -> str:
    first, rows_by_board = boards[0], index_rows_by_model(boards)
    score, heading = ("relative_rmse", "Rel. RMSE") if first.is_panel else ("rmse", "RMSE")
    models = dict.fromkeys(model for rows in rows_by_board.values() for model in rows)
    lines = [[rows.get(model) for rows in rows_by_board.values()] for model in models]
    # From the worst to the best on the first board, with the reference last.
    lines.reverse()
    lines.sort(key=lambda line: any(row.is_reference for row in line if row))
    labels = _format_labels([list(filter(None, line)) for line in lines])
    rows = [
        [label, *chain.from_iterable(map(_format_cells, boards, line, repeat(score)))]
        for label, line in zip(labels, lines, strict=True)
    ]
    spans = [rf"\multicolumn{{2}}{{c}}{{Horizon {board.board.horizon}}}" for board in boards]
    header = [
        latex.join_cells(["", *spans]),
        "".join(rf"\cmidrule(lr){{{2 * i + 2}-{2 * i + 3}}}" for i in range(len(boards))),
        latex.join_cells(["Model", *[heading, r"Gain \%"] * len(boards)]),
    ]
    unit = "" if first.is_panel else f" in {first.unit or 'price units'}"
    caption = (
        f"{format_board_title(first.board, first.variant, with_horizon=False)}: {heading}{unit}, "
        "as the mean and standard deviation over seeds."
    )
    if not first.is_causal:
        caption += " Not evidence of skill: this protocol can let models see the test span."
    return latex.format_table(caption, header, rows, 0, [LEGEND, *_list_notes(boards)])


def _format_labels(rows_by_model: list[list[Row]]) -> Iterator[str]:
    labels = label_rows(rows[0].record for rows in rows_by_model)
    for rows in rows_by_model:
        seed_counts = sorted({len(row.runs) for row in rows if row.runs})
        details = ["reference"] * any(row.is_reference for row in rows)
        details += ["pretrained"] * any(row.may_have_seen_test for row in rows)
        details += ["unaudited"] * rows[0].record.imported
        if seed_counts and seed_counts[-1] > 1:
            details.append(f"{'/'.join(map(str, seed_counts))} seeds")
        yield labels[rows[0].record.key] + f" ({', '.join(details)})" * bool(details)


def _format_cells(board: ScoredBoard, row: Row | None, score: str) -> tuple[str, str]:
    """The error with its standard deviation, and the gain with its significance marks."""
    if row is None or not row.rank:
        return (latex.escape_number(BLANK),) * 2
    mean = format_significant(row[score])
    error = latex.escape_number(mean)
    best_rank = next((other.rank for other in board.rows if not other.may_have_seen_test), None)
    if row.rank == best_rank and not row.may_have_seen_test:
        error = rf"\textbf{{{error}}}"
    if len(row.runs) > 1:
        error += _format_deviation(row[f"{score}_sd"], mean)
    elif any(len(other.runs) > 1 for other in board.rows):
        error += rf"\phantom{{{_format_deviation(0, mean)}}}"  # aligns the means
    gain = latex.escape_number(format_fixed(row["reference_improvement_rmse"], 1))
    if mark := MARKS.get(row.reference_result):
        count = sum(row["reference_dm_p_holm"] < threshold for threshold in P_VALUE_THRESHOLDS)
        gain += rf"\rlap{{$^{{{mark * count}}}$}}"
    return error, gain + r"\phantom{$^{***}$}"


def _format_deviation(deviation: float, mean: str) -> str:
    """With as many decimals as the formatted `mean`."""
    decimals = len(mean.partition(".")[2])
    text = format_significant(deviation) if "e" in mean else format_fixed(deviation, decimals)
    return rf"\,$\pm$\,{latex.escape_number(text)}"


def _list_notes(boards: Sequence[ScoredBoard]) -> Iterator[str]:
    for board in boards:
        for row in board.rows:
            for remark in row.remarks:
                yield f"{row.label} at horizon {board.board.horizon}: {remark}."
