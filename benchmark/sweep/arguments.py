"""The arguments that the functions `run`, `audit` and `profile` share."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import Quote, QuotedString

from commodax.benchmark.config.instances import ModelInstance
from commodax.benchmark.config.model_factory import BASELINES
from commodax.benchmark.data import list_dataset_names
from commodax.benchmark.sweep.sweep import Sweep
from commodax.optimizers.errors import ConfigError

# The keywords that are Hydra keys. Any other keyword is a data flag.
HYDRA_KEYS = (
    *("model", "optimizer", "protocol", "decomposition", "select", "experiment", "split"),
    *("horizon", "lookback", "parameters", "refit", "sliding", "validation", "seed", "repeats"),
    *("device", "store"),
)


def create_sweep(
    data: Any, overrides: Sequence[str], config_dir: str | Path | None, options: dict[str, Any]
) -> Sweep:
    """The sweep that the arguments of `run` describe."""
    overrides = [overrides] if isinstance(overrides, str) else list(overrides)
    instances: dict[str, ModelInstance] = {}
    if "model" in options:
        model_options, instances = _register_models(options["model"])
        options = options | {"model": model_options}
    overrides += [f"{key}={format_value(options[key])}" for key in HYDRA_KEYS if key in options]
    if isinstance(data, str) and data in list_dataset_names():
        overrides, data = [f"data={data}", *overrides], None
    flags = {name: value for name, value in options.items() if name not in HYDRA_KEYS}
    return Sweep(overrides, file=data, flags=flags, config_dir=config_dir, instances=instances)


def format_value(value: Any) -> str:
    """`value` in Hydra's override grammar. A sequence becomes a sweep."""
    if isinstance(value, list | tuple | range):
        return ",".join(map(format_value, value))
    if isinstance(value, str | Path):
        return QuotedString(str(value), Quote.single).with_quotes()
    return "null" if value is None else str(value)


def _register_models(models: Any) -> tuple[list[str], dict[str, ModelInstance]]:
    """The options of the `model` group that `models` stands for, and the instances among them.

    `models` is a name, an instance, a mapping of names to instances, or a list of those.
    """
    options: list[str] = []
    instances: dict[str, ModelInstance] = {}
    sources: dict[str, list[str]] = {}
    for item in models if isinstance(models, list | tuple) else [models]:
        if isinstance(item, str):
            options.append(item)
            continue
        for name, model in item.items() if isinstance(item, Mapping) else [(None, item)]:
            _check_model_name(name)
            instance = ModelInstance.from_model(model, name)
            # Under one name, the later code would replace the earlier on the board.
            same_name_sources = sources.setdefault(instance.name, [])
            if instance.source not in same_name_sources:
                same_name_sources.append(instance.source)
            if index := same_name_sources.index(instance.source):
                instance = replace(instance, name=f"{instance.name}_{index + 1}")
            options.append(instance.register_option())
            instances[options[-1]] = instance
    if not options:
        raise ConfigError("model is empty: give at least one name or instance")
    return options, instances


def _check_model_name(name: Any) -> None:
    if name is not None and not (isinstance(name, str) and name.strip()):
        raise ConfigError(f"the keys of model must be non-empty strings, not {name!r}")
    if name in [baseline.name for baseline in BASELINES]:
        raise ConfigError(f"the model name {name!r} is reserved for a baseline")
