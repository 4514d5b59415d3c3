"""Models that are passed as Python objects, with no YAML file.

Each becomes an option of the `model` group whose keys are the object's attributes, so overrides,
tuning and launchers treat it like any other model.
"""

__lazy_modules__ = ["sklearn.base"]

import copy
import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from hydra.core.config_store import ConfigStore
from sklearn.base import clone

from commodax.benchmark.config.fingerprint import (
    compute_fingerprint,
    get_flax_fields,
    is_flax_module,
)
from commodax.benchmark.config.source_files import get_top_package, is_own_package
from commodax.benchmark.config.source_hash import SourceHash, hash_installed_package
from commodax.benchmark.store.identity import BUILT_IN_PACKAGES
from commodax.models.forecaster import Forecaster
from commodax.models.learner import Learner
from commodax.optimizers.errors import ConfigError

HASH_LENGTH = 12
MAX_LISTED_ITEMS = 16


@dataclass(frozen=True, eq=False)
class ModelInstance:
    """A private copy of the user's object, with its identity at the time of the call."""

    name: str
    model: Any
    node: dict[str, Any]  # `_target_`, and each attribute as a plain value or a hash
    source: str  # a hash of the class's code, and of the global values that it reads

    @classmethod
    def from_model(cls, model: Any, name: str | None = None) -> Self:
        """Raises ConfigError if `model` is not a supported kind of model."""
        model_type = type(model)
        if isinstance(model, type):
            raise ConfigError(f"model is the class {model.__name__}: pass {model.__name__}(...)")
        if not (
            isinstance(model, Forecaster | Learner) or is_flax_module(model) or is_estimator(model)
        ):
            raise ConfigError(
                "model must be a name, a Flax Linen module, a scikit-learn regressor or a "
                f"commodax.models.forecaster.Forecaster, "
                f"not an object of type {model_type.__name__}"
            )
        model = _copy_model(model)
        node = {"_target_": f"{model_type.__module__}.{model_type.__qualname__}"}
        node |= {key: _describe_value(value) for key, value in _get_attributes(model).items()}
        package = get_top_package(model_type.__module__)
        is_installed = package not in BUILT_IN_PACKAGES and not is_own_package(package)
        package_hash = hash_installed_package(package) if is_installed else None
        source = compute_fingerprint((model_type, package_hash))
        return cls(name or model_type.__name__, model, node, source)

    def combine_source(self, others: SourceHash) -> SourceHash:
        """The hash of this model's code and of `others`, such as a user's decomposition."""
        digest = compute_fingerprint((self.source, others.digest))[:20]
        return SourceHash(digest, (self.node["_target_"], *others.names))

    def register_option(self) -> str:
        """Store the node as an option of the `model` group, and return the option's name."""
        option = f"_instance_{compute_fingerprint((self.name, self.node, self.source))[:20]}"
        ConfigStore.instance().store(option, {"model": self.node}, "model", package="_global_")
        return option

    def create_model(self, node: Mapping[str, Any]) -> Any:
        """A copy of the object, with the values of `node` that overrides have changed."""
        model = _copy_model(self.model)
        changes = {
            key: value
            for key, value in node.items()
            if key not in self.node or repr(value) != repr(self.node[key])
        }
        if not changes:
            return model
        if not (dataclasses.is_dataclass(model) or is_estimator(model)):
            raise ConfigError(
                f"cannot override model.{next(iter(changes))} of {self.name}: make its class a "
                "dataclass, or pass one instance for each value"
            )
        try:
            if is_estimator(model):
                return model.set_params(**changes)
            if is_flax_module(model):
                return model.clone(**changes)
            return dataclasses.replace(model, **changes)
        except (TypeError, ValueError) as error:
            raise ConfigError(f"cannot build the model {self.name}: {error}") from error


def is_estimator(model: Any) -> bool:
    """Whether `model` has scikit-learn's interface, and none of commodax's own."""
    return hasattr(model, "get_params") and not isinstance(model, Forecaster | Learner)


def _copy_model(model: Any) -> Any:
    """A copy that neither a job nor the caller can change for the other."""
    try:
        if is_flax_module(model):
            return model.clone()  # It is immutable.
        return clone(model) if is_estimator(model) else copy.deepcopy(model)
    except Exception as error:
        raise ConfigError(
            f"cannot copy the model {type(model).__name__} ({error}): create open files, locks "
            "and connections in its methods, not in its constructor"
        ) from error


def _get_attributes(model: Any) -> dict[str, Any]:
    """The instance's dictionary and slots."""
    if is_flax_module(model):
        return {name: value for name, value in get_flax_fields(model).items() if name != "name"}
    state: Any = object.__getstate__(model)
    attributes: dict[str, Any] = {}
    for mapping in state if isinstance(state, tuple) else (state,):
        attributes |= mapping or {}
    return attributes


def _describe_value(value: Any) -> Any:
    """`value` itself if YAML and JSON hold it exactly, and otherwise its type's name and a hash."""
    if isinstance(value, np.generic) and value.dtype in (np.int64, np.float64):
        value = value.item()
    if _is_plain(value):
        return value
    if (
        type(value) in (list, tuple)
        and len(value) <= MAX_LISTED_ITEMS
        and all(map(_is_plain, value))
    ):
        return list(value)
    name = getattr(value, "__name__", type(value).__name__)
    return f"{name}#{compute_fingerprint(value)[:HASH_LENGTH]}"


def _is_plain(value: Any) -> bool:
    if type(value) is str:
        return "${" not in value and value != "???"  # OmegaConf would interpret these.
    return (
        value is None
        or type(value) in (bool, int)
        or (type(value) is float and math.isfinite(value))
    )
