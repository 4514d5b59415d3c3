"""The stored id, revision and state version of each built-in component. See docs/formats.md.

An id is a literal of the stored formats, and stays as it is when Python names change. A component
that is not listed has its `_target_` as id, at revision 1.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

Settings = Mapping[str, Any]  # flat, named as overrides: {"train.epochs": 50}

# Raise a revision when a component's results change. Stored runs that use it are then recomputed,
# and saved models still load.
REVISIONS = {
    "component_regression": 2,
    "intervals": 1,
    "scaling": 1,
    "search_loop": 1,
    "selection": 1,
    "training_loop": 1,
    "vmd": 1,
    "commodax.models.auto.Auto": 2,
    "commodax.models.boosting.LightGBM": 1,
    "commodax.models.decomposition.emd.CEEMDAN": 1,
    "commodax.models.decomposition.emd.EEMD": 1,
    "commodax.models.decomposition.emd.EMD": 1,
    "commodax.models.decomposition.ssa.SSA": 1,
    "commodax.models.decomposition.wavelet.Wavelet": 1,
    "commodax.models.ensemble.Ensemble": 1,
    "commodax.models.mlp.mlp": 1,
    "commodax.models.naive.Drift": 1,
    "commodax.models.naive.Futures": 1,
    "commodax.models.naive.LastClose": 1,
    "commodax.models.naive.NoChange": 1,
    "commodax.models.networks.DLinear": 1,
    "commodax.models.networks.DualHybrid": 1,
    "commodax.models.networks.DualLSTM": 1,
    "commodax.models.networks.DualTransformer": 1,
    "commodax.models.networks.EncoderDecoder": 1,
    "commodax.models.networks.NHiTS": 1,
    "commodax.models.networks.PatchTST": 1,
    "commodax.models.pretrained.Chronos2": 1,
    "commodax.models.regressors.Ridge": 1,
    "commodax.models.selection.ByCategory": 1,
    "commodax.models.selection.TopK": 1,
    "commodax.models.statistical.Arima": 3,
    "commodax.models.statistical.Ets": 2,
    "commodax.models.statistical.Theta": 2,
    "commodax.optimizers.gradient.Training": 1,
    "commodax.optimizers.swarms.gbmfo.GBMFO": 1,
    "commodax.optimizers.swarms.hho.HHO": 1,
    "commodax.optimizers.swarms.jaya.JAYA": 1,
    "commodax.optimizers.swarms.mfo.MFO": 1,
    "commodax.optimizers.swarms.pso.PSO": 1,
    "commodax.optimizers.swarms.random_search.RandomSearch": 1,
    "commodax.optimizers.swarms.rwmfo.RWMFO": 1,
}

# By id, where it is above 1. Raise it when an earlier release would misread a component's saved
# state. The component itself must go on reading every earlier layout.
STATE_VERSIONS = {"component_regression": 2}

VMD_TARGET = "commodax.models.vmd.VMD"

# By id, the settings added after a component's first release, each with the value that reproduces
# the earlier results. A setting that has that value is omitted from keys and saved models.
ADDED_SETTINGS: dict[str, dict[str, Any]] = {
    "vmd": {"decomposition._target_": VMD_TARGET, "decomposition.per_mode": False},
    "training_loop": {
        "train.precision": "float32",
        "optimizer.precision": "float32",
        "train.loss": "mse",
    },
    "search_loop": {"train.loss": "mse"},
    "commodax.models.mlp.mlp": {"model.loss": "mse"},
    "commodax.models.networks.EncoderDecoder": {"model.linear_path": False},
}

# The id of each `_target_` that is another name for a listed component.
TARGET_ALIASES: dict[str, str] = {}

CHRONOS2 = "commodax.models.pretrained.Chronos2"
MLP = "commodax.models.mlp.mlp"
GRADIENT_OPTIMIZER = "commodax.optimizers.gradient.Training"
JAX_COMPONENTS = frozenset({"search_loop", "training_loop", "vmd", CHRONOS2}) | {
    f"commodax.models.decomposition.emd.{name}" for name in ("EMD", "EEMD", "CEEMDAN")
}


def list_targets(settings: Settings) -> list[str]:
    """The dotted paths of all the code that `settings` name, sorted."""
    return sorted(set(_iterate_targets(flatten_settings(settings))))


def list_component_ids(settings: Settings, switches: Collection[str] = ()) -> set[str]:
    """The components that a run uses, given its settings and its board's protocol switches."""
    ids = {"intervals", *list_targets(settings)}
    if "lookback" in settings:
        ids.add("scaling")
        is_decomposed = any(name.startswith("decomposition.") for name in settings)
        if is_decomposed and "parameters" not in settings and "levels" not in switches:
            ids.add("component_regression")  # a flat learner of the components' changes
    if "select._target_" in settings:
        ids.add("selection")
    decomposer = settings.get("decomposition._target_", VMD_TARGET)
    if "decomposition.modes" in settings and decomposer == VMD_TARGET:
        ids.add("vmd")
    if "train.epochs" in settings or GRADIENT_OPTIMIZER in ids:
        ids.add("training_loop")
    elif MLP in ids or "train.population" in settings:
        ids.add("search_loop")
        swarm_module = f"commodax.optimizers.swarms.{settings.get('train.optimizer')}."
        ids.update(name for name in REVISIONS if name.startswith(swarm_module))
    return ids


def get_revisions(settings: Settings, switches: Collection[str] = ()) -> dict[str, int]:
    """The revisions above 1 of the components that `settings` use, by id."""
    return _select_above_one(REVISIONS, list_component_ids(settings, switches))


def get_state_versions(settings: Settings) -> dict[str, int]:
    """The state versions above 1 of the components that `settings` use, by id."""
    return _select_above_one(STATE_VERSIONS, list_component_ids(settings))


def to_stored_settings(settings: Settings) -> dict[str, Any]:
    """`settings` with ids for `_target_` aliases, and without added settings at earlier values."""
    renamed = {
        name: TARGET_ALIASES.get(value, value) if name.endswith("._target_") else value
        for name, value in settings.items()
    }
    earlier_values = [
        item
        for component_id in list_component_ids(renamed)
        for item in ADDED_SETTINGS.get(component_id, {}).items()
    ]
    return {name: value for name, value in renamed.items() if (name, value) not in earlier_values}


def flatten_settings(node: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested dicts as one dict with dotted names."""
    flat: dict[str, Any] = {}
    for key, value in node.items():
        name = f"{prefix}{key}"
        flat |= flatten_settings(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat


def _select_above_one(numbers: Mapping[str, int], used_ids: set[str]) -> dict[str, int]:
    return {name: number for name, number in numbers.items() if number > 1 and name in used_ids}


def _iterate_targets(flat: Settings) -> Iterator[str]:
    for name, value in flat.items():
        if isinstance(value, list):
            yield from _iterate_targets(flatten_settings({str(i): v for i, v in enumerate(value)}))
        elif name.endswith("._target_") and isinstance(value, str):
            # `hydra.utils.get_method`, `get_class` and `get_object` name their code in `path`.
            path = flat.get(name.removesuffix("_target_") + "path", value)
            yield str(path) if value.startswith("hydra.utils.get_") else value
