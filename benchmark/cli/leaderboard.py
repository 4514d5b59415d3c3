"""Rank what a store holds, and say whether any model beats the best naive forecast.

commodax leaderboard
commodax leaderboard results --out report
commodax leaderboard results --reference metl --out report
commodax leaderboard --import cross_validation.csv
"""

from __future__ import annotations

__lazy_modules__ = [
    "commodax.benchmark.report.leaderboard.export",
    "commodax.benchmark.report.leaderboard.forecasts_csv",
    "commodax.benchmark.report.leaderboard.papers",
    "commodax.benchmark.report.leaderboard.terminal",
    "commodax.benchmark.scoring",
    "commodax.benchmark.scoring.imports",
    "commodax.benchmark.scoring.labels",
    "commodax.benchmark.scoring.reference",
    "commodax.benchmark.store",
    "commodax.optimizers.errors",
]

import argparse
import os
import re
from collections import defaultdict
from pathlib import Path

from commodax.benchmark.report.leaderboard.export import check_report_directory, write_report
from commodax.benchmark.report.leaderboard.forecasts_csv import read_forecasts
from commodax.benchmark.report.leaderboard.papers import compare_with_papers
from commodax.benchmark.report.leaderboard.terminal import format_boards
from commodax.benchmark.report.text import to_printable
from commodax.benchmark.scoring import ScoredBoard, score_boards
from commodax.benchmark.scoring.imports import import_forecasts
from commodax.benchmark.scoring.labels import IMPORTED, format_board_title
from commodax.benchmark.scoring.reference import compare_with_reference
from commodax.benchmark.store import Store
from commodax.optimizers.errors import ConfigError


def main(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    _add_arguments(parser)
    args = parser.parse_args(argv)
    # Arrow's default allocator retains about 30 MB for each thread that formats forecasts.csv.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    has_reference = args.reference is not None
    if args.out:
        check_report_directory(args.out, args.imports, has_reference=has_reference)
    store = Store(args.store)
    for path in args.imports:
        _import_file(store, path)
    boards = _select_boards(score_boards(store), args.board)
    if has_reference:
        compare_with_reference(boards, args.reference)
    text = compare_with_papers(boards) if args.papers else format_boards(boards)
    if args.out:  # Written before printing, so that a closed pipe cannot prevent it.
        figure_count, chart_count = write_report(store, boards, args.out, papers=args.papers)
        text += f"\n\nWrote {args.out / 'leaderboard.html'}, with tables and forecasts beside it."
        if figure_count < chart_count:
            text += f"\nThe figures are {figure_count} of its {chart_count:,} charts: "
            text += "choose with --board."
    if has_reference:
        location = f"is {args.out / 'ablation.tex'}" if args.out else "is written with --out DIR"
        text += f"\nThe ablation table {location}."
    print(text)


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "store", nargs="?", default="results", metavar="STORE", help="default: results"
    )
    parser.add_argument(
        "--out",
        type=_parse_path,
        metavar="DIR",
        help="write leaderboard.{html,csv,md,tex}, {forecasts,series,ranks}.csv and figures/",
    )
    parser.add_argument(
        "--board",
        action="append",
        default=[],
        metavar="TEXT",
        help='only boards with this id, or this in their title ("horizon 3"); repeat to narrow',
    )
    parser.add_argument(
        "--reference",
        metavar="MODEL",
        help='test this model, or this row ("ridge (decomposition=vmd)"), against every other; '
        "with --out, write ablation.tex",
    )
    parser.add_argument(
        "--import",
        dest="imports",
        action="append",
        default=[],
        type=_parse_path,
        metavar="FILE",
        help="first add forecasts made elsewhere: Nixtla's cross-validation frame or a "
        "forecasts.csv, as CSV or Parquet",
    )
    parser.add_argument(
        "--papers",
        action="store_true",
        help="print scores beside the three papers' results; with --out, draw the swarm paper's "
        "Figures 4 to 7",
    )


def _parse_path(text: str) -> Path:
    return Path(text).expanduser()


def _import_file(store: Store, path: Path) -> None:
    models = defaultdict(list)
    for record in import_forecasts(store, read_forecasts(path)):
        models[record.board].append(record.model.removeprefix(IMPORTED))
    for board, names in models.items():
        distinct_names = ", ".join(dict.fromkeys(names))
        print(to_printable(f"Imported {distinct_names} to {format_board_title(board)}."))
    print()


def _select_boards(boards: list[ScoredBoard], queries: list[str]) -> list[ScoredBoard]:
    patterns = [re.compile(rf"(?<![\w.]){re.escape(query)}(?![\w.])") for query in queries]
    selected = [b for b in boards if all(p.search(f"{b.title}, {b.id}") for p in patterns)]
    if not selected:
        raise ConfigError(
            f"no board matches {' and '.join(queries)}: give whole words of a title, "
            f'such as "{boards[0].title}"'
        )
    return selected
