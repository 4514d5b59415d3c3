"""Refit each model with later data perturbed, and report whether an earlier forecast changed.

It takes the arguments of `run`, and its result shows on the leaderboard's rows. With --forecast, it
audits `commodax forecast` instead: see `commodax audit --forecast --help`.
The exit status is 1 if a model looks ahead.
"""

__lazy_modules__ = [
    "commodax.benchmark.api.audit",
    "commodax.benchmark.evaluation.audit",
    "commodax.benchmark.report.audit",
    "commodax.benchmark.sweep.audit",
    "pandas",
]

import argparse

import pandas as pd

from commodax.benchmark.api.audit import audit_forecast
from commodax.benchmark.cli.flags import add_data_flags, get_data_flags
from commodax.benchmark.cli.sweeps import add_sweep_arguments, create_sweep
from commodax.benchmark.errors import JobError
from commodax.benchmark.evaluation.audit import FAILED, LOOKS_AHEAD
from commodax.benchmark.report.audit import format_audits, format_sweep_audits
from commodax.benchmark.sweep.audit import audit_sweep


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    parser.add_argument("--forecast", action="store_true", help="audit `forecast`, and not `run`")
    if "--forecast" in argv:
        audits = _audit_forecast(parser, argv)
        print(format_audits(audits))
    else:
        add_sweep_arguments(parser)
        audits = audit_sweep(create_sweep(parser.parse_intermixed_args(argv)))
        print(format_sweep_audits(audits))
    if (audits["result"] == LOOKS_AHEAD).any():
        return 1
    if (audits["result"] == FAILED).any():
        raise JobError("some models could not be audited")
    return 0


def _audit_forecast(parser: argparse.ArgumentParser, argv: list[str]) -> pd.DataFrame:
    add = parser.add_argument
    add("data", metavar="FILE|DATASET", help="the prices")
    add("overrides", nargs="*", metavar="KEY=VALUE", help="settings of --model")
    add("--horizon", type=int, metavar="N", help="as for `forecast`")
    add("--per", choices=("month", "quarter"), help="as for `forecast`")
    add("--model", metavar="NAME", help="audit this model, and not the default candidates")
    add("-cd", "--config-dir", metavar="DIR", help="a directory with your own model/NAME.yaml")
    add_data_flags(parser)
    args = parser.parse_intermixed_args(argv)
    options = {name: getattr(args, name) for name in ("per", "model", "overrides", "config_dir")}
    return audit_forecast(args.data, args.horizon, **options, **get_data_flags(args))
