"""Train, score and store models, and print their boards. Finished runs are not repeated.

commodax run -m model=ridge,mlp,metl horizon=1,3 repeats=5
commodax run -m --file prices.xlsx --target Price model=lstm,arima
"""

__lazy_modules__ = [
    "commodax.benchmark.report.leaderboard.terminal",
    "commodax.benchmark.sweep.execution",
    "commodax.benchmark.sweep.results",
]

import argparse

from commodax.benchmark.cli.sweeps import add_sweep_arguments, create_sweep
from commodax.benchmark.report.leaderboard.terminal import print_boards
from commodax.benchmark.sweep.execution import run_sweep
from commodax.benchmark.sweep.results import group_by_store, raise_failures

INFO_TOPICS = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")


def main(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    add_sweep_arguments(parser)
    hydra = parser.add_argument_group("to print the configuration, and run nothing")
    hydra.add_argument("-c", "--cfg", choices=("job", "hydra", "all"), help="show it")
    hydra.add_argument("-p", "--package", help="with --cfg: only this node")
    hydra.add_argument("--resolve", action="store_true", help="with --cfg: resolve ${...}")
    hydra.add_argument(
        "-i", "--info", nargs="?", const="all", choices=INFO_TOPICS, help="its sources"
    )
    args = parser.parse_intermixed_args(argv)
    sweep = create_sweep(args)
    if args.cfg:
        return sweep.composer.print_config(sweep.overrides, args.cfg, args.package, args.resolve)
    if args.info:
        return sweep.composer.print_info(sweep.overrides, args.info)

    results = run_sweep(sweep)
    try:
        for store, records in group_by_store(results):
            print_boards(store, records)
    finally:
        raise_failures(results)
