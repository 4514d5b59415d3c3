"""From a Flax module and the `train` settings to a learner."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import flax.linen as nn

from commodax.models.learner import Learner
from commodax.models.networks.network import Network
from commodax.models.networks.predictor import ModuleLearner
from commodax.models.networks.sizing import ResizedNetwork
from commodax.models.networks.swarm_network import SwarmNetwork
from commodax.optimizers import Swarm, swarms
from commodax.optimizers.errors import ConfigError
from commodax.optimizers.gradient import Training
from commodax.optimizers.search import Budget

GRADIENT_KEYS = tuple(field.name for field in fields(Training))
BUDGET_KEYS = tuple(field.name for field in fields(Budget))
SWARM_KEYS = ("optimizer", "optimizer_options", "bounds", *BUDGET_KEYS)


def build_network(module: nn.Module, train: Mapping[str, Any], parameters: int | None) -> Learner:
    """The learner that trains `module` with `train.optimizer`, resized if `parameters` is set."""
    for key in train.keys() - {"loss", *GRADIENT_KEYS, *SWARM_KEYS}:
        raise ConfigError(f"there is no setting train.{key}: `--cfg job` shows them all")
    if not isinstance(options := train["optimizer_options"], Mapping):
        raise ConfigError(f"train.optimizer_options must be a mapping, not {options!r}")
    # A module is a static argument of the compiled loop, so its lists must be tuples.
    values = {field.name: getattr(module, field.name) for field in fields(module)}
    tuples: dict[str, Any] = {k: tuple(v) for k, v in values.items() if isinstance(v, list)}
    module = module.clone(**tuples)
    network: ModuleLearner
    if _uses_swarm(train):
        budget = Budget(**{key: train[key] for key in BUDGET_KEYS})
        swarm = _build_swarm(train["optimizer"], options)
        network = SwarmNetwork(module, swarm, budget, train["bounds"], loss=train["loss"])
    else:
        training = Training(**{key: train[key] for key in GRADIENT_KEYS})
        network = Network(module, training, loss=train["loss"])
    return network if parameters is None else ResizedNetwork(network, parameters)


def list_used_keys(train: Mapping[str, Any]) -> list[str]:
    """The keys of `train` that affect the results, given its optimizer."""
    if not _uses_swarm(train):
        return ["loss", *GRADIENT_KEYS]
    unused_key = None if train["evaluations"] is None else "iterations"
    return ["loss", *(key for key in SWARM_KEYS if key != unused_key)]


def _uses_swarm(train: Mapping[str, Any]) -> bool:
    return isinstance(train["optimizer"], Swarm) or train["optimizer"] in swarms.NAMES


def _build_swarm(optimizer: Swarm | str, options: Mapping[str, Any]) -> Swarm:
    if options and isinstance(optimizer, Swarm):
        raise ConfigError("train.optimizer_options apply only if train.optimizer is a name")
    try:
        return swarms.get_swarm(optimizer, **options)
    except TypeError as error:
        raise ConfigError(f"invalid train.optimizer_options: {error}") from error
