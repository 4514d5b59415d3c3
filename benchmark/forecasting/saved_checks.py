"""What a saved model may ask for, and whether the installed code can use its state.

A saved model is data. It names its models and plain settings. The code comes from commodax's own
configuration, or from the configuration directory that the user passes.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from commodax.benchmark.config.composer import GROUPS, Composer
from commodax.benchmark.config.model_factory import Model
from commodax.benchmark.store.components import (
    STATE_VERSIONS,
    get_state_versions,
    list_targets,
    to_stored_settings,
)
from commodax.benchmark.store.identity import canonicalize_settings
from commodax.benchmark.store.redaction import redact_values
from commodax.optimizers.errors import ConfigError, StoreError

MODEL_KEYS = ("model", "optimizer", "train", "lookback", "inputs", "decomposition", "select")
MODEL_NAME = re.compile(r"\w[\w-]*")
# Only a model's settings, so no `hydra.searchpath`. No `_target_`, interpolation, mapping or path.
PLAIN_OVERRIDE = re.compile(
    rf"\+{{0,2}}(?!model=)({'|'.join(MODEL_KEYS)})(\.[a-zA-Z]\w*)*=[\w.,+\-\[\] ]*", re.ASCII
)


def check_plain_overrides(overrides: Sequence[str]) -> None:
    """Raise ConfigError for an override that a saved file may not hold."""
    for override in overrides:
        if not PLAIN_OVERRIDE.fullmatch(override):
            raise ConfigError(
                f"{override} cannot be saved, because a saved model never names code: put it in a "
                "model's YAML file, and pass that configuration directory with -cd"
            )


def create_restricted_composer(
    model_names: Collection[str], overrides: Sequence[str], config_dir: str | Path | None
) -> Composer:
    """A composer for saved models. Raises StoreError if `overrides` change the code that runs.

    Without `config_dir`, the working directory is not importable: libraries import optional
    modules and plug-ins by name, and would find files that came with the saved model.
    """
    composer = Composer(config_dir, import_from_cwd=config_dir is not None)
    choices = [each for each in overrides if each.lstrip("+").partition("=")[0] in GROUPS]
    for name in model_names if len(choices) < len(overrides) else ():
        configs = (composer.compose([f"model={name}", *each]) for each in (overrides, choices))
        actual, configured = (set(list_targets(config.values)) for config in configs)
        if added := sorted(actual - configured):
            raise StoreError(
                f"a saved model never names code, and its settings name {added[0]}: put that in "
                f"model/{name}.yaml, and fit the model again"
            )
    return composer


def describe_identity(model: Model) -> dict[str, Any]:
    """What a saved file records of the code and settings that made a state."""
    identity = {
        "revision": model.revision,
        "source": model.source,
        "settings": redact_values(model.settings),
    }
    if model.source is not None:
        identity["source_kind"] = "text"
    if state_versions := get_state_versions(model.settings):
        identity["state_versions"] = state_versions
    return identity


def has_unverifiable_source(model: Model, identity: Mapping[str, Any]) -> bool:
    """Whether release 0.1.0 saved a user's model: it hashed one Python version's bytecode."""
    has_sources = model.source is not None and identity.get("source") is not None
    return has_sources and "source_kind" not in identity and identity["source"] != model.source


def check_identity(name: str, model: Model, identity: Mapping[str, Any]) -> None:
    """Raise StoreError unless `model` can predict from a state saved with `identity`.

    Revisions are not compared: they mark changes to fitting, after which a state still predicts.
    """
    for component_id, version in identity.get("state_versions", {}).items():
        if version > (supported := STATE_VERSIONS.get(component_id, 1)):
            raise StoreError(
                f"{name} has a state of {component_id} in version {version}, and this commodax "
                f"reads up to version {supported}: upgrade commodax"
            )
    saved, current = (
        canonicalize_settings(redact_values(to_stored_settings(settings)))
        for settings in (identity.get("settings", {}), model.settings)
    )
    changes = [
        f"{key} was {saved.get(key)} and is {current.get(key)}"
        for key in sorted(saved | current)
        if saved.get(key) != current.get(key)
    ]
    if identity.get("source") != model.source and not has_unverifiable_source(model, identity):
        changes.append("its source differs")
    if changes:
        raise StoreError(
            f"{name}'s code or settings have changed since it was saved ({changes[0]}): "
            "fit it again"
        )
