"""The arguments that `run`, `audit` and `profile` share."""

__lazy_modules__ = ["commodax.benchmark.sweep.sweep"]

import argparse

from commodax.benchmark.cli.flags import add_data_flags, get_data_flags
from commodax.benchmark.sweep.sweep import Sweep

KEYS_HELP = """\
keys (KEY=VALUE, or KEY=A,B,C with -m):
  data        a dataset's name (crude_monthly); for your own data, use --file
  model       no_change, ridge (default), arima, auto, lstm, metl, mlp, dual_lstm, ...
  optimizer   of mlp: mfo (default), gbmfo, rwmfo, pso, hho, jaya, random_search, adam
  protocol    causal (default), or paper, which looks ahead
  split       the share of dates to train on (0.8), or the first test date
  horizon     steps ahead (1)
  train.loss  mse (default), mae or pinball
  seed, repeats, lookback, refit, train.epochs, train.optimizer, decomposition,
  select, device, store
  hydra/sweeper=swarm   tune the swept keys on the validation tail
  experiment  a whole grid: quick, metl, metl_equal, swarm, stone

`commodax run --cfg job` shows every key, and a name that is unknown lists those that are known.
"""


def add_sweep_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = KEYS_HELP
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")
    parser.add_argument("--file", help="a price file, in place of data=")
    parser.add_argument("-m", "--multirun", action="store_true", help="run each value of a sweep")
    parser.add_argument("-cd", "--config-dir", metavar="DIR", help="a directory of your own YAML")
    parser.add_argument("-cn", "--config-name", default="config", help="another main YAML file")
    add_data_flags(parser)


def create_sweep(args: argparse.Namespace) -> Sweep:
    return Sweep(
        args.overrides,
        multirun=args.multirun,
        file=args.file,
        flags=get_data_flags(args),
        config_dir=args.config_dir,
        config_name=args.config_name,
    )
