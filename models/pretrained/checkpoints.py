"""Finding, downloading and verifying a pretrained model's files.

A checkpoint is identified by the SHA-256 of its weights, not by its location. Stored runs and saved
models are therefore valid on any machine, and other weights never get the same run key.
"""

import hashlib
import json
import logging
import os
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from commodax.optimizers.errors import ConfigError

CONFIG_FILE, WEIGHTS_FILE = "config.json", "model.safetensors"
FILES = (CONFIG_FILE, WEIGHTS_FILE)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checkpoint:
    """A model in the Hugging Face layout."""

    repository: str
    directory_variable: str  # the environment variable that may name a local copy
    sha256: str  # of WEIGHTS_FILE

    def locate(self) -> Path:
        """The verified directory: the variable's, else the cached one, else a new download."""
        if not (find_spec("safetensors") and find_spec("huggingface_hub")):
            raise ConfigError(
                f"{self.repository} needs an extra: pip install 'commodax[pretrained]'"
            )
        if value := os.environ.get(self.directory_variable):
            directory = Path(value).expanduser()
            if missing := [name for name in FILES if not (directory / name).is_file()]:
                raise ConfigError(
                    f"{self.directory_variable}={value} has no {missing[0]}: run "
                    f"`hf download {self.repository} --local-dir {value}`"
                )
        else:
            directory = find_cached_directory(self.repository) or self._download()
        path = directory / WEIGHTS_FILE
        if (actual := _hash_file(path, path.stat().st_mtime_ns)) != self.sha256:
            raise ConfigError(
                f"{path} has the SHA-256 {actual}, not the expected {self.sha256}. If it is "
                f"corrupt, download it again with `hf download {self.repository} "
                "--force-download`; to use other weights, set the model's `sha256` to theirs"
            )
        return directory

    def _download(self) -> Path:
        advice = (
            f"Run `hf download {self.repository}`, or set {self.directory_variable} to a "
            f"directory that holds its {CONFIG_FILE} and {WEIGHTS_FILE}"
        )
        if os.environ.get("COMMODAX_OFFLINE", "") not in ("", "0"):
            raise ConfigError(
                f"{self.repository} is not downloaded, and COMMODAX_OFFLINE is set. {advice}"
            )
        logger.info("Downloading %s", self.repository)
        download_file = import_module("huggingface_hub").hf_hub_download
        try:
            paths = [download_file(self.repository, name) for name in FILES]
        except Exception as error:  # The HTTP client's errors share no base class with the hub's.
            raise ConfigError(
                f"could not download {self.repository} ({type(error).__name__}). {advice}"
            ) from error
        return Path(paths[0]).parent


def find_cached_directory(repository: str) -> Path | None:
    """The directory of `repository` in the Hugging Face cache, without any network request."""
    find_file = import_module("huggingface_hub").try_to_load_from_cache
    paths = [find_file(repository, name) for name in FILES]
    return Path(paths[0]).parent if all(isinstance(path, str) for path in paths) else None


def read_config(directory: Path) -> dict[str, Any]:
    """The contents of CONFIG_FILE."""
    try:
        return json.loads((directory / CONFIG_FILE).read_bytes())
    except ValueError as error:
        raise ConfigError(f"{directory / CONFIG_FILE} is not valid JSON: {error}") from error


def open_weights(directory: Path) -> Any:
    """A context manager whose `get_tensor(name)` reads one NumPy array of WEIGHTS_FILE."""
    return import_module("safetensors").safe_open(directory / WEIGHTS_FILE, "np")


@cache
def _hash_file(path: Path, modification_time_ns: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
