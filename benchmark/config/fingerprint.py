"""A content hash of a Python object: its data, and the user's code that it refers to.

`pickle` does not serve: it stores functions by name, and its bytes depend on object identity.
"""

import dataclasses
import dis
import functools
import hashlib
import logging
import sys
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from commodax.benchmark.config.loaded_code import iterate_bytecode, iterate_code, list_global_names
from commodax.benchmark.config.source_files import get_top_package, is_installed_path
from commodax.benchmark.config.source_hash import compute_packages_hash
from commodax.benchmark.store.components import REVISIONS

log = logging.getLogger(__name__)

SCALAR_TYPES = (type(None), bool, int, float, complex, str, type(...), type(NotImplemented))
PICKLE_PROTOCOL = 4  # Under 5, NumPy returns buffers in place of bytes.
# Generated class attributes, which follow from the others or hold caches.
IGNORED_CLASS_ATTRIBUTES = frozenset({"_abc_impl", "_parent_ref", "_state", "scope"})
# These define no computation, so referring to them does not make a model depend on revisions.
INTERFACE_MODULES = frozenset(
    f"commodax.models.{name}" for name in ("forecast", "forecaster", "history", "learner")
)


def compute_fingerprint(value: Any) -> str:
    """A hash that changes whenever `value`, or anything of the user's that it refers to, does."""
    hasher = _Hasher()
    hasher.add_value(value)
    hasher.add_token(compute_packages_hash(hasher.packages))
    return hasher.digest.hexdigest()


def is_flax_module(value: Any) -> bool:
    linen = sys.modules.get("flax.linen")  # No module can exist before Flax is imported.
    return linen is not None and isinstance(value, linen.Module)


def get_flax_fields(module: Any) -> dict[str, Any]:
    """A module's constructor arguments. Its other attributes include a serial number."""
    names = [field.name for field in dataclasses.fields(module) if field.name != "parent"]
    return {name: getattr(module, name) for name in names}


class _Hasher:
    """Traverses an object graph depth first. A library's functions and classes count by name."""

    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        self.packages: set[str] = set()  # the top-level packages that the user's code is in or uses
        self._visited: dict[int, tuple[int, Any]] = {}  # Holding each object keeps its id unique.

    def add_token(self, *parts: object) -> None:
        self.digest.update(ascii(parts).encode())

    def add_value(self, value: Any) -> None:
        value_type = type(value)
        if value_type in SCALAR_TYPES:
            self.add_token(value)
        elif value_type in (bytes, bytearray):
            self.add_token(hashlib.sha256(value).digest())
        elif value_type is tuple:  # Equal tuples may or may not be one object.
            self._add_items(value)
        elif id(value) in self._visited:
            self.add_token("reference", self._visited[id(value)][0])
        else:
            self._visited[id(value)] = len(self._visited), value
            self._add_object(value)

    def _add_items(self, items: Any) -> None:
        self.add_token(type(items).__name__, len(items))
        for item in items:
            self.add_value(item)

    def _add_object(self, value: Any) -> None:
        if type(value) is list:
            self._add_items(value)
        elif type(value) is dict:
            self.add_value(("dict", *value.items()))
        elif isinstance(value, set | frozenset):
            self.add_token("set", sorted(map(compute_fingerprint, value)))
        elif isinstance(value, ModuleType):
            self._add_name(value.__name__, "")
        elif isinstance(value, type):
            self._add_class(value)
        elif isinstance(value, FunctionType):
            self._add_function(value)
        elif is_flax_module(value):
            self.add_value((type(value), get_flax_fields(value)))
        elif isinstance(value, MethodType):
            self.add_value((value.__func__, value.__self__))
        elif isinstance(value, property):
            self.add_value((value.fget, value.fset))
        elif isinstance(value, functools.cached_property):
            self.add_value(value.func)
        elif _is_library_wrapper(value):
            # Its other attributes are caches, except such as the rule of a `jax.custom_jvp`.
            attributes = getattr(value, "__dict__", {}).values()
            self.add_value(
                (type(value), value.__wrapped__, *filter(_is_users_function, attributes))
            )
        else:
            self._add_reduced(value)

    def _add_reduced(self, value: Any) -> None:
        """Any other object, as the constructor call and state that pickling would store."""
        try:
            reduced = value.__reduce_ex__(PICKLE_PROTOCOL)
        except Exception:  # Each library raises its own type for an object that it cannot pickle.
            if name := _get_importable_name(value):
                return self._add_name(*name)
            log.warning(
                "The model refers to a %s, which cannot be hashed, so its runs are never reused",
                type(value).__name__,
            )
            return self.add_token(uuid.uuid4())
        if isinstance(reduced, str):
            return self._add_name(getattr(value, "__module__", None) or "builtins", reduced)
        self.add_value(tuple(list(p) if isinstance(p, Iterator) else p for p in reduced))

    def _add_name(self, module_name: str, name: str) -> None:
        self.add_token(module_name, name)
        if _is_users_module(module_name):
            self.packages.add(get_top_package(module_name))
        elif module_name.startswith("commodax.") and module_name not in INTERFACE_MODULES:
            self.add_token(sorted(item for item in REVISIONS.items() if item[1] > 1))

    def _add_class(self, cls: type) -> None:
        self._add_name(cls.__module__, cls.__qualname__)
        if _is_users_module(cls.__module__):
            self.add_value(cls.__bases__)
            for name, attribute in sorted(vars(cls).items()):
                is_special = name.startswith("__") and (
                    not callable(attribute) or "annotate" in name
                )
                is_slot = type(attribute).__name__ == "member_descriptor"
                if not (is_special or is_slot or name in IGNORED_CLASS_ATTRIBUTES):
                    self.add_value((name, attribute))

    def _add_function(self, function: FunctionType) -> None:
        # `functools.wraps` replaces `__module__`, so the globals identify whose code this is.
        code, module_name = function.__code__, function.__globals__.get("__name__", "__main__")
        self._add_name(module_name, code.co_qualname)
        if code.co_qualname.startswith("__create_fn__"):  # a method that `dataclasses` generated
            return
        if _is_users_module(module_name):
            self._add_code(code, function.__globals__)
            self.add_value(tuple(vars(function).items()))
        elif (name := _get_importable_name(function)) and not _is_users_module(name[0]):
            return self._add_name(*name)
        # A library's closure holds the arguments of its factory, such as an initializer's scale.
        self.add_value((function.__defaults__, function.__kwdefaults__))
        for cell in function.__closure__ or ():
            try:
                contents = cell.cell_contents
            except ValueError:  # The variable is not assigned yet.
                continue
            self.add_value(contents)

    def _add_code(self, code: CodeType, namespace: Mapping[str, Any]) -> None:
        """The bytecode, which is what runs even if its file or cell has been edited."""
        self.add_token(*iterate_bytecode(code))
        for nested in iterate_code(code):
            self.add_token(nested.co_varnames, nested.co_exceptiontable)
            self.packages |= {
                get_top_package(instruction.argval)
                for instruction in dis.get_instructions(nested)
                if instruction.opname == "IMPORT_NAME"
            }
        attribute_names = {name for nested in iterate_code(code) for name in nested.co_names}
        self._add_members(namespace, list_global_names(code), attribute_names, set())

    def _add_members(
        self, namespace: Mapping[str, Any], names: set[str], attributes: set[str], seen: set[str]
    ) -> None:
        """The values of `names`, and the `attributes` of those that are the user's modules."""
        for name in sorted(names & namespace.keys()):
            self.add_value((name, value := namespace[name]))
            is_new_module = isinstance(value, ModuleType) and value.__name__ not in seen
            if is_new_module and _is_users_module(value.__name__):
                seen.add(value.__name__)
                self._add_members(vars(value), attributes, attributes, seen)


def _get_importable_name(value: Any) -> tuple[str, str] | None:
    """The module and name under which `value` itself can be imported, if there are any."""
    module_name, name = getattr(value, "__module__", None), getattr(value, "__qualname__", None)
    if not isinstance(module_name, str) or not isinstance(name, str):
        return None
    member = functools.reduce(
        lambda parent, part: getattr(parent, part, None),
        name.split("."),
        sys.modules.get(module_name),
    )
    return (module_name, name) if member is value else None


def _is_library_wrapper(value: Any) -> bool:
    """Whether `value` is like the result of `classmethod`, `jax.jit` or `functools.cache`."""
    is_wrapper = isinstance(value, classmethod) or (
        callable(value) and hasattr(value, "__wrapped__")
    )
    return is_wrapper and not _is_users_module(type(value).__module__)


def _is_users_function(value: Any) -> bool:
    return isinstance(value, FunctionType) and _is_users_module(
        value.__globals__.get("__name__", "__main__")
    )


def _is_users_module(module_name: str) -> bool:
    package = get_top_package(module_name)
    if package in ("__main__", "commodax"):
        return package == "__main__"
    file = getattr(sys.modules.get(module_name), "__file__", None) or getattr(
        sys.modules.get(package), "__file__", None
    )
    return not is_installed_path(Path(file)) if file else package not in sys.stdlib_module_names
