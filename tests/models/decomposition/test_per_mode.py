from dataclasses import dataclass, field

import numpy as np
import pytest
from generated import create_dataset, create_ragged_panel, generate_walk, write_prices

from commodax.benchmark import forecast
from commodax.benchmark.config.model_factory import compose_model
from commodax.benchmark.evaluation.audit import find_leak
from commodax.benchmark.evaluation.backtest import Backtest, run_backtest
from commodax.models.decomposition.per_mode_forecaster import PerModeForecaster
from commodax.models.decomposition.per_mode_windowed import PerModeWindowed
from commodax.models.decomposition.prices import PriceDecomposition
from commodax.models.forecaster import Fit
from commodax.models.learner import Learner
from commodax.models.naive import NoChange
from commodax.models.preprocessing.features import Features
from commodax.models.vmd import VMD

DECOMPOSITION = PriceDecomposition(VMD())
PER_MODE = ["decomposition=vmd", "decomposition.per_mode=true"]


@dataclass
class MemorizingLearner(Learner):
    """Predicts its training targets, and records the samples that it gets."""

    samples: list = field(default_factory=list)

    def fit(self, train, validation, task):
        self.samples.append(train)
        return Fit(train.targets, parameters=7)

    def predict(self, state, inputs, horizon):
        return state[None]


@pytest.mark.parametrize("switches", [(), ("whole_decomposition",)])
def test_no_change_forecasts_of_the_components_sum_to_no_change(switches):
    backtest = Backtest(create_ragged_panel(), horizon=2, switches=switches)
    np.testing.assert_allclose(
        run_backtest(PerModeForecaster(NoChange(), DECOMPOSITION), backtest).forecasts,
        run_backtest(NoChange(), backtest).forecasts,
    )


@pytest.mark.parametrize(
    "switches", [(), ("levels",), ("levels", "window_scaling"), ("whole_decomposition",)]
)
def test_exact_forecasts_of_each_component_sum_to_the_price(switches):
    backtest = Backtest(create_ragged_panel(), horizon=3, switches=switches)
    history, task = backtest.history.span(0, 80), backtest.create_task((0,))
    model = PerModeWindowed(MemorizingLearner(), Features(4, decomposition=DECOMPOSITION))
    fit, rows = model.fit(history, task), model.features.select_rows(history, task)
    expected = history.future(rows, 3)
    actual = np.where(np.isnan(expected), np.nan, model.predict(fit.state, rows, 3)[0])
    np.testing.assert_allclose(actual, expected, rtol=1e-5)
    assert fit.parameters == 6 * 7
    # One component and two covariates for each of the five modes and the residual.
    assert [each.inputs.sequence.shape[1:] for each in model.learner.samples] == [(4, 3)] * 6


def test_each_learner_forecasts_its_own_component():
    time = np.arange(150)
    prices = 100 + 5 * np.sin(time / 6) + 2 * np.sin(1.3 * time)
    model = compose_model("ridge", [*PER_MODE, "decomposition.modes=3", "decomposition.alpha=500"])
    backtest = Backtest(create_dataset(prices), horizon=2)
    errors = run_backtest(model.forecaster, backtest).forecasts[0] - backtest.actual
    assert errors.std() < 0.4 * (backtest.windows.prices(1) - backtest.actual).std()


def test_networks_for_each_mode_pass_the_audit():
    overrides = [*PER_MODE, "decomposition.modes=2", "train.epochs=2", "lookback=4"]
    forecaster, backtest = (
        compose_model("dlinear", overrides).forecaster,
        Backtest(create_dataset(generate_walk(80))),
    )
    fit = run_backtest(forecaster, backtest, (0, 1)).first_fit
    assert len(fit.state["learners"]) == 3
    assert fit.validation_loss[0] != fit.validation_loss[1]
    assert find_leak(forecaster, backtest) is None


def test_saved_model_forecasts_the_same_values(tmp_path):
    file, path = write_prices(tmp_path / "prices.csv"), tmp_path / "model.npz"
    overrides = ["decomposition=wavelet", "decomposition.per_mode=true"]
    fitted = forecast(file, 3, model="ridge", overrides=overrides, save=path)
    np.testing.assert_allclose(forecast(file, 3, load=path).forecast, fitted.forecast)
