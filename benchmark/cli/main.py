"""The `commodax` command. It imports only the module of the command that is requested."""

__lazy_modules__ = ["commodax.benchmark.errors"]

import argparse
import atexit
import gc
import importlib
import io
import logging
import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from commodax.benchmark.errors import describe_error, is_user_error

COMMANDS = {
    "run": "train, score and store models, and print the board",
    "leaderboard": "rank what a store holds, as HTML, CSV, Markdown and LaTeX",
    "forecast": "forecast beyond the last date, with a range and a verdict",
    "inspect": "show what was read from a file, and how",
    "decompose": "split a series into VMD modes, with plots",
    "audit": "check whether models look ahead (exit 1 if one does)",
    "runs": "list, show, delete or export the runs of a store",
    "profile": "show where a run's time and memory go",
    "fetch": "download a dataset into the cache",
}


class _ParserExit(SystemExit):
    """argparse's exit after --help or a usage error, as distinct from a model's `sys.exit`."""


class _CommandParser(argparse.ArgumentParser):
    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        print(message or "", end="", file=sys.stderr)
        raise _ParserExit(status)


class _StderrHandler(logging.StreamHandler):
    """Looks up `sys.stderr` for each record, because progress bars redirect it."""

    def emit(self, record: logging.LogRecord) -> None:
        self.stream = sys.stderr
        super().emit(record)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. Returns 0 for success, 2 for any error and 1 for a leak found by audit."""
    argv = list(sys.argv[1:] if argv is None else argv)
    name = _create_parser().parse_args(argv[:1]).command
    _configure_process(argv)
    try:
        command = importlib.import_module(f"commodax.benchmark.cli.{name}")
        parser = _CommandParser(
            prog=f"commodax {name}",
            description=command.__doc__,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        with _log_to_stderr():
            status = command.main(parser, argv[1:]) or 0
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        print("commodax: interrupted", file=sys.stderr)
    except _ParserExit:
        raise
    except (Exception, SystemExit) as error:
        # A reader such as `head` has closed the pipe. rich turns that error into SystemExit.
        if any(isinstance(cause, BrokenPipeError) for cause in (error, error.__context__)):
            # Python flushes stdout at exit, which would fail again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        else:
            _print_error(error)
    return 2


def _configure_process(argv: list[str]) -> None:
    """Process-wide settings, which libraries read when they are imported."""
    # Jobs share the cores, and a result must not depend on how many threads summed it.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if [argument for argument in argv if argument.startswith("device=")] == ["device=cpu"]:
        os.environ.setdefault("JAX_PLATFORMS", "cpu")  # No worker initializes an accelerator.
    gc.set_threshold(100_000)  # Imports, composition and tracing make objects, and little garbage.
    atexit.register(gc.freeze)  # The final collection over JAX and pandas would take a second.
    if isinstance(sys.stdout, io.TextIOWrapper):  # The console's encoding may lack a character.
        sys.stdout.reconfigure(errors="backslashreplace")


@contextmanager
def _log_to_stderr() -> Iterator[None]:
    """Print the package's log records from level INFO, as bare messages."""
    logger, handler = logging.getLogger("commodax"), _StderrHandler()
    previous_level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)


def _print_error(error: BaseException) -> None:
    message = describe_error(error)
    if os.environ.get("COMMODAX_TRACEBACK"):
        traceback.print_exception(error)
    elif not is_user_error(error):
        message = f"unexpected {message} (COMMODAX_TRACEBACK=1 prints the traceback)"
    print(f"commodax: error: {message}", file=sys.stderr)


def _create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="commodax",
        description="Which model forecasts this commodity price, and does it beat no-change?",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser
