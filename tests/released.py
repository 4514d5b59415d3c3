"""The fixtures that release 0.1.0 wrote, and the results that have changed on purpose since."""

import json
import re
import tarfile
from pathlib import Path

FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures" / "release_0_1"

# Each component whose revision was raised after the release, with a regular expression for the
# cases of runs.json and forecasts.json that use it. Those runs must get a new key, and all others
# must keep theirs. Saved models are never exempt.
REVISED_COMPONENTS = {
    "commodax.models.auto.Auto": "auto",
    "commodax.models.statistical.Arima": "arima",
    "commodax.models.statistical.Ets": "ets",
    "commodax.models.statistical.Theta": "theta",
    "component_regression": "ridge-vmd.*",
}


def read_manifest(name):
    return json.loads((FIXTURE_DIRECTORY / f"{name}.json").read_text())


def is_revised(case_name):
    return any(re.fullmatch(pattern, case_name) for pattern in REVISED_COMPONENTS.values())


def extract_project(directory):
    """Unpack a user's directory: price files, own models, three stores and saved models."""
    with tarfile.open(FIXTURE_DIRECTORY / "project.tar.xz") as archive:
        archive.extractall(directory, filter="data")
    return directory
