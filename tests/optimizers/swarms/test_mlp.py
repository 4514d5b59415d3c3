import numpy as np
import pytest

from commodax.benchmark.config.model_factory import compose_model
from commodax.models import mlp
from commodax.models.forecaster import Task
from commodax.models.learner import Inputs, Samples
from commodax.models.networks import swarm_network
from commodax.optimizers.swarms import NAMES, get_swarm


def make_samples(rows, inputs=5, horizon=1, seed=0):
    """Changes of unit variance that the last input leads."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 1, inputs)).astype(np.float32)
    y = (0.95 * x[:, :, -1] + 0.3 * rng.normal(size=(rows, horizon))).astype(np.float32)
    return Samples(Inputs(x, x[:, 0, :0]), y, np.ones_like(y))


def build_learner(name, *overrides):
    return compose_model("mlp", [f"optimizer={name}", *overrides]).forecaster.learner


@pytest.mark.parametrize("name", [*NAMES, "adam"])
def test_optimizer_beats_no_change_on_new_rows(name):
    learner, test = build_learner(name), make_samples(500, seed=1)
    fit = learner.fit(make_samples(250), None, Task(1, (0, 1, 2), early_stopping=False))
    errors = learner.predict(fit.state, test.inputs, 1) - test.targets
    assert fit.parameters == 7 * 5 + 7 + 7 + 1
    assert np.sqrt((errors**2).mean() / (test.targets**2).mean()) < 0.75


@pytest.mark.parametrize("name", NAMES)
def test_yaml_equals_the_swarms_defaults(name):
    assert vars(build_learner(name).swarm) == vars(get_swarm(name))
    assert type(build_learner(name).swarm) is type(get_swarm(name))


def test_train_epochs_reaches_adam():
    assert build_learner("adam", "train.epochs=3").training.epochs == 3


def test_mlp_matches_a_numpy_forward_pass():
    train = make_samples(200, inputs=9, horizon=2)
    train.weights[::3, 1], train.targets[::3, 1] = 0, 1e6
    learner = build_learner("jaya", "model.evaluations=100")
    fit = learner.fit(train, None, Task(2, levels=True))
    weights = fit.state["weights"][0]
    b1, w1, b2, w2 = np.split(weights, [7, 70, 72])
    hidden = train.inputs.sequence[:, 0] @ w1.reshape(7, 9).T + b1
    outputs = np.where(hidden > 0, hidden, 0.01 * hidden) @ w2.reshape(2, 7).T + b2
    mse = np.average((outputs - train.targets) ** 2, weights=train.weights)
    assert fit.parameters == 78 + 8
    assert np.abs(weights).max() <= 1
    np.testing.assert_allclose(learner.predict(fit.state, train.inputs, 2)[0], outputs, atol=1e-5)
    assert fit.curves[0]["best"][-1] == pytest.approx(mse, rel=1e-4)
    assert fit.curves[0]["evaluations"].tolist() == [60, 90, 100]


def test_refits_reuse_the_program_and_are_independent_of_capacity(compilations, monkeypatch):
    learner = mlp.mlp("jaya")
    first = learner.fit(make_samples(250), None, Task(1))
    compilations.clear()
    for rows, inputs in [(251, 5), (324, 4), (1000, 6)]:
        learner.fit(make_samples(rows, inputs), None, Task(1))
    assert not compilations
    monkeypatch.setattr(swarm_network, "_get_chunk_capacity", lambda rows: 3)
    second = learner.fit(make_samples(250), None, Task(1))
    np.testing.assert_array_equal(second.state["weights"], first.state["weights"])


def test_predict_is_bitwise_independent_of_other_rows():
    learner, inputs = mlp.mlp("jaya"), make_samples(300).inputs
    state = learner.fit(make_samples(250), None, Task(1, (0, 1))).state
    whole = learner.predict(state, inputs, 1)
    for rows in ([299], np.random.default_rng(0).permutation(300)[:200]):
        part = learner.predict(state, Inputs(*(array[rows] for array in inputs)), 1)
        np.testing.assert_array_equal(part, whole[:, rows])


def test_search_without_a_finite_loss_forecasts_nan():
    learner, train = mlp.mlp("jaya"), make_samples(250)
    train.targets[0] = np.inf
    assert np.isnan(learner.predict(learner.fit(train, None, Task(1)).state, train.inputs, 1)).all()


@pytest.mark.parametrize("setting", ["hidden=0", "population=1", "evaluations=5", "bounds=[1,0]"])
def test_invalid_setting_is_refused_before_training(setting):
    with pytest.raises(ValueError, match=setting.split("=")[0]):
        build_learner("mfo", f"model.{setting}")
