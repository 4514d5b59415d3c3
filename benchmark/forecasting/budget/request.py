"""The options `--weight`, `--scenario` and `--touch`, validated without the data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from commodax.benchmark.data.config import resolve_file, to_list
from commodax.optimizers.errors import ConfigError

BASE_CASE = "base"  # the value of the `scenario` column for the unconditional forecast

type ScenarioSource = str | Path | pd.DataFrame


@dataclass(frozen=True)
class BudgetRequest:
    """Empty, and so false, if none of its options is given."""

    weights: Mapping[str, float]  # by series name, as typed
    scenarios: Mapping[str, ScenarioSource]
    touch_prices: tuple[float, ...]

    @classmethod
    def parse(cls, weight: Any = None, scenario: Any = None, touch: Any = None) -> "BudgetRequest":
        """Each takes one value or a list. `weight` and `scenario` also take a mapping by name."""
        touch_prices = tuple(dict.fromkeys(_parse_finite(price) for price in to_list(touch)))
        if any(map(math.isnan, touch_prices)):
            raise ConfigError(f"--touch takes a price, not {touch!r}")
        return cls(_parse_weights(weight), _parse_scenarios(scenario), touch_prices)

    def __bool__(self) -> bool:
        return bool(self.weights or self.scenarios or self.touch_prices)

    def apply_default_targets(self, config: Mapping[str, Any]) -> dict[str, Any]:
        """`config`, with the weighted names as its targets unless it selects series itself."""
        if not self.weights or any(config.get(key) for key in ("target", "series", "curve")):
            return dict(config)
        return {**config, "target": list(self.weights)}

    def list_input_files(self) -> list[Path]:
        """The scenario files that exist, which no output may overwrite."""
        files = (each for each in self.scenarios.values() if not isinstance(each, pd.DataFrame))
        return list(filter(None, map(resolve_file, files)))


def _parse_finite(value: Any) -> float:
    """NaN unless `value` is a finite number."""
    try:
        number = float(value)
    except (TypeError, ValueError):
        return math.nan
    return number if math.isfinite(number) else math.nan


def _parse_weights(option: Any) -> dict[str, float]:
    items = [f"{n}={w}" for n, w in option.items()] if isinstance(option, Mapping) else option
    weights: dict[str, float] = {}
    for item in map(str, to_list(items)):
        name, _, number = (part.strip() for part in item.rpartition("="))
        if not name or math.isnan(weight := _parse_finite(number)):
            raise ConfigError(f"--weight takes NAME=NUMBER, such as Copper=1.5, not {item!r}")
        if name in weights:
            raise ConfigError(f"--weight names {name!r} twice")
        weights[name] = weight
    if weights and not any(weights.values()):
        raise ConfigError("every --weight is 0, so the basket is empty")
    return weights


def _parse_scenarios(option: Any) -> dict[str, ScenarioSource]:
    if isinstance(option, Mapping):
        pairs = [(str(name), source) for name, source in option.items()]
    else:
        pairs = [
            ("scenario" if isinstance(source, pd.DataFrame) else Path(source).stem, source)
            for source in to_list(option)
        ]
    scenarios: dict[str, ScenarioSource] = {}
    for name, source in pairs:
        if name.casefold() == BASE_CASE or name in scenarios:
            other = "another scenario" if name in scenarios else "the base case"
            raise ConfigError(f"the scenario {name!r} has the name of {other}: rename it")
        scenarios[name] = source
    return scenarios
