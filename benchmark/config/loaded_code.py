"""What the files of a user's model do not show: the state of its code in this process.

A class in a script or notebook has no importable file, a module may have been edited since its
import, and a constant may have been reassigned.
"""

import dis
import functools
import inspect
import linecache
import textwrap
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType, FunctionType, ModuleType
from typing import Any

from commodax.benchmark.config.source_files import get_top_package, is_own_package

PLAIN_TYPES = bool | int | float | str | bytes


@dataclass
class LoadedCode:
    """The user's classes, functions and constants that one object leads to."""

    facts: set[str] = field(default_factory=set)  # constants, and code that no hashed file holds
    script_sources: set[bytes] = field(default_factory=set)  # of functions in `__main__`
    packages: set[str] = field(default_factory=set)  # the user's, that it refers to
    _visited: dict[int, Any] = field(default_factory=dict)

    def visit(self, label: str, value: Any) -> None:
        """Add `value`, which was found under the name `label`."""
        if isinstance(value, PLAIN_TYPES):
            self.facts.add(f"{label} = {value!r}")
        elif isinstance(value, tuple):
            for index, item in enumerate(value):
                self.visit(f"{label}[{index}]", item)
        elif isinstance(value, property):
            self.visit(label, value.fget)
        elif isinstance(value, classmethod | staticmethod):
            self.visit(label, value.__func__)
        elif isinstance(value, functools.cached_property | functools.partial):
            self.visit(label, value.func)
        elif callable(value) and id(value) not in self._visited:
            self._visited[id(value)] = value
            self._visit_definition(value if isinstance(value, type) else inspect.unwrap(value))

    def _visit_definition(self, value: Any) -> None:
        if not self._add_package(getattr(value, "__module__", None) or "builtins"):
            return
        if isinstance(value, type):
            self.visit(f"{value.__qualname__}.__bases__", value.__bases__)
            for name, attribute in vars(value).items():
                # Which special attributes a class has depends on the Python version.
                if not name.startswith("__") or (callable(attribute) and "annotate" not in name):
                    self.visit(f"{value.__qualname__}.{name}", attribute)
        elif isinstance(value, FunctionType) and not _is_generated(value.__code__):
            self._visit_function(value)

    def _visit_function(self, function: FunctionType) -> None:
        code, label = function.__code__, function.__qualname__
        if not _matches_source(code):
            self.facts.add(f"{label}: {list(iterate_bytecode(code))}")
        elif function.__module__ == "__main__":
            source = textwrap.dedent(inspect.getsource(code))
            self.facts.add(f"{label}: {source}")
            self.script_sources.add(source.encode())
        self.visit(f"{label}.__defaults__", function.__defaults__)
        self.visit(f"{label}.__kwdefaults__", tuple((function.__kwdefaults__ or {}).values()))
        names = {n for c in iterate_code(code) for n in c.co_names if not n.startswith("__")}
        for name in names & list_global_names(code) & function.__globals__.keys():
            value = function.__globals__[name]
            self.visit(f"{function.__module__}.{name}", value)
            if isinstance(value, ModuleType) and self._add_package(value.__name__):
                for attribute in names & vars(value).keys():
                    self.visit(f"{value.__name__}.{attribute}", vars(value)[attribute])

    def _add_package(self, module_name: str) -> bool:
        """Whether the module is the user's."""
        package = get_top_package(module_name)
        if is_own_package(package):
            self.packages.add(package)
        return package in self.packages or package == "__main__"


def _is_generated(code: CodeType) -> bool:
    """Whether `dataclasses` wrote this method."""
    return code.co_qualname.startswith("__create_fn__")


def _matches_source(code: CodeType) -> bool:
    """Whether the source text of `code` exists, and still compiles to it."""
    linecache.checkcache(code.co_filename)
    return code in _compile_source("".join(linecache.getlines(code.co_filename)))


@functools.lru_cache(maxsize=64)
def _compile_source(source: str) -> frozenset[CodeType]:
    try:
        with warnings.catch_warnings(action="ignore"):  # The import has shown them already.
            return frozenset(iterate_code(compile(source, "<source>", "exec", dont_inherit=True)))
    except (SyntaxError, ValueError):
        return frozenset()


def list_global_names(code: CodeType) -> set[str]:
    """The globals that `code` reads. `co_names` also has attribute names, as in `self.rate`."""
    return {
        instruction.argval
        for nested in iterate_code(code)
        for instruction in dis.get_instructions(nested)
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
    }


def iterate_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from iterate_code(constant)


def iterate_bytecode(code: CodeType) -> Iterator[object]:
    for each in iterate_code(code):
        yield each.co_code, each.co_names
        for constant in each.co_consts:
            if not isinstance(constant, CodeType):
                yield sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant
