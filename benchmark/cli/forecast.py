"""Forecast beyond the last date, with an interval and a verdict against the best naive forecast.

commodax forecast prices.xlsx --horizon 6 --out report
commodax forecast prices.xlsx --previous report --out report
commodax forecast daily.csv --per quarter --horizon 2 --above 120
commodax forecast costs.xlsx --weight Ore=1.6 --weight Coal=0.8 --per year --scenario oil.csv
commodax forecast prices.xlsx --model lstm train.epochs=50 --save model.npz
"""

__lazy_modules__ = [
    "commodax.benchmark.api.forecast",
    "commodax.benchmark.report.forecast.terminal",
]

import argparse
from functools import partial
from pathlib import Path

from commodax.benchmark.api.forecast import compute_forecast
from commodax.benchmark.cli.flags import add_data_flags, get_data_flags
from commodax.benchmark.report.forecast.terminal import format_forecast

OPTIONS = (
    *("per", "levels", "above", "below", "out", "title", "previous"),
    *("fiscal_start", "weight", "scenario", "touch"),
    *("model", "overrides", "config_dir", "save", "load"),
)


def main(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    parser.add_argument("data", metavar="FILE|DATASET", help="the prices")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="settings of --model")
    _add_request_flags(parser)
    _add_budget_flags(parser)
    _add_model_flags(parser)
    add_data_flags(parser)
    args = parser.parse_intermixed_args(argv)

    options = {name: getattr(args, name) for name in OPTIONS}
    result = compute_forecast(args.data, args.horizon, **options, **get_data_flags(args))
    print(format_forecast(result))
    print(f"\nWrote {Path(args.out) / 'forecast.html'}, with a workbook and CSV files beside it.")
    if args.save:
        print(f"Saved the model as {args.save}.")


def _add_request_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the forecast").add_argument
    add("--horizon", type=int, metavar="N", help="steps ahead (6), or periods with --per (2)")
    add("--per", choices=("month", "quarter", "year"), help="forecast each period's average")
    add(
        "--levels",
        type=parse_percentiles,
        metavar="P,P",
        help="percentiles besides 10 and 90: 5,95",
    )
    for side in ("above", "below"):
        summary = f"the probability of ending {side} this; repeatable"
        add(f"--{side}", type=float, action="append", metavar="PRICE", help=summary)
    add("--out", default="report", metavar="DIR", help="the report's directory (report)")
    add("--title", metavar="TEXT", help="what the report calls the prices: 'Copper, $ a tonne'")
    add("--previous", metavar="DIR", help="an earlier report, to show revisions and outcomes")


def _add_budget_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("budgets and scenarios")
    group.add_argument("--fiscal-start", metavar="MONTH", help="with --per: a year's first month")
    add = partial(group.add_argument, action="append")
    add("--weight", metavar="NAME=NUMBER", help="a series' amount in the basket; repeatable")
    add("--scenario", metavar="FILE", help="future values of drivers, for a what-if; repeatable")
    summary = "the probability of reaching this at any step; repeatable"
    add("--touch", type=float, metavar="PRICE", help=summary)


def _add_model_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the model").add_argument
    add("--model", metavar="NAME", help="use this model, whatever its backtest shows")
    add("-cd", "--config-dir", metavar="DIR", help="a directory with your own model/NAME.yaml")
    add("--save", metavar="FILE", help="save the fitted model")
    add("--load", metavar="FILE", help="forecast with a saved model, without fitting")


def parse_percentiles(text: str) -> list[float]:
    return [float(item) for item in text.split(",")]
