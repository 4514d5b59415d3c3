"""Under one run key, a model's signed forecasts never change."""

import json
import os
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from checkpoints import PRETRAINED_MODELS, require_published_weights
from released import is_revised, read_manifest

from commodax.benchmark import run

RELEASED_PINS = read_manifest("forecasts")
# The pins of revised components and of models added after the release, by run key.
LATER_PINS_PATH = Path(__file__).with_name("pinned_forecasts.json")
COLUMNS = ("forecast", "p10", "p90")
NO_CHANGE_ARGUMENTS = RELEASED_PINS["no_change"]["arguments"]
# The release hashed `model.iterations`, which Adam does not use. runs.json pins this model's key.
NON_CANONICAL_CASES = {"mlp-adam"}

pytestmark = pytest.mark.usefixtures("released_project")


def list_options(group):
    return [
        entry.name.removesuffix(".yaml") for entry in (files("commodax.conf") / group).iterdir()
    ]


def list_cases():
    overrides = {name: [f"model={name}"] for name in list_options("model") if name != "mlp"}
    for name in list_options("optimizer"):
        overrides[f"mlp-{name}"] = ["model=mlp", f"optimizer={name}", "model.iterations=5"]
    for name in set(list_options("decomposition")) - {"none", "vmd"}:
        trials = ["decomposition.trials=4"] * (name in ("eemd", "ceemdan"))
        overrides[f"ridge-{name}"] = ["model=ridge", f"decomposition={name}", *trials]
    cases = {
        name: NO_CHANGE_ARGUMENTS | {"overrides": [*own, "train.epochs=3", "horizon=4"]}
        for name, own in sorted(overrides.items())
    }
    for name in cases.keys() & PRETRAINED_MODELS:  # One shape, and two origins, to save time.
        cases[name] |= {"covariates": "none", "overrides": [f"model={name}", "split=0.98"]}
    cases["ensemble"]["overrides"].append("model.validation_dates=3")
    cases["futures"] |= {"covariates": "none", "curve": ["x0", "x1"]}
    return cases | {name: pin["arguments"] for name, pin in RELEASED_PINS.items()}


def remove_unused_overrides(arguments):
    """Every case shortens training, which is an error for a model that has no training loop."""
    overrides = arguments["overrides"]
    model_file = files("commodax.conf") / "model" / f"{overrides[0].removeprefix('model=')}.yaml"
    if "optimizer=adam" in overrides or ".networks." in model_file.read_text():
        return arguments
    return arguments | {"overrides": [each for each in overrides if each != "train.epochs=3"]}


def compute_pin(name, arguments):
    """The run's key, and some of its rows as signed differences from the last price."""
    keys = run(**remove_unused_overrides(arguments), store="pins").set_index("model")["key"]
    key = keys[name] if name in keys else keys[name.partition("-")[0]]
    rows, baseline = (pd.read_parquet(f"pins/runs/{k}-0.parquet") for k in (key, keys["no_change"]))
    indices = np.linspace(0, len(rows) - 1, len(RELEASED_PINS["no_change"]["forecast"])).astype(int)
    differences = {column: (rows[column] - baseline["forecast"])[indices] for column in COLUMNS}
    return {"key": key} | {c: [float(f"{v:.6g}") for v in d] for c, d in differences.items()}


def read_later_pin(name, actual):
    """With COMMODAX_PIN set, a pin is first written for a run key that has none."""
    pins = json.loads(LATER_PINS_PATH.read_text())
    if os.environ.get("COMMODAX_PIN") and pins.get(name, {}).get("key") != actual["key"]:
        pins[name] = actual
        lines = [f" {json.dumps(case)}: {json.dumps(pins[case])}" for case in sorted(pins)]
        LATER_PINS_PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    assert name in pins, f"{name} has no pin: run this test with COMMODAX_PIN=1"
    return pins[name]


@pytest.mark.parametrize(("name", "arguments"), list_cases().items(), ids=list(list_cases()))
def test_run_key_and_signed_forecasts_match_the_pin(name, arguments):
    if name in PRETRAINED_MODELS:
        require_published_weights()
    actual, expected = compute_pin(name, arguments), RELEASED_PINS.get(name)
    if is_revised(name) and expected:
        assert actual["key"] != expected["key"], "the case is listed as revised, but kept its key"
    if is_revised(name) or not expected:
        expected = read_later_pin(name, actual)
    if name not in NON_CANONICAL_CASES:
        assert actual["key"] == expected["key"], "stored runs would be orphaned: docs/formats.md"
    for column in COLUMNS:
        np.testing.assert_allclose(
            actual[column],
            expected[column],
            atol=0.01 * np.abs(expected[column]).max() + 1e-9,
            rtol=0,
            err_msg=f"{column} changed under the same run key: raise a revision (docs/formats.md)",
        )
