"""A dataset's config: one plain mapping, built from a name, a file or a DataFrame and flags."""

import os
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from commodax.benchmark.data.reading.names import format_suggestions, normalize_name
from commodax.optimizers.errors import ConfigError

# Keys that locate and parse a file, for the target's file and for each `with`.
_FILE_KEYS = ("name", "file", "find", "download", "obtain", "builtin")
_READING_KEYS = (
    "sheet",
    "date",
    "date_format",
    "decimal",
    "encoding",
    "time_zone",
    "where",
    "series",
    "lag",
)
_COVARIATE_KEYS = (*_FILE_KEYS, *_READING_KEYS, "columns")
_DATASET_KEYS = (
    *_FILE_KEYS,
    *_READING_KEYS,
    *("target", "close", "curve", "since", "until", "resample", "calendar", "static"),
    *("currency", "exchange_rate", "deflate", "unit"),
    *("covariates", "covariate_categories", "with", "split", "modes"),
)
# YAML parses a value such as 2020 as a number.
_TEXT_KEYS = ("name", "sheet", "date", "date_format", "time_zone", "series", "close", "unit")
INVERSE_PREFIX = "1/"  # of `exchange_rate`, for a rate that is quoted the other way round

type Source = str | Path | pd.DataFrame | pd.Series | Mapping[str, Any]


def list_dataset_names() -> list[str]:
    """The built-in datasets."""
    directory = files("commodax.conf") / "data"
    return sorted(
        e.name.removesuffix(".yaml") for e in directory.iterdir() if e.name.endswith(".yaml")
    )


def build_data_config(source: Source, **flags: Any) -> dict[str, Any]:
    """The config for `load_dataset`, with `flags` applied. In Python, `with` is `with_`.

    `source` is a dataset's name, a data file, a dataset's YAML, a DataFrame or another config.
    `with` adds to the source's covariates, `where` to its filters and `lag` to its delays; other
    flags replace. A flag that changes the target or its currency drops the source's `unit`.
    """
    config = _build_base_config(source)
    if any(flags.get(key) is not None for key in ("target", "currency", "exchange_rate")):
        config.pop("unit", None)
    for key, value in flags.items():
        key = key.removesuffix("_")
        if value is None:
            continue
        if key == "with":
            value = [*to_list(config.get(key)), *to_list(value)]
        elif key == "where":
            value = parse_filters(config.get(key)) | parse_filters(value)
        elif key == "lag" and config.get(key) is not None:
            value = parse_lags(config[key]) | parse_lags(value)
        config[key] = value
    return config


def validate_data_config(
    config: Mapping[str, Any], keys: tuple[str, ...] = _DATASET_KEYS
) -> dict[str, Any]:
    """Reject unknown keys, convert names to `str`, and make each `with` entry a mapping."""
    for key in config:
        if key not in keys:
            raise ConfigError(f"a dataset has no key {key!r}. {format_suggestions(str(key), keys)}")
    result = {key: value for key, value in config.items() if value is not None}
    for key in result.keys() & _TEXT_KEYS:
        result[key] = str(result[key])
    if result.get("decimal", ".") not in (".", ","):
        raise ConfigError(f"--decimal takes . or , and not {result['decimal']!r}")
    result["with"] = [
        validate_data_config(_normalize_with_entry(e), _COVARIATE_KEYS)
        for e in to_list(result.get("with"))
    ]
    return result


def to_list(value: Any) -> list[Any]:
    """The value of a key that takes one item or several, as a list."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def parse_filters(where: Any) -> dict[str, list[str]]:
    """The values to keep in each column, from a mapping or from COLUMN=VALUE items."""
    if isinstance(where, Mapping):
        return {str(name): [str(v) for v in to_list(values)] for name, values in where.items()}
    filters: dict[str, list[str]] = {}
    for item in to_list(where):
        name, equals, value = str(item).partition("=")
        if not equals:
            raise ConfigError(f"--where takes COLUMN=VALUE, not {item!r}")
        filters.setdefault(name.strip(), []).append(value.strip())
    return filters


def parse_lags(lag: Any) -> dict[str, str]:
    """Delays by normalized name, from a mapping or from [NAME=]DELAY items. '' stands for all."""
    if isinstance(lag, Mapping):
        pairs = list(lag.items())
    else:
        pairs = [str(item).rpartition("=")[::2] for item in to_list(lag)]
    return {normalize_name(str(name)): str(delay) for name, delay in pairs}


def has_unselected_covariates(config: Mapping[str, Any]) -> bool:
    """Whether `config` is of a user's data and does not say which columns are covariates."""
    return config.get("covariates") is None and "builtin" not in config


def apply_covariate_default(config: Mapping[str, Any]) -> dict[str, Any]:
    """`config` for a command that fits models: a user's own columns are opt-in.

    A column derived from later prices would leak them. `load_dataset` alone reads every
    column, and names the unused ones in a note if `covariates` is empty.
    """
    return {**config, "covariates": []} if has_unselected_covariates(config) else dict(config)


def get_data_directories() -> list[Path]:
    """$COMMODAX_DATA, if it is set."""
    directory = os.environ.get("COMMODAX_DATA")
    return [Path(directory).expanduser()] if directory else []


def resolve_file(file: str | Path) -> Path | None:
    """`file` if it exists, else the same name in $COMMODAX_DATA, else None."""
    path = Path(file).expanduser()
    return next(
        (p for p in (path, *(f / path for f in get_data_directories())) if p.is_file()), None
    )


def get_conversion_entry(config: Mapping[str, Any], key: str) -> Mapping[str, Any] | None:
    """`exchange_rate` or `deflate` as a `with` entry; None if it is absent or names a column."""
    value = config.get(key)
    if isinstance(value, Mapping):
        return validate_data_config(value, _COVARIATE_KEYS)
    if isinstance(value, pd.DataFrame | pd.Series):
        return {"file": pd.DataFrame(value)}
    path = value is not None and resolve_file(str(value).removeprefix(INVERSE_PREFIX))
    return {"file": path} if path else None


def _normalize_with_entry(entry: Any) -> Mapping[str, Any]:
    if isinstance(entry, Mapping):
        return entry
    if isinstance(entry, str) and entry == "currencies":
        return {"builtin": entry}
    return {"file": entry}


def _build_base_config(source: Source) -> dict[str, Any]:
    if isinstance(source, pd.DataFrame | pd.Series):
        return {"name": "dataframe", "file": pd.DataFrame(source)}
    if isinstance(source, Mapping):
        return dict(source)
    if source in list_dataset_names():
        return yaml.safe_load((files("commodax.conf") / "data" / f"{source}.yaml").read_bytes())
    path = resolve_file(source)
    if path is None:
        raise FileNotFoundError(
            f"{source} is neither a file nor a dataset ({', '.join(list_dataset_names())})"
        )
    if path.suffix.lower() in (".yaml", ".yml"):
        return {"name": path.stem} | _read_yaml(path)
    return {"name": path.stem, "file": str(path)}


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        config = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise ConfigError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(config, dict):
        raise ConfigError(f"{path} must be a mapping of keys such as `file` and `target`")
    config["with"] = [dict(_normalize_with_entry(entry)) for entry in to_list(config.get("with"))]
    conversions = [config.get(key) for key in ("exchange_rate", "deflate")]
    for entry in (config, *config["with"], *(e for e in conversions if isinstance(e, dict))):
        if "file" in entry and (relative_path := path.parent / str(entry["file"])).exists():
            entry["file"] = str(relative_path)
    return config
