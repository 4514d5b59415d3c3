"""A hash of the code behind a user's model, so that an edit never serves stale results."""

import functools
import hashlib
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import NamedTuple

from hydra.utils import get_object

from commodax.benchmark.config.loaded_code import LoadedCode
from commodax.benchmark.config.source_files import (
    get_top_package,
    is_own_package,
    list_package_files,
    parse_references,
    resolve_code_name,
)
from commodax.benchmark.store.components import Settings
from commodax.benchmark.store.identity import list_own_targets

CONSTRUCTOR_PREFIXES = (
    "model.",
    "optimizer.",
    "select.",
    "decomposition.",
)  # of settings that reach user code

# By target, with its module's spec. Inspected once for each import, since running a model may
# reassign its globals.
_loaded_code: dict[str, tuple[object, LoadedCode]] = {}
# By file: the spec of its module, if it was imported, and the text that was first read with it.
_first_texts: dict[Path, tuple[object, bytes]] = {}


class SourceHash(NamedTuple):
    digest: str | None  # None if all the code is built in
    names: tuple[str, ...]  # the values among the settings that name the hashed code


def compute_source_hash(settings: Settings) -> SourceHash:
    """The hash of all code that `settings` name and that is not built in."""
    targets = list_own_targets(settings)
    if not targets:
        return SourceHash(None, ())
    arguments = {
        item
        for name, value in settings.items()
        if name.startswith(CONSTRUCTOR_PREFIXES) and not name.endswith("._target_")
        for item in (value if isinstance(value, list) else [value])
        if isinstance(item, str)
    }
    parts, code_arguments = [], set()
    for target in targets:
        loaded, package = _inspect_target(target), get_top_package(target)
        if package == "__main__" or is_own_package(package):
            sources = _SourceCollector(arguments)
            sources.add_loaded_code(package, loaded)
            code_arguments |= sources.code_arguments
            digest = _hash_repr(sorted(sources.texts.values()))
        else:
            digest = hash_installed_package(package)
        parts.append(repr((digest, sorted(loaded.facts))))
    return SourceHash(_hash_repr(parts)[:20], (*targets, *sorted(code_arguments - set(targets))))


def compute_packages_hash(packages: Iterable[str]) -> str:
    """The hash of the files of those `packages` that are the user's, and of what they import."""
    sources = _SourceCollector(set())
    for package in filter(is_own_package, packages):
        sources.add_loaded_code(package, LoadedCode())
    return _hash_repr(sorted(sources.texts.values()))


@dataclass
class _SourceCollector:
    """Reads the user's files that a model imports or may load, transitively."""

    arguments: set[str]  # the strings that the model is constructed with
    code_arguments: set[str] = field(default_factory=set)  # those of them that name code
    texts: dict[Path, tuple[str, bytes]] = field(default_factory=dict)  # with the file's name

    def add_loaded_code(self, package: str, loaded: LoadedCode) -> None:
        for name in {package, *loaded.packages}:
            self._add_files(list_package_files(name))
        for source in loaded.script_sources:
            self._add_references(source, None)

    def _add_files(self, files: list[Path]) -> None:
        for file in files:
            if (path := file.resolve()) not in self.texts and path.is_file():
                texts = _read_texts(path, self._module_specs.get(str(file)))
                self.texts[path] = file.name, b"\0".join(texts)
                for text in texts:
                    self._add_references(text, file)

    def _add_references(self, source: bytes, file: Path | None) -> None:
        references = parse_references(source)
        for package in filter(is_own_package, references.packages):
            self._add_files(list_package_files(package))
        if not references.uses_loader:
            return
        directory = file.parent if file else Path.cwd()
        names = set(references.strings)
        if references.computes_names:  # It may load any module beside it, or any that it is given.
            self._add_files(list(directory.glob("*.py")))
            names |= self.arguments
        for name in names:
            if files := resolve_code_name(name, {directory, Path.cwd()}):
                self.code_arguments |= {name} & self.arguments
                self._add_files(files)

    @functools.cached_property
    def _module_specs(self) -> dict[str, object]:
        """The spec of each imported module, by its file."""
        namespaces = (getattr(module, "__dict__", {}) for module in list(sys.modules.values()))
        specs = (namespace.get("__spec__") for namespace in namespaces)
        return {spec.origin: spec for spec in specs if isinstance(spec, ModuleSpec) and spec.origin}


def _read_texts(path: Path, spec: object) -> list[bytes]:
    """The file's text, preceded by its earlier text if that is what the process may have loaded."""
    text = path.read_bytes().replace(b"\r\n", b"\n")
    first_spec, first_text = _first_texts.get(path, (None, text))
    if spec is None or (first_spec is not None and first_spec is not spec):
        first_text = text
    _first_texts[path] = spec, first_text
    return [text] if text == first_text else [first_text, text]


def _inspect_target(target: str) -> LoadedCode:
    module_name = target
    while "." in module_name and module_name not in sys.modules:
        module_name = module_name.rpartition(".")[0]
    spec = getattr(sys.modules.get(module_name), "__spec__", None)
    if module_name == "__main__" or _loaded_code.get(target, (False,))[0] is not spec:
        loaded = LoadedCode()
        loaded.visit(target, get_object(target))
        _loaded_code[target] = spec, loaded
    return _loaded_code[target][1]


@functools.cache
def hash_installed_package(package: str) -> str:
    """The same value as in release 0.1.0, so that its runs of third-party models keep their key."""
    return _hash_repr([(package, [file.read_bytes() for file in list_package_files(package)])])


def _hash_repr(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()
