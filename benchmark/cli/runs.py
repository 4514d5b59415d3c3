"""List, show, delete or export the runs of a store.

commodax runs list results --board crude_monthly
commodax runs show results 3f2a91c0
commodax runs delete results --model lstm --failed
commodax runs export results 3f2a91c0-2 --out lstm_seed_2
"""

__lazy_modules__ = [
    "commodax.benchmark.api.runs",
    "commodax.benchmark.report.runs",
    "commodax.benchmark.runs.deletion",
    "commodax.benchmark.runs.selection",
    "commodax.benchmark.store",
]

import argparse
import sys
from typing import Any

from commodax.benchmark.api.runs import export_run
from commodax.benchmark.report.runs import (
    format_deletion,
    format_run,
    format_run_count,
    format_run_groups,
)
from commodax.benchmark.runs.deletion import plan_deletion
from commodax.benchmark.runs.selection import read_run_groups, select_one_group, select_run_groups
from commodax.benchmark.store import Store
from commodax.optimizers.errors import ConfigError

ACTIONS = {
    "list": "print a line for each key, with its model, seeds and status",
    "show": "print one run's settings, device, timings and audit",
    "delete": "print the selected runs, ask, and remove them",
    "export": "write one run's configuration, forecasts, curves, weights, modes and predictors",
}
EXPORT_FLAGS = ("out", "file", "config_dir", "stored_only")


def main(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    epilog = "\n".join(f"  {name:8}{summary}" for name, summary in ACTIONS.items())
    parser.epilog = f"actions:\n{epilog}"
    _add_arguments(parser)
    args = parser.parse_intermixed_args(argv)
    for flag, action in (("yes", "delete"), *((name, "export") for name in EXPORT_FLAGS)):
        if getattr(args, flag) and args.action != action:
            parser.error(f"--{flag.replace('_', '-')} applies only to {action}")
    criteria = {"models": args.model, "boards": args.board}
    criteria |= {"failed": args.failed, "superseded": args.superseded}
    store = Store(args.store)
    if args.action == "delete":
        _delete_runs(store, args.runs, criteria, args.yes)
    elif args.action == "list":
        print(format_run_groups(select_run_groups(read_run_groups(store), args.runs, **criteria)))
    else:
        group = select_one_group(read_run_groups(store), args.runs, **criteria)
        if args.action == "show":
            print(format_run(group, store.read_audits().get(group.key)))
        else:
            _export_run(args, f"{group.key}-{group.records[0].seed}")


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=ACTIONS)
    parser.add_argument(
        "store", nargs="?", default="results", metavar="STORE", help="default: results"
    )
    parser.add_argument(
        "runs", nargs="*", metavar="RUN", help="KEY or KEY-SEED; a key's first 4 digits may do"
    )
    group = parser.add_argument_group("selection, in addition to RUN or in its place")
    repeatable: dict[str, Any] = {"action": "append", "default": []}
    group.add_argument("--model", **repeatable, metavar="NAME", help="such as lstm or mlp-pso")
    group.add_argument("--board", **repeatable, metavar="NAME", help="a board's id or dataset")
    group.add_argument("--failed", action="store_true", help="only failed runs")
    group.add_argument("--superseded", action="store_true", help="only runs that no board shows")
    group = parser.add_argument_group("delete")
    group.add_argument("-y", "--yes", action="store_true", help="do not ask")
    group = parser.add_argument_group("export")
    group.add_argument("--out", metavar="DIR", help="a new or empty directory (run-KEY-SEED)")
    group.add_argument("--file", **repeatable, help="a data file of the run that has moved")
    group.add_argument("-cd", "--config-dir", metavar="DIR", help="the YAML of your own model")
    group.add_argument(
        "--stored-only", action="store_true", help="do not refit: no weights, modes or predictors"
    )


def _delete_runs(store: Store, run_ids: list[str], criteria: dict[str, Any], yes: bool) -> None:
    if not (run_ids or any(criteria.values())):
        raise ConfigError(
            "name the runs to delete: RUN, --model, --board, --failed or --superseded"
        )
    groups = read_run_groups(store)
    deletion = plan_deletion(store, select_run_groups(groups, run_ids, **criteria), groups)
    print(format_deletion(deletion), flush=True)
    count = format_run_count(deletion.run_count)
    if not yes:
        print(f"Delete {count}? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise ConfigError("nothing was deleted: answer y, or pass --yes")
    deletion.delete_files()
    print(f"Deleted {count}.")


def _export_run(args: argparse.Namespace, run_id: str) -> None:
    out = args.out or f"run-{run_id}"
    options = {name: getattr(args, name) for name in ("file", "config_dir", "stored_only")}
    paths = export_run(args.store, run_id, out, **options)
    print(f"Wrote {', '.join(path.name for path in paths)} to {out}.")
