"""Error messages that locate a failure in the user's own code."""

import sys
import traceback
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from commodax.optimizers.errors import ConfigError, DataError, InputError

MAX_FRAMES = 20


class JobError(InputError):
    """Some jobs of a command failed. The message lists each one's cause."""


def is_user_error(error: BaseException, user_packages: Collection[str] = ()) -> bool:
    """Whether `error` reports invalid input or comes from the user's code. Any other is a bug."""
    return isinstance(error, InputError | OSError) or bool(list_user_frames(error, user_packages))


def describe_error(error: BaseException, user_packages: Collection[str] = ()) -> str:
    """A summary of `error`, followed by its traceback's frames in the user's code, if any.

    That is all code outside commodax, the standard library and site-packages, and the installed
    top-level packages `user_packages`.
    """
    if isinstance(error, SystemExit):
        summary = f"the model's code called sys.exit({error.code!r})"
    else:
        has_message = isinstance(error, ValueError | OSError) and str(error)
        summary = str(error) if has_message and is_user_error(error, user_packages) else repr(error)
    frames = traceback.StackSummary.from_list(list_user_frames(error, user_packages))
    return "\n".join([summary, *"".join(frames.format()).splitlines()])


def list_user_frames(
    error: BaseException, user_packages: Collection[str] = ()
) -> list[tuple[str, int, str, str]]:
    """(file, line number, function, source) of the user's frames, through chained causes."""
    frames = []
    for cause in _iterate_causes(error):
        for frame, line_number in traceback.walk_tb(cause.__traceback__):
            if _is_user_frame(frame, user_packages):
                code = frame.f_code
                frames.append(traceback.FrameSummary(code.co_filename, line_number, code.co_name))
        if isinstance(cause, SyntaxError) and cause.filename:  # The module never got a frame.
            frames.append(traceback.FrameSummary(cause.filename, cause.lineno, "<module>"))
    return [
        (_shorten_path(frame.filename), frame.lineno or 0, frame.name, frame.line or "")
        for frame in frames[-MAX_FRAMES:]
    ]


@contextmanager
def convert_system_exit() -> Iterator[None]:
    """Turn `sys.exit` in a user's model into JobError, so that it cannot look like success."""
    try:
        yield
    except SystemExit as error:
        raise JobError(describe_error(error).partition("\n")[0]) from error


@contextmanager
def prefix_errors(prefix: str) -> Iterator[None]:
    """Raise the ValueError of a model's `check` as an InputError that starts with `prefix`."""
    try:
        yield
    except ValueError as error:
        error_type = DataError if isinstance(error, DataError) else ConfigError
        raise error_type(f"{prefix}: {error}") from error


def _iterate_causes(error: BaseException) -> Iterator[BaseException]:
    visited: set[int] = set()
    cause: BaseException | None = error
    while cause is not None and id(cause) not in visited:
        visited.add(id(cause))
        yield cause
        cause = cause.__cause__


def _is_user_frame(frame: FrameType, user_packages: Collection[str]) -> bool:
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    path = Path(frame.f_code.co_filename)
    if package == "__main__":  # A notebook's cell may have no file.
        return True
    # Generated, frozen and Cython code has no absolute path.
    if package == "commodax" or package in sys.stdlib_module_names or not path.is_absolute():
        return False
    return package in user_packages or not {"site-packages", "dist-packages"} & set(path.parts)


def _shorten_path(filename: str) -> str:
    """Failures are stored, and a store may be shared, so messages hold no absolute path."""
    path = Path(filename)
    roots = [Path.cwd(), *sorted((Path(entry) for entry in sys.path if entry), reverse=True)]
    return next((str(path.relative_to(r)) for r in roots if path.is_relative_to(r)), path.name)
