"""Download a dataset's public files into the cache, replacing older copies.

commodax fetch iron_ore_monthly
commodax fetch fred:PCOPPUSDM
commodax fetch currencies
"""

__lazy_modules__ = ["commodax.benchmark.data"]

import argparse

from commodax.benchmark.data import fetch


def main(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    summary = "a dataset, currencies, pink_sheet or fred:SERIES"
    parser.add_argument("dataset", metavar="DATASET", help=summary)
    args = parser.parse_args(argv)
    files = fetch(args.dataset)
    for file, credit, note in files.itertuples(index=False):
        print(f"{file}\n  {'; '.join(filter(None, (credit, note)))}")
    if files.empty:
        print(f"{args.dataset} needs no download.")
