"""Show what was read from a file, and how: its span, gaps, stale runs, jumps and correlations.

commodax inspect prices.xlsx --target Copper --out clean.csv
"""

__lazy_modules__ = [
    "commodax.benchmark.data",
    "commodax.benchmark.data.input_files",
    "commodax.benchmark.io.files",
    "commodax.benchmark.report.inspection",
    "commodax.benchmark.report.spreadsheet",
]

import argparse
from pathlib import Path

from commodax.benchmark.cli.flags import add_data_flags, get_data_flags
from commodax.benchmark.data import build_data_config, inspect
from commodax.benchmark.data.input_files import list_input_files
from commodax.benchmark.io.files import check_outputs, match_csv_columns
from commodax.benchmark.report.inspection import format_inspection
from commodax.benchmark.report.spreadsheet import write_csv


def main(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    parser.add_argument("file", metavar="FILE", help="a file, a dataset's name or its YAML")
    parser.add_argument("--out", type=Path, metavar="CSV", help="write date, series, value")
    add_data_flags(parser)
    args = parser.parse_args(argv)

    config = build_data_config(args.file, **get_data_flags(args))
    if args.out:
        outputs = {args.out: match_csv_columns("date", "series", "value", exact=True)}
        check_outputs("--out", outputs, list_input_files(args.file, config))
    inspection = inspect(config)
    if args.out:
        write_csv(inspection.dataset.frame(), args.out)
    print(format_inspection(inspection))
