"""A run's curves, weights, modes and predictors, as tables and arrays."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from commodax.benchmark.runs.refitting import RefittedRun
from commodax.models.decomposition.per_mode_forecaster import PerModeForecaster
from commodax.models.windowed import Windowed

OBJECT = np.dtype(object)


def build_curve_table(curves: Mapping[str, list[float]]) -> pd.DataFrame:
    """The curves, by `iteration` from 1: an epoch, a boosting round or a swarm step."""
    table = pd.DataFrame({name: pd.Series(values, dtype=float) for name, values in curves.items()})
    table.insert(0, "iteration", table.index + 1)
    return table


def flatten_state(state: Any) -> dict[str, np.ndarray]:
    """The arrays, numbers and strings of a fitted state, by paths such as `learner/slopes`.

    Of a scikit-learn estimator, those among its fitted attributes. Other objects are omitted.
    """
    return dict(_iterate_leaves(state, "")) if state is not None else {}


def build_mode_table(run: RefittedRun) -> pd.DataFrame | None:
    """The components on each date, as the model had them at that origin. None without any."""
    forecaster = run.forecaster
    if isinstance(forecaster, PerModeForecaster):
        decomposition, state = forecaster.decomposition, run.state["modes"]
    elif isinstance(forecaster, Windowed) and forecaster.features.decomposition:
        decomposition, state = forecaster.features.decomposition, run.state["features"]["modes"]
    else:
        return None
    windows = run.history.windows()
    if "whole" not in state:
        windows = windows[windows.age >= state["window"]]
    components = decomposition.compute_components(state, windows, 1)[:, 0]
    return pd.DataFrame(
        {
            "series": np.array(run.dataset.series)[windows.series],
            "date": windows.dates,
            "price": windows.prices(1)[:, 0],
            **dict(zip(decomposition.list_component_names(state), components.T, strict=True)),
        }
    )


def build_predictor_table(run: RefittedRun) -> pd.DataFrame | None:
    """Every candidate covariate, and whether it was selected. None if the model selects none."""
    selected, history = run.forecaster.get_selected_covariates(run.state), run.history
    if selected is None or not history.covariate_names:
        return None
    return pd.DataFrame(
        {
            "predictor": history.covariate_names,
            "category": history.covariate_categories,
            "selected": np.isin(np.arange(len(history.covariate_names)), selected),
        }
    )


def _iterate_leaves(node: Any, path: str) -> Iterator[tuple[str, np.ndarray]]:
    if hasattr(node, "get_params"):
        node = {name: value for name, value in vars(node).items() if name.endswith("_")}
    if isinstance(node, Mapping | list | tuple):
        for name, child in node.items() if isinstance(node, Mapping) else enumerate(node):
            yield from _iterate_leaves(child, f"{path}/{name}" if path else str(name))
    elif isinstance(node, int | float | str) or not getattr(node, "dtype", OBJECT).hasobject:
        yield path or "state", np.asarray(node)
