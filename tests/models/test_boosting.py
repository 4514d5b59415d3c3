import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from frames import generate_seasonal_frame
from generated import create_dataset, generate_walk

from commodax.benchmark import forecast
from commodax.benchmark.config.model_factory import compose_model
from commodax.benchmark.evaluation.backtest import Backtest, run_backtest
from commodax.models.boosting import LightGBM
from commodax.models.forecaster import Task
from commodax.models.learner import Inputs, Samples

lightgbm = pytest.importorskip("lightgbm", reason="the lightgbm extra is not installed")


def create_samples(row_count, seed):
    generator = np.random.default_rng(seed)
    x = generator.normal(size=(row_count, 3))
    y = np.abs(x[:, :1]) + generator.normal(size=(row_count, 1))
    return Samples(Inputs(x[:, None], x[:, :0]), y, np.ones_like(y))


def test_forecasts_equal_those_of_the_scikit_learn_interface():
    train, validation = create_samples(300, 0), create_samples(100, 1)
    learner = LightGBM(feature_fraction=1, bagging_fraction=1)
    fit = learner.fit(train, validation, Task(1, levels=True))
    x, y = validation.inputs.sequence[:, 0], validation.targets[:, 0]
    rounds = fit.curves[0]["validation"].argmin() + 1
    peer = lightgbm.LGBMRegressor(
        n_estimators=rounds, learning_rate=0.03, num_leaves=7, verbosity=-1, n_jobs=1
    )
    expected = peer.fit(train.inputs.sequence[:, 0], train.targets[:, 0]).booster_.predict(x)
    assert len(fit.curves[0]["validation"]) == rounds + learner.patience
    np.testing.assert_allclose(learner.predict(fit.state, validation.inputs, 1)[0, :, 0], expected)
    assert fit.validation_loss[0] == pytest.approx(np.mean((expected - y) ** 2))


@pytest.mark.parametrize("switches", [(), ("levels", "all_epochs")])
def test_seed_is_bitwise_independent_of_its_batch(switches):
    forecaster = compose_model("lightgbm", ["model.rounds=20"]).forecaster
    backtest = Backtest(create_dataset(generate_walk(200)), horizon=2, switches=switches)
    batched = run_backtest(forecaster, backtest, (0, 1)).forecasts
    np.testing.assert_array_equal(batched[1:], run_backtest(forecaster, backtest, (1,)).forecasts)
    assert (batched[0] != batched[1]).any()


def test_series_too_short_for_a_split_gives_finite_forecasts():
    result = run_backtest(
        compose_model("lightgbm").forecaster, Backtest(create_dataset(generate_walk(26)))
    )
    assert np.isfinite(result.forecasts).all()


def test_saved_model_holds_text_and_forecasts_the_same(tmp_path):
    path = tmp_path / "model.npz"
    expected = forecast(generate_seasonal_frame(200), 2, model="lightgbm", save=path)
    actual = forecast(generate_seasonal_frame(200), load=path)
    pd.testing.assert_series_equal(actual["forecast"], expected["forecast"])
    with zipfile.ZipFile(path) as archive:
        assert b"leaf_value=" in archive.read("index.npy")


def test_missing_extra_names_the_pip_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(ValueError, match=r"pip install 'commodax\[lightgbm\]'"):
        compose_model("lightgbm")


@pytest.mark.parametrize(
    "override", ["model.rounds=0", "model.num_leaves=1", "model.bagging_fraction=1.5"]
)
def test_invalid_setting_is_refused(override):
    with pytest.raises(ValueError, match=override.partition("=")[0]):
        compose_model("lightgbm", [override])
