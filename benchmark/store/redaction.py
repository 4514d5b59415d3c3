"""Removes absolute paths from what is stored, since stores and saved models are shared."""

import hashlib
import os
import re
from functools import lru_cache
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

_ROOT = r"(?:~?/|[A-Za-z]:[\\/]|\\\\)"
# In quotes a path may hold spaces. Elsewhere only a directory's name may, and only single ones.
_QUOTED_PATH = re.compile(rf"""(?<=(['"])){_ROOT}(?:(?!\1).)+(?=\1)""")
_BARE_PATH = re.compile(
    rf"""(?:(?<=^)|(?<=[\s(\[=,])|file://){_ROOT}(?:[^\s\\/'",:;]+(?: [^\s\\/'",:;]+)?[\\/]+)+"""
)


def redact_text(text: str) -> str:
    """`text` with paths under the working directory made relative, and others cut to their name."""
    for directory, replacement in ((Path.cwd(), ""), (os.path.expanduser("~"), "~/")):  # noqa: PTH111
        prefix = str(directory).rstrip(os.sep)
        if len(Path(prefix).parts) > 1:
            text = re.sub(rf"(?<![\w.]){re.escape(prefix + os.sep)}", replacement, text)
    text = _QUOTED_PATH.sub(lambda match: PureWindowsPath(match[0]).name, text)
    return _BARE_PATH.sub("", text)


def redact_values(value: Any, memo: dict[int, Any] | None = None) -> Any:
    """Nested dicts and lists, with each absolute path replaced by `NAME#HASH`.

    The hash is of the whole path, so that settings which differ only in a directory still differ.
    `memo` caches dicts' results by `id` over several calls, during which they must stay alive.
    """
    if isinstance(value, dict):
        memo = {} if memo is None else memo
        if id(value) not in memo:
            memo[id(value)] = {name: redact_values(item, memo) for name, item in value.items()}
        return memo[id(value)]
    if isinstance(value, list):
        return [redact_values(item) for item in value]
    if isinstance(value, str) and _is_absolute_path(value.removeprefix("file://")):
        return f"{PureWindowsPath(value).name}#{hashlib.sha256(value.encode()).hexdigest()[:8]}"
    return value


def get_redacted_name(text: str) -> str | None:
    """The `NAME` of a path that `redact_values` replaced by `NAME#HASH`, or None for other text."""
    match = re.fullmatch(r"([^/\\]+)#[0-9a-f]{8}", text)
    return match[1] if match else None


@lru_cache(maxsize=1024)  # Every seed of a job has the same strings.
def _is_absolute_path(text: str) -> bool:
    paths = PurePosixPath(text), PureWindowsPath(text)
    return any(path.is_absolute() and len(path.parts) > 1 for path in paths)
