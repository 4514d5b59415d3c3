"""The candidate models of a forecast, built from their names."""

__lazy_modules__ = ["commodax.benchmark.runtime"]

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from commodax.benchmark.config import model_factory
from commodax.benchmark.config.composer import Composer
from commodax.benchmark.config.overrides import check_overrides_are_used
from commodax.benchmark.config.spec import ModelSpec
from commodax.benchmark.forecasting.backtests import BASELINE_MODELS, DEFAULT_MODEL
from commodax.benchmark.forecasting.saved_checks import MODEL_KEYS
from commodax.benchmark.runtime import use_device
from commodax.benchmark.scoring.benchmarks import NAIVE_MODELS, NO_CHANGE
from commodax.optimizers.errors import ConfigError


def check_model_overrides(model: str | None, overrides: list[str]) -> None:
    """Raise ConfigError unless each of `overrides` is a setting of the named `model`."""
    for override in overrides:
        key = override.lstrip("+~").partition("=")[0]
        if key == "model" or key.partition(".")[0] not in MODEL_KEYS:
            raise ConfigError(
                f"{override!r} is not a model's setting, such as train.epochs=50. The horizon and "
                "the model are flags here: --horizon 6 --model arima"
            )
        if not model:
            raise ConfigError(f"{override} needs --model, to name the model that it configures")


def use_jax_if_needed(names: Sequence[str], overrides: list[str]) -> AbstractContextManager[Any]:
    """The default models use only NumPy, so they need not wait for JAX's import."""
    if set(names) <= {DEFAULT_MODEL, *NAIVE_MODELS, *BASELINE_MODELS} and not overrides:
        return nullcontext()
    return use_device()


def build_candidates(
    names: Sequence[str], overrides: list[str], composer: Composer, check_overrides: bool = False
) -> dict[str, model_factory.Model]:
    """The named models and no-change. With `check_overrides`, an unused override is an error."""
    configs = {name: composer.compose([f"model={name}", *overrides]) for name in names}
    models = {
        name: model_factory.build_model(ModelSpec.from_config(config))
        for name, config in configs.items()
    }
    if check_overrides:
        jobs = ((configs[name], models[name].used_keys) for name in names)
        check_overrides_are_used(composer, overrides, jobs)
    return models | {NO_CHANGE: model_factory.NO_CHANGE}
