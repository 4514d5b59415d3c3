"""From a model's specification to a forecaster, and the settings that determine its results."""

__lazy_modules__ = ["commodax.models.networks.factory"]

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from commodax.benchmark.config.composer import Composer
from commodax.benchmark.config.fingerprint import is_flax_module
from commodax.benchmark.config.instances import is_estimator
from commodax.benchmark.config.source_hash import compute_source_hash
from commodax.benchmark.config.spec import ModelSpec, Node
from commodax.benchmark.store.components import VMD_TARGET, flatten_settings, to_stored_settings
from commodax.models.decomposition.per_mode_forecaster import PerModeForecaster
from commodax.models.decomposition.per_mode_windowed import PerModeWindowed
from commodax.models.decomposition.prices import PriceDecomposition
from commodax.models.forecaster import Forecaster, Task
from commodax.models.learner import Learner
from commodax.models.naive import Futures, LastClose, NoChange
from commodax.models.networks.factory import build_network, list_used_keys
from commodax.models.preprocessing.features import Features
from commodax.models.regressors import Regressor
from commodax.models.windowed import Windowed
from commodax.optimizers.errors import ConfigError


@dataclass(frozen=True, eq=False)
class Model:
    """A forecaster with its identity."""

    name: str  # as boards show it: "mlp-mfo"
    forecaster: Forecaster
    settings: dict[str, Any]  # only those that it uses, named as overrides
    revision: int = 1
    source: str | None = None  # a hash of the user's code, or None if all its code is built in
    source_names: tuple[str, ...] = ()  # the values among `settings` that name that code
    used_keys: frozenset[str] = frozenset()  # the top-level and `train.*` keys behind `settings`


def _create_baseline(name: str, forecaster: Forecaster) -> Model:
    """Equal to `model=NAME`, so that the two share their stored runs."""
    target = f"commodax.models.naive.{type(forecaster).__name__}"
    return Model(name, forecaster, {"model._target_": target, "decomposition": "none"})


NO_CHANGE = Model("no_change", NoChange(), {})
LAST_CLOSE = _create_baseline("last_close", LastClose())
FUTURES = _create_baseline("futures", Futures())
BASELINES = (NO_CHANGE, LAST_CLOSE, FUTURES)


def compose_model(
    name: str, overrides: Sequence[str] = (), config_dir: str | Path | None = None
) -> Model:
    """The model that `commodax run model=NAME OVERRIDES` runs."""
    config = Composer(config_dir).compose([f"model={name}", *overrides])
    return build_model(ModelSpec.from_config(config))


def build_model(spec: ModelSpec) -> Model:
    """Instantiate `spec.model`, and wrap it until it is a forecaster."""
    instance = spec.instance
    model = (
        instance.create_model(spec.model) if instance else _instantiate_node(spec.model, "model")
    )
    if type(model) is NoChange:
        return NO_CHANGE
    nodes: dict[str, Any] = {"model": spec.model, "decomposition": spec.decomposition}
    choices = {"decomposition": spec.decomposition_name}
    if is_flax_module(model):
        train = dict(spec.train)
        if isinstance(train["optimizer"], dict):
            train["optimizer"] = _instantiate_node(train["optimizer"], "train.optimizer")
        model = build_network(model, train, spec.parameters)
        nodes |= {f"train.{key}": spec.train[key] for key in list_used_keys(train)}
        nodes["parameters"] = spec.parameters
    elif is_estimator(model):
        model = Regressor(model)
    if isinstance(model, Learner):
        nodes |= {"lookback": spec.lookback, "inputs": spec.inputs, "select": spec.select}
        choices["select"] = spec.select_name
        if model.validates(Task(horizon=1)):
            nodes["validation"] = spec.validation
    settings = {
        name.replace("model.optimizer.", "optimizer."): value
        for name, value in flatten_settings(nodes).items()
    } | choices
    used_keys = {*nodes, *["optimizer"] * isinstance(spec.model.get("optimizer"), dict)}
    forecaster = _build_forecaster(model, spec)
    if instance:
        others = {name: value for name, value in settings.items() if not name.startswith("model.")}
        source = instance.combine_source(compute_source_hash(others))
    else:
        source = compute_source_hash(settings)
    return Model(
        spec.name,
        forecaster,
        to_stored_settings(settings),
        spec.revision,
        source.digest,
        source.names,
        frozenset(used_keys),
    )


def build_decomposition(node: Node | None) -> PriceDecomposition | None:
    """What the `decomposition` node describes. A node without `_target_` is VMD."""
    if not node:
        return None
    arguments = {"_target_": VMD_TARGET} | node
    shared: Node = {key: arguments.pop(key) for key in ("window", "per_mode") if key in arguments}
    return PriceDecomposition(_instantiate_node(arguments, "decomposition"), **shared)


def _build_forecaster(model: Any, spec: ModelSpec) -> Forecaster:
    decomposition = build_decomposition(spec.decomposition)
    if isinstance(model, Forecaster):
        return PerModeForecaster(model, decomposition) if decomposition else model
    if isinstance(model, Learner):
        selector = _instantiate_node(spec.select, "select") if spec.select else None
        _check_field_names("inputs", spec.inputs, Features)
        features = Features(
            spec.lookback, **spec.inputs, selector=selector, decomposition=decomposition
        )
        is_per_mode = decomposition and decomposition.per_mode
        return (PerModeWindowed if is_per_mode else Windowed)(model, features)
    raise ConfigError(
        f"model._target_ gives a {type(model).__name__}. It must give a Flax Linen module, a "
        "scikit-learn regressor or a subclass of commodax.models.forecaster.Forecaster"
    )


def _instantiate_node(node: Any, key: str) -> Any:
    if not isinstance(node, dict) or "_target_" not in node:
        raise ConfigError(
            f"the file of this {key} must name its class, as `_target_: module.Class`"
        )
    try:
        return instantiate(node, _convert_="all")
    except InstantiationException as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise ConfigError(f"cannot build the {key} {node['_target_']}: {cause}") from error


def _check_field_names(key: str, node: Node, dataclass_type: Any) -> None:
    for name in node.keys() - {field.name for field in fields(dataclass_type)}:
        raise ConfigError(f"there is no setting {key}.{name}: `--cfg job` shows them all")
