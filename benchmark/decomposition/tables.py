"""The modes of every series, their statistics, and the choice of VMD's mode count."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import fft

from commodax.benchmark.config.composer import Composer
from commodax.benchmark.config.model_factory import build_decomposition
from commodax.benchmark.data import Dataset, build_data_config, load_dataset
from commodax.benchmark.runtime import use_device
from commodax.models import vmd
from commodax.models.decomposition.decomposer import (
    Decomposer,
    compute_modes_and_residual,
    fit_mode_count,
)
from commodax.models.decomposition.prices import get_observed_span
from commodax.optimizers.errors import ConfigError, DataError

FORECASTING_SETTINGS = ("window", "per_mode")


@dataclass(frozen=True, eq=False)
class Decomposed:
    """Whole series, decomposed once. Every point depends on later prices."""

    dataset: Dataset
    modes: pd.DataFrame  # date, series, value, mode_1 ... mode_K, residual
    summary: pd.DataFrame  # series, mode, frequency, period, variance_share; for VMD, iterations
    choice: pd.DataFrame | None  # for VMD, by K tried: modes, separation, chosen, frequency_1 ...
    count: int  # the K that was used
    suggested: int | None  # for VMD, the K at which the longest series' modes stop separating
    decomposer: Decomposer
    decomposition: str | None  # its name in the configuration, if it has one


@use_device()
def decompose(
    source: Any,
    modes: int | str | None = None,
    *,
    decomposition: str | Decomposer = "vmd",
    overrides: Sequence[str] = (),
    config_dir: str | Path | None = None,
    **settings: Any,
) -> Decomposed:
    """Decompose a file, a dataset or a DataFrame, with a named decomposition or an instance.

    `settings` are the decomposition's options and data flags. VMD's `modes` is by default the
    dataset's own number, or else "auto".
    """
    name = None
    if isinstance(decomposition, Decomposer):
        if modes is not None or overrides:
            raise ConfigError("modes and overrides need a decomposition's name, not an instance")
        config, decomposer = build_data_config(source, **settings), decomposition
    else:
        name, node = _compose_node(decomposition, overrides, config_dir)
        options = {key: settings.pop(key) for key in node if key in settings}
        config = build_data_config(source, **settings)
        if modes is not None:
            options["modes"] = modes
        elif name == "vmd" and "decomposition.modes" not in map(_get_override_key, overrides):
            options["modes"] = config.get("modes", "auto")
        built = build_decomposition(node | options)
        assert built is not None
        decomposer = built.decomposer
    return _decompose_dataset(load_dataset(config), decomposer, name)


def _compose_node(
    name: str, overrides: Sequence[str], config_dir: str | Path | None
) -> tuple[str, dict[str, Any]]:
    """The name and settings of the decomposition that `commodax run` would use."""
    for override in overrides:
        group, _, setting = _get_override_key(override).partition(".")
        if group != "decomposition" or setting in FORECASTING_SETTINGS:
            raise ConfigError(
                f"{override} has no effect on the decomposition of a whole series: set only "
                "decomposition=NAME and its options, such as decomposition.modes=4"
            )
    choices = [each for each in overrides if _get_override_key(each) == "decomposition"]
    name, composer = [f"={name}", *choices][-1].partition("=")[2], Composer(config_dir)
    if not (defaults := composer.compose([f"decomposition={name}"]).values["decomposition"]):
        raise ConfigError(f"decomposition={name} has no modes: choose another, such as vmd or emd")
    known = [key for key in defaults if key not in ("_target_", *FORECASTING_SETTINGS)]
    for override in overrides:
        option = _get_override_key(override).partition(".")[2].partition(".")[0]
        if option and option not in defaults and not override.startswith("+"):
            raise ConfigError(
                f"the decomposition {name} has no option {option}; its options are: "
                + ", ".join(known)
            )
    settings = [each for each in overrides if each not in choices]
    node = composer.compose([f"decomposition={name}", *settings]).values["decomposition"]
    return name, {key: value for key, value in node.items() if key not in FORECASTING_SETTINGS}


def _get_override_key(override: str) -> str:
    return override.lstrip("+~").partition("=")[0]


def _decompose_dataset(dataset: Dataset, decomposer: Decomposer, name: str | None) -> Decomposed:
    history = dataset.history
    has_prices = np.flatnonzero(history.first < len(history))
    spans = {int(index): get_observed_span(history, index) for index in has_prices}
    signals = {index: history.filled[index, span] for index, span in spans.items()}
    longest = max(signals.values(), key=len)
    choice_table = suggested = None
    if isinstance(decomposer, vmd.VMD):
        choice = vmd.choose_modes(longest, **decomposer.get_options())
        choice_table, suggested = _tabulate_choice(choice), choice.modes
        mode_count = choice.modes if decomposer.modes == "auto" else int(decomposer.modes)
    else:
        mode_count = fit_mode_count(decomposer, longest, len(longest))
    tables, summaries = [], []
    for index, signal in signals.items():
        series = dataset.series[index]
        if len(signal) < mode_count:
            raise DataError(f"{series} has {len(signal)} dates, too few for {mode_count} modes")
        modes, summary = _decompose_signal(decomposer, signal, mode_count)
        columns = {
            "date": history.dates[spans[index]],
            "series": series,
            "value": history.prices[index, spans[index]],
            **{f"mode_{k}": mode for k, mode in enumerate(modes, 1)},
            "residual": signal - modes.sum(axis=0),
        }
        # A gap is forward-filled for the decomposition, and gets no row.
        tables.append(pd.DataFrame(columns).dropna(subset="value"))
        summaries.append(pd.DataFrame({"series": series} | summary))
    table, summary_table = (pd.concat(each, ignore_index=True) for each in (tables, summaries))
    return Decomposed(
        dataset, table, summary_table, choice_table, mode_count, suggested, decomposer, name
    )


def _decompose_signal(
    decomposer: Decomposer, signal: np.ndarray, mode_count: int
) -> tuple[np.ndarray, dict[str, Any]]:
    """The modes (K, n), and their columns of the summary."""
    diagnostics = {}
    if isinstance(decomposer, vmd.VMD):
        modes, _, frequencies, diagnostics["iterations"] = vmd.decompose(
            signal, mode_count, **decomposer.get_options()
        )
    else:
        modes = compute_modes_and_residual(decomposer, signal[None], len(signal), mode_count)[
            0, :-1
        ]
        frequencies = _compute_centre_frequencies(modes)
    return modes, {
        "mode": np.arange(1, mode_count + 1),
        "frequency": frequencies,
        # In dates. A mode that does not complete one cycle is a trend, and has no period.
        "period": 1 / np.where(frequencies * len(signal) >= 1, frequencies, np.nan),
        "variance_share": modes.var(axis=1) / (signal.var() if np.ptp(signal) else np.nan),
        **diagnostics,
    }


def _compute_centre_frequencies(modes: np.ndarray) -> np.ndarray:
    """(K,): the power-weighted mean frequency, as VMD defines it. NaN for a mode that is zero."""
    power, length = fft.dct(modes) ** 2, modes.shape[1]
    total_power = power.sum(axis=1)
    return power @ np.arange(length) / (2 * length) / np.where(total_power, total_power, np.nan)


def _tabulate_choice(choice: vmd.ModeCountChoice) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "modes": count,
            "separation": choice.separation[count] if count > 1 else np.nan,
            "chosen": count == choice.modes,
            **{f"frequency_{k}": centre for k, centre in enumerate(centres, 1)},
        }
        for count, centres in choice.frequencies.items()
    )
