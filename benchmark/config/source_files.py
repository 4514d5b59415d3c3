"""The Python files that a user's model may load, found without running them."""

import ast
import functools
import importlib.util
import re
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from commodax.benchmark.store.identity import BUILT_IN_PACKAGES

STANDARD_LIBRARY = [Path(sysconfig.get_path(name)) for name in ("stdlib", "platstdlib")]
# Functions that load code by a name or path that is known only at run time.
LOADER_FUNCTIONS = frozenset(
    {"__import__", "import_module", "spec_from_file_location", "SourceFileLoader", "exec"}
    | {"run_module", "run_path", "resolve_name", "get_class", "get_method", "get_object"}
)


@dataclass(frozen=True)
class References:
    """What one source text refers to."""

    packages: frozenset[str] = frozenset()  # top-level names in import statements
    strings: frozenset[str] = frozenset()  # literals, any of which a loader may be given
    uses_loader: bool = False
    computes_names: bool = False  # whether a loader has an argument that is not a literal


@functools.lru_cache(maxsize=1024)
def parse_references(source: bytes) -> References:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):  # Python cannot import it either.
        return References()
    modules, loaders = set(), set(LOADER_FUNCTIONS)
    for node in nodes:
        if isinstance(node, ast.Import):
            modules |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules.add(node.module)
            loaders |= {a.asname for a in node.names if a.asname and a.name in LOADER_FUNCTIONS}
    loader_calls = [
        node
        for node in nodes
        if isinstance(node, ast.Call)
        and getattr(node.func, "attr", getattr(node.func, "id", None)) in loaders
    ]
    arguments = [
        a for call in loader_calls for a in (*call.args, *(k.value for k in call.keywords))
    ]
    constants = [node.value for node in nodes if isinstance(node, ast.Constant)]
    return References(
        packages=frozenset(map(get_top_package, modules)),
        strings=frozenset(value for value in constants if isinstance(value, str)),
        uses_loader=bool(loader_calls),
        computes_names=not all(isinstance(argument, ast.Constant) for argument in arguments),
    )


def get_top_package(dotted_name: str) -> str:
    return dotted_name.partition(".")[0]


def is_own_package(package: str) -> bool:
    """Whether a top-level name is the user's code, and neither installed nor built in."""
    return package not in BUILT_IN_PACKAGES and any(
        not is_installed_path(location) for location in _find_locations(package)
    )


def is_installed_path(path: Path) -> bool:
    """Whether `path` is in the standard library or in an installed package."""
    return bool({"site-packages", "dist-packages"} & set(path.parts)) or any(
        path.is_relative_to(directory) for directory in STANDARD_LIBRARY
    )


def list_package_files(package: str) -> list[Path]:
    """The Python files of a top-level module or package."""
    locations = _find_locations(package)
    return sorted(f for p in locations for f in (p.rglob("*.py") if p.is_dir() else [p]))


def resolve_code_name(text: str, directories: Iterable[Path]) -> list[Path]:
    """The user's Python files that `text` names as a module, or as a path in `directories`."""
    package = re.split(r"[.:]", text)[0]
    files = list_package_files(package) if is_own_package(package) else []
    for path in (directory / text for directory in directories if text.strip("./")):
        with suppress(OSError, ValueError):  # Most strings are not paths.
            if path.is_dir():
                files += path.glob("*.py")
            elif path.suffix == ".py" and path.is_file():
                files.append(path)
    return files


def _find_locations(package: str) -> list[Path]:
    if package == "__main__" or not package or "." in package:
        return []
    try:
        spec = importlib.util.find_spec(package)
    except ValueError:  # a module created in memory
        return []
    if spec and spec.submodule_search_locations:
        return [Path(directory) for directory in spec.submodule_search_locations]
    return [Path(spec.origin)] if spec and spec.has_location and spec.origin else []
