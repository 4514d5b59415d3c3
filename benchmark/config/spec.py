"""The typed and validated form of a job's configuration. Code past this module reads no keys."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, Self

from commodax.benchmark.config.composer import Config
from commodax.benchmark.config.instances import ModelInstance
from commodax.optimizers.errors import ConfigError

Node = dict[str, Any]  # a resolved configuration node: a constructor's arguments

MAX_HORIZON = 1000
MAX_LOOKBACK = 5000
MAX_REPEATS = 100_000
MAX_SEED = 2**31 - 1 - MAX_REPEATS
MAX_INTEGER = 10**9
DEVICES = ("auto", "cpu", "gpu", "tpu")
PROTOCOLS = ("causal", "paper")


@dataclass(frozen=True)
class ModelSpec:
    """The keys that determine a forecaster."""

    name: str  # as boards show it: "mlp-mfo"
    model: Node
    decomposition: Node | None
    decomposition_name: str | None
    select: Node | None
    select_name: str | None
    lookback: int
    inputs: Node
    train: Node
    parameters: int | None
    validation: float
    revision: int
    instance: ModelInstance | None  # if set, `model` describes it and is not instantiated

    @classmethod
    def from_config(cls, config: Config) -> Self:
        """Raises ConfigError for the first invalid key."""
        values, choices, inputs = config.values, config.choices, config.values["inputs"]
        check_integer("lookback", values["lookback"], maximum=MAX_LOOKBACK)
        if values["parameters"] is not None:
            check_integer("parameters", values["parameters"])
        for key in ("price", "static"):
            _check_boolean(f"inputs.{key}", inputs[key])
        if (length := inputs["covariate_lookback"]) is not None:
            check_integer("inputs.covariate_lookback", length, maximum=MAX_LOOKBACK)
        name, model = str(choices["model"]), values["model"]
        if isinstance(model, dict) and model.get("optimizer", False) == values["optimizer"]:
            name += f"-{choices['optimizer']}"
        return cls(
            name=name,
            model=model,
            decomposition=values["decomposition"],
            decomposition_name=choices["decomposition"],
            select=values["select"],
            select_name=choices["select"],
            lookback=values["lookback"],
            inputs=inputs,
            train=values["train"],
            parameters=values["parameters"],
            validation=values["validation"],
            revision=values["revision"],
            instance=config.instance,
        )


@dataclass(frozen=True)
class RunSpec:
    """One grid point of a sweep."""

    model: ModelSpec
    data: Node
    data_name: str | None
    protocol: str
    switches: tuple[str, ...]  # those under `paper` that are on, and none under `causal`
    split: float | str  # the share of dates to train on, or the first test date in ISO format
    horizon: int
    refit: int | None
    sliding: bool
    validation: float
    seeds: range
    store: Path
    device: str
    config: Config  # what it was built from, for records and for launchers

    @classmethod
    def from_config(cls, config: Config) -> Self:
        """Raises ConfigError for the first invalid key."""
        values = config.values
        _check_run_keys(values)
        protocol = values["protocol"]["name"]
        switches = [name for name, is_on in values["paper"].items() if is_on]
        return cls(
            split=_parse_split(values["split"]),
            model=ModelSpec.from_config(config),
            data=values["data"],
            data_name=config.choices["data"],
            protocol=protocol,
            switches=tuple(switches) if protocol == "paper" else (),
            horizon=values["horizon"],
            refit=values["refit"],
            sliding=values["sliding"],
            validation=values["validation"],
            seeds=range(values["seed"], values["seed"] + values["repeats"]),
            store=Path(str(values["store"])),
            device=values["device"],
            config=config,
        )


def check_integer(name: str, value: Any, minimum: int = 1, maximum: int = MAX_INTEGER) -> None:
    """Raise ConfigError unless `value` is an int from `minimum` to `maximum`."""
    if type(value) is not int or not minimum <= value <= maximum:
        raise ConfigError(
            f"{name} must be a whole number from {minimum} to {maximum:,}, not {value!r}"
        )


def _check_run_keys(values: Node) -> None:
    check_integer("horizon", values["horizon"], maximum=MAX_HORIZON)
    check_integer("repeats", values["repeats"], maximum=MAX_REPEATS)
    check_integer("seed", values["seed"], minimum=0, maximum=MAX_SEED)
    _check_boolean("sliding", values["sliding"])
    if values["refit"] is not None:
        check_integer("refit", values["refit"])
    elif values["sliding"]:
        raise ConfigError("sliding=true moves the window at each refit: set refit too")
    for name, value in values["paper"].items():
        _check_boolean(f"paper.{name}", value)
    if not _is_fraction(values["validation"]):
        raise ConfigError(f"validation must be between 0 and 1, not {values['validation']!r}")
    if values["device"] not in DEVICES:
        raise ConfigError(f"device must be one of {', '.join(DEVICES)}, not {values['device']!r}")
    if values["protocol"] not in [{"name": name} for name in PROTOCOLS]:
        raise ConfigError("protocol must be causal or paper. The switches of paper are paper.NAME")
    if values["store"] in (None, ""):
        raise ConfigError("store must name a directory")


def _parse_split(value: Any) -> float | str:
    """A fraction, or an ISO date. A month stands for its first day."""
    if _is_fraction(value):
        return value
    try:
        return date.fromisoformat(f"{value}-01" if len(value) == 7 else value).isoformat()
    except (TypeError, ValueError):
        raise ConfigError(
            "split must be the share of dates to train on, such as 0.8, or the first test date, "
            f"such as 2016-01-01, not {value!r}"
        ) from None


def _is_fraction(value: Any) -> bool:
    return isinstance(value, float) and 0 < value < 1


def _check_boolean(name: str, value: Any) -> None:
    if not isinstance(value, bool):
        raise ConfigError(f"{name} must be true or false, not {value!r}")
