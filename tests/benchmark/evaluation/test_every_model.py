"""One table of models, through the tests that all of them must pass."""

from itertools import cycle, product

import numpy as np
import pytest
from generated import (
    SUBSUMED_NETWORKS,
    create_dataset,
    create_ragged_panel,
    create_structured_dataset,
    generate_walk,
)
from released import extract_project, read_manifest

from commodax.benchmark.config.composer import Composer
from commodax.benchmark.config.model_factory import build_model, compose_model
from commodax.benchmark.config.spec import ModelSpec
from commodax.benchmark.data import build_data_config, load_dataset
from commodax.benchmark.evaluation.audit import find_leak
from commodax.benchmark.evaluation.backtest import Backtest, run_backtest

COMPOSER = Composer()
MODELS = {name: [f"model={name}"] for name in COMPOSER.list_options("model") if name != "mlp"}
del MODELS["chronos2"], MODELS["ensemble"]  # need weights, and have their own tests
del MODELS["futures"]  # needs a curve: see tests/benchmark/data/test_curve.py
MODELS |= {f"mlp-{n}": ["model=mlp", f"optimizer={n}"] for n in COMPOSER.list_options("optimizer")}
UNLEARNED = ("no_change", "last_close", "drift")
DISTINCT_MODELS = [name for name in MODELS if name not in SUBSUMED_NETWORKS]
# METL trains for over a minute, so only its encoder is tested.
LEARNED_MODELS = [*(name for name in DISTINCT_MODELS if name not in (*UNLEARNED, "metl")), "mcnn"]
PAPER = ("whole_scaling", "whole_decomposition", "whole_selection", "levels", "all_epochs")
REAL_DATASETS = ("iron_ore_daily", "iron_ore_monthly", "maize_panel")
REAL_CASES = list(product([1, 4], ["causal", "paper"], REAL_DATASETS))


@pytest.fixture(scope="module")
def released_panel(tmp_path_factory):
    """The ragged panel of the pinned forecasts, so that both tests share compiled programs."""
    flags = read_manifest("forecasts")["no_change"]["arguments"]
    path = extract_project(tmp_path_factory.mktemp("released")) / flags.pop("data")
    del flags["overrides"]
    return load_dataset(build_data_config(path, **flags))


def build_named_model(name, is_brief=True):
    quick = {"mlp": ["model.iterations=5"], "theil_sen": ["model.max_subpopulation=100"]}
    brief = ["train.epochs=3", *quick.get(name.partition("-")[0], [])]
    return build_model(ModelSpec.from_config(COMPOSER.compose(MODELS[name] + brief * is_brief)))


def compute_relative_rmse(forecaster, backtest):
    forecasts = run_backtest(forecaster, backtest).forecasts[0, :, -1]
    actual, last = backtest.actual[:, -1], backtest.windows.prices(1)[:, 0]
    return np.sqrt(np.nanmean((forecasts - actual) ** 2) / np.nanmean((last - actual) ** 2))


@pytest.mark.parametrize("name", MODELS)
def test_forecasts_are_finite_and_independent_of_later_data(released_panel, name):
    model, backtest = build_named_model(name), Backtest(released_panel, horizon=4)
    assert find_leak(model.forecaster, backtest) is None

    forecasts = run_backtest(model.forecaster, backtest).forecasts
    assert np.isfinite(forecasts).all()


def test_audit_detects_metl_under_the_paper_protocol():
    backtest = Backtest(create_ragged_panel(), horizon=4, switches=PAPER)
    assert "moved" in find_leak(build_named_model("metl").forecaster, backtest)


def test_network_is_resized_to_a_parameter_count():
    model = compose_model("cnn", ["parameters=5000", "train.epochs=1"])
    fit = run_backtest(model.forecaster, Backtest(create_dataset(generate_walk(100)))).first_fit
    assert fit.parameters == pytest.approx(5000, rel=0.04)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "case"), list(zip(DISTINCT_MODELS, cycle(REAL_CASES))), ids=str)
def test_forecasts_are_finite_on_real_data(real_data, name, case):
    """Each case compiles its own programs, so the models take the cases in rotation."""
    horizon, protocol, data = case
    switches = PAPER if protocol == "paper" else ()
    backtest = Backtest(load_dataset(build_data_config(data)), horizon=horizon, switches=switches)
    assert np.isfinite(run_backtest(build_named_model(name).forecaster, backtest).forecasts).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", LEARNED_MODELS)
def test_model_has_skill_on_structure_and_none_on_random_walks(name):
    forecaster = build_named_model(name, is_brief=False).forecaster
    skill = compute_relative_rmse(forecaster, Backtest(create_structured_dataset()))
    noise = [
        create_dataset(generate_walk(480, seed), generate_walk(480, seed + 100)[:, None])
        for seed in range(4)
    ]
    noise_rmse = np.mean([compute_relative_rmse(forecaster, Backtest(each)) for each in noise])
    print(f"{name}: {skill:.3f} with structure, {noise_rmse:.3f} on random walks")
    assert skill < 0.85
    assert noise_rmse >= 0.98
