"""Show where the time and memory of a run or a sweep go.

It takes the arguments of `run`, gives each job a new process, and does not use the store.
"""

__lazy_modules__ = [
    "commodax.benchmark.profiling.measurement",
    "commodax.benchmark.report.profile",
    "commodax.benchmark.report.profile_comparison",
]

import argparse
from pathlib import Path

from commodax.benchmark.cli.sweeps import add_sweep_arguments, create_sweep
from commodax.benchmark.errors import JobError
from commodax.benchmark.io.files import check_outputs, stage_outputs
from commodax.benchmark.profiling.measurement import profile_sweep
from commodax.benchmark.report.profile import format_profile, label_jobs, plot_profile
from commodax.benchmark.report.profile_comparison import compare_profiles, read_profile


def main(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    add_sweep_arguments(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="for profile.json and profile.png")
    parser.add_argument("--warm", action="store_true", help="fill the compile cache first")
    parser.add_argument("--trace", action="store_true", help="add traces for Perfetto to --out")
    parser.add_argument(
        "--scale", choices=("seeds", "length", "population"), help="run each job at four sizes"
    )
    parser.add_argument(
        "--compare",
        nargs=2,
        type=Path,
        metavar=("BEFORE", "AFTER"),
        help="compare two profiles that --out wrote, and run nothing",
    )
    args = parser.parse_intermixed_args(argv)
    if args.compare:
        if args.overrides or args.file or args.out or args.warm or args.scale or args.trace:
            parser.error("--compare takes two saved profiles, and no other argument")
        print(compare_profiles(*map(read_profile, args.compare)))
        return
    if args.trace and not args.out:
        parser.error("--trace needs --out")
    sweep = create_sweep(args)
    if args.out:
        outputs = dict.fromkeys(args.out / name for name in ("profile.json", "profile.png"))
        check_outputs("--out", outputs, [Path(args.file)] if args.file else [])

    profile = profile_sweep(
        sweep, args.warm, args.scale, args.out / "traces" if args.trace else None
    )
    failed = profile["error"].notna()
    if not failed.all():
        print(format_profile(profile[~failed]))
    if args.out and not failed.all():
        with stage_outputs(args.out) as directory:
            profile.to_json(directory / "profile.json", orient="records", indent=2)
            plot_profile(profile[~failed], args.scale, directory / "profile.png")
        print(f"Wrote profile.json and profile.png{' and traces/' * args.trace} in {args.out}")
    if failed.any():
        lines = label_jobs(profile)[failed] + ": " + profile["error"][failed]
        raise JobError("\n  ".join(["these jobs failed:", *lines]))
