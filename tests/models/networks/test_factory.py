"""`train.optimizer` and `train.loss`, from the configuration to a saved model."""

import numpy as np
import optax
import pandas as pd
import pytest
from generated import create_ragged_panel, write_prices

from commodax.benchmark.config.model_factory import compose_model
from commodax.benchmark.evaluation.audit import find_leak
from commodax.benchmark.evaluation.backtest import Backtest
from commodax.benchmark.store.components import list_component_ids
from commodax.optimizers import swarms
from commodax.optimizers.errors import ConfigError


def make_clipped_sgd(learning_rate):
    return optax.chain(optax.clip(1.0), optax.sgd(learning_rate))


@pytest.mark.parametrize("name", swarms.NAMES)
def test_swarm_name_selects_the_swarm_and_only_its_settings(name):
    model = compose_model("lstm", [f"train.optimizer={name}", "train.population=12"])
    actual, expected = model.forecaster.learner.swarm, swarms.get_swarm(name)
    assert (type(actual), vars(actual)) == (type(expected), vars(expected))
    assert model.forecaster.learner.budget.population == 12
    train_keys = {key.removeprefix("train.") for key in model.settings if key.startswith("train.")}
    assert train_keys == {"optimizer", "population", "iterations", "evaluations", "bounds"}
    component_ids = list_component_ids(model.settings)
    swarm_id = compose_model("mlp", [f"optimizer={name}"]).settings["optimizer._target_"]
    assert {"search_loop", swarm_id} <= component_ids
    assert "training_loop" not in component_ids


def test_optimizer_options_reach_the_swarm():
    model = compose_model("lstm", ["train.optimizer=gbmfo", "+train.optimizer_options.spiral=2"])
    expected = compose_model("mlp", ["optimizer=gbmfo", "optimizer.spiral=2"])
    assert vars(model.forecaster.learner.swarm) == vars(expected.forecaster.learner.swarm)
    assert model.settings["train.optimizer_options.spiral"] == 2


def test_target_node_gives_a_users_transformation():
    node = f"{{_target_:{__name__}.make_clipped_sgd,_partial_:true}}"
    model = compose_model("lstm", [f"++train.optimizer={node}"])
    assert model.forecaster.learner.training.optimizer.func is make_clipped_sgd
    assert model.source is not None


@pytest.mark.parametrize(
    "overrides", [["model=lstm"], ["model=mlp"], ["model=mlp", "optimizer=adam"]]
)
def test_loss_reaches_the_learner_and_its_settings(overrides):
    name = overrides[0].removeprefix("model=")
    default, mae = (compose_model(name, overrides[1:] + more) for more in ([], ["train.loss=mae"]))
    assert (default.forecaster.learner.loss, mae.forecaster.learner.loss) == ("mse", "mae")
    assert len(mae.settings.keys() - default.settings.keys()) == 1


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("train.optimizer=pos", "must be an optax optimizer"),
        ("train.optimizer=lbfgs", "cannot update weights"),
        ("+train.optimizer_options.decay=1", "unexpected keyword argument 'decay'"),
        ("train.optimizer=pso +train.optimizer_options.decay=1", "argument 'decay'"),
        ("train.optimizer=pso train.bounds=[1,0]", "bounds must be"),
        ("+train.epoch=3", "no setting train.epoch"),
    ],
)
def test_invalid_setting_is_refused(overrides, message):
    with pytest.raises(ConfigError, match=message):
        compose_model("lstm", overrides.split())


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("model=dlinear,slstm train.optimizer=pso", "a swarm trains at most 25,000 weights"),
        ("model=lstm train.optimizer=pso train.population=3000000", "population=3,000,000"),
        ("model=lstm train.optimizer=pso train.epochs=5", "train.epochs=5 has no effect"),
        ("model=lstm train.population=5", "train.population=5 has no effect"),
    ],
)
def test_sweep_is_refused_before_its_first_job(commodax, tmp_path, overrides, message):
    status, _, errors = commodax("run", "-m", f"store={tmp_path}", *overrides.split())
    assert status == 2
    assert message in " ".join(errors.split())
    assert not list(tmp_path.glob("runs/*"))


def test_swarm_trained_quantiles_pass_the_audit_on_a_panel():
    overrides = [
        "train.optimizer=jaya",
        "train.iterations=3",
        "train.loss=pinball",
        "parameters=200",
    ]
    forecaster = compose_model("lstm", overrides).forecaster
    assert find_leak(forecaster, Backtest(create_ragged_panel(), horizon=2)) is None


@pytest.mark.parametrize("optimizer", ["train.epochs=3", "train.optimizer=jaya"])
def test_saved_model_reproduces_its_forecast(commodax, tmp_path, optimizer):
    prices, saved = write_prices(tmp_path / "prices.csv"), tmp_path / "model.npz"
    fit = ["--model", "dlinear", "--horizon", "2", "train.loss=pinball", optimizer, "--save", saved]
    for directory, arguments in {"fitted": fit, "loaded": ["--load", saved]}.items():
        status, _, errors = commodax("forecast", prices, *arguments, "--out", tmp_path / directory)
        assert status == 0, errors
    fitted, loaded = (pd.read_csv(tmp_path / d / "forecast.csv") for d in ("fitted", "loaded"))
    columns = ["forecast", "p10", "p90"]
    assert set(loaded["model"]) == {"dlinear"}
    np.testing.assert_allclose(loaded[columns], fitted[columns], rtol=1e-6)
