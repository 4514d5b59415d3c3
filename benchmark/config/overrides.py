"""The check that each override has an effect on at least one job."""

from collections.abc import Collection, Iterable, Sequence
from functools import reduce

from commodax.benchmark.config.composer import Composer, Config
from commodax.optimizers.errors import ConfigError

# Top-level keys that only some jobs use, and which jobs those are.
CONDITIONAL_KEYS = {
    "optimizer": "model=mlp. A network's optimizer is train.optimizer",
    "train": (
        "networks, in part: population, iterations, evaluations and bounds only if train.optimizer "
        "is a swarm, and the gradient settings only if it is not. The swarm settings of mlp are "
        "model.* and optimizer.*"
    ),
    "parameters": "networks",
    "lookback": "learned models, such as ridge, mlp and the networks",
    "inputs": "learned models, such as ridge, mlp and the networks",
    "select": "learned models, on data with covariates",
    "decomposition": "models other than no_change",
    "validation": "tuning, and models that hold out a validation tail",
    "paper": "protocol=paper",
}


def check_overrides_are_used(
    composer: Composer,
    overrides: Sequence[str],
    jobs: Iterable[tuple[Config, Collection[str]]],
) -> None:
    """Raise ConfigError for an override that none of `jobs`, each (config, used keys), uses."""
    unused = {
        _get_checked_key(override): override
        for override in overrides
        # Disabling a feature is consistent with a job that does not have it.
        if _get_root_key(override) in CONDITIONAL_KEYS and not _is_disabling(override)
    }
    configs = {}
    for config, used_keys in jobs:
        for key in used_keys:
            unused.pop(key, None)
            unused.pop(_get_root_key(key), None)
        if config.values["protocol"]["name"] == "paper":
            unused.pop("paper", None)
        configs[tuple(config.choices.values())] = config
    for key, override in unused.items():
        if not any(_is_interpolated(composer, config, key) for config in configs.values()):
            root_key = _get_root_key(key)
            models = dict.fromkeys(str(config.choices["model"]) for config in configs.values())
            raise ConfigError(
                f"{override} has no effect on any job of model={','.join(models)}: remove it. "
                f"{root_key} applies to {CONDITIONAL_KEYS[root_key]}"
            )


def _get_root_key(override: str) -> str:
    return override.lstrip("+~").partition("=")[0].partition(".")[0]


def _get_checked_key(override: str) -> str:
    """The root key, or `train.NAME`: a network uses only the settings of its optimizer."""
    parts = override.lstrip("+~").partition("=")[0].split(".")
    return ".".join(parts[: 2 if parts[0] == "train" else 1])


def _is_disabling(override: str) -> bool:
    value = override.partition("=")[2].strip("'\"").lower()
    return override.startswith("~") or value in ("none", "null")


def _is_interpolated(composer: Composer, config: Config, key: str) -> bool:
    """Whether another node refers to `key`, as a user's YAML does with `window: ${lookback}`."""
    other_overrides = [each for each in config.overrides if _get_checked_key(each) != key]
    try:
        values = composer.compose(other_overrides).values
        default = reduce(dict.get, key.split("."), values)  # type: ignore[arg-type]
        if values["model"] == config.values["model"] and default is not None:
            # The override may restate the default, so delete the key and compare again.
            values = composer.compose([*other_overrides, f"~{key}"]).values
    except ConfigError:
        return True
    return values["model"] != config.values["model"]
