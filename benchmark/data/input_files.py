"""The files that a dataset is read from, which no output may overwrite."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from commodax.benchmark.data.config import (
    Source,
    get_conversion_entry,
    resolve_file,
    validate_data_config,
)
from commodax.benchmark.data.sources import locate_source


def list_input_files(source: Source, config: Mapping[str, Any]) -> list[Path]:
    """Every file that `config` reads, and `source` itself if it is a YAML file."""
    config = validate_data_config(config)
    entries = [entry for entry in (config, *config["with"]) if "builtin" not in entry]
    entries += filter(None, (get_conversion_entry(config, k) for k in ("exchange_rate", "deflate")))
    files = [locate_source(entry).file for entry in entries]
    files.append(resolve_file(source) if isinstance(source, str | Path) else None)
    return [file for file in files if isinstance(file, Path)]
