"""Split prices into modes, and plot the modes and their spectra.

commodax decompose prices.csv --out modes
commodax decompose iron_ore_daily --modes auto --alpha 2000
commodax decompose prices.csv decomposition=ceemdan decomposition.trials=50
"""

__lazy_modules__ = [
    "commodax.benchmark.data",
    "commodax.benchmark.data.input_files",
    "commodax.benchmark.decomposition",
    "commodax.benchmark.report.decomposition",
    "commodax.benchmark.report.spreadsheet",
]

import argparse
from pathlib import Path

from commodax.benchmark.cli.flags import add_data_flags, get_data_flags
from commodax.benchmark.data import build_data_config
from commodax.benchmark.data.input_files import list_input_files
from commodax.benchmark.decomposition import decompose
from commodax.benchmark.io.files import check_outputs, match_csv_columns, stage_outputs
from commodax.benchmark.report.decomposition import format_summary, render_plots
from commodax.benchmark.report.spreadsheet import write_csv

# By setting: its type, placeholder and help. `--NAME VALUE` means `decomposition.NAME=VALUE`.
OPTION_FLAGS = {
    "modes": (str, "K|auto", "the number of modes; for vmd, the dataset's own or auto"),
    "alpha": (float, "X", "vmd: the higher, the narrower each mode's band"),
    "tau": (float, "X", "vmd: the dual ascent's step; 0 leaves noise in the residual"),
    "init": (str, "NAME", "vmd: the initial frequencies, zero, uniform or random"),
    "tol": (float, "X", "vmd: stop when the modes' relative change is below this"),
    "max_iterations": (int, "N", "vmd: stop after this many iterations"),
    "trials": (int, "N", "eemd, ceemdan: the number of noise realizations"),
    "noise": (float, "X", "eemd, ceemdan: the noise's relative standard deviation"),
    "seed": (int, "N", "of the noise, or of vmd's --init random"),
    "wavelet": (str, "NAME", "wavelet: haar, db4, sym8 or another of PyWavelets"),
    "embedding": (int, "L", "ssa: the length of the lagged vectors"),
}
TABLE_FILES = {
    "modes.csv": match_csv_columns("value", "mode_1", "residual"),
    "summary.csv": match_csv_columns("mode", "frequency", "variance_share"),
    "choice.csv": match_csv_columns("modes", "separation", "chosen"),
}


def main(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    parser.add_argument("data", metavar="FILE|DATASET", help="the prices")
    parser.add_argument(
        "overrides", nargs="*", metavar="KEY=VALUE", help="decomposition=NAME and its settings"
    )
    parser.add_argument(
        "--out", type=Path, default="modes", metavar="DIR", help="the output directory (modes)"
    )
    _add_decomposition_flags(parser)
    add_data_flags(parser)
    args = parser.parse_intermixed_args(argv)

    config = build_data_config(args.data, **get_data_flags(args))
    values = {name: getattr(args, name) for name in (*OPTION_FLAGS, "dc")}
    overrides = [f"decomposition.{name}={v}" for name, v in values.items() if v is not None]
    result = decompose(
        config,
        decomposition=args.decomposition,
        overrides=[*args.overrides, *overrides],
        config_dir=args.config_dir,
    )
    outputs = {args.out / name: predicate for name, predicate in TABLE_FILES.items()}
    check_outputs("--out", outputs, list_input_files(args.data, config))
    all_tables = zip(TABLE_FILES, (result.modes, result.summary, result.choice), strict=True)
    tables = {name: table for name, table in all_tables if table is not None}
    images = render_plots(result)
    with stage_outputs(args.out) as directory:
        for name, table in tables.items():
            write_csv(table, directory / name)
        for name, image in images.items():
            (directory / name).write_bytes(image)
    if result.choice is None and (args.out / "choice.csv").exists():
        for name in ("choice.csv", "choice.png"):  # They describe the VMD that was just replaced.
            (args.out / name).unlink(missing_ok=True)
    print(format_summary(result))
    print(f"\nWrote {', '.join(tables)} and {len(images)} plots to {args.out}.")


def _add_decomposition_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("decomposition (defaults: docs/decompositions.md)").add_argument
    add(
        "--decomposition",
        default="vmd",
        metavar="NAME",
        help="vmd (the default), emd, eemd, ceemdan, wavelet, ssa or your own",
    )
    add("-cd", "--config-dir", metavar="DIR", help="a directory with decomposition/NAME.yaml")
    for name, (parse, placeholder, summary) in OPTION_FLAGS.items():
        add(f"--{name.replace('_', '-')}", type=parse, metavar=placeholder, help=summary)
    add("--dc", action="store_const", const=True, help="vmd: hold the first mode at frequency 0")
