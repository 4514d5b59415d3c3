from dataclasses import dataclass, field

import numpy as np
import pytest
from generated import create_dataset, create_ragged_panel, generate_walk
from scipy.stats import pearsonr
from sklearn.linear_model import Ridge as SklearnRidge

from commodax.benchmark.evaluation.backtest import Backtest, run_backtest
from commodax.models.forecaster import Fit, Task
from commodax.models.learner import Inputs, Learner, Samples
from commodax.models.preprocessing.features import Features
from commodax.models.preprocessing.scaling import ChangeScaler, LevelScaler, WindowScaler
from commodax.models.regressors import Ridge
from commodax.models.selection import ByCategory, TopK, compute_abs_correlations
from commodax.models.windowed import Windowed


@dataclass
class RecordingLearner(Learner):
    samples: list = field(default_factory=list)

    def validates(self, task):
        return True

    def fit(self, train, validation, task):
        self.samples += [train, validation]
        return Fit()

    def predict(self, state, inputs, horizon):
        return np.zeros((1, len(inputs.sequence), horizon))


@pytest.mark.parametrize("kind", [ChangeScaler, LevelScaler, WindowScaler])
@pytest.mark.parametrize("shift", [0, -100])
def test_unscale_outputs_inverts_scale_targets(kind, shift):
    history = create_dataset(create_ragged_panel().history.prices + shift).history
    scaling, rows = kind.fit(history.span(0, 80)), history.windows()
    future = history.future(rows, 3)
    np.testing.assert_allclose(
        scaling.unscale_outputs(rows, scaling.scale_targets(rows, future)), future
    )


def test_a_random_walks_targets_have_unit_variance_at_every_step():
    history = create_dataset(generate_walk(500, count=20)).history
    rows = history.windows()
    targets = ChangeScaler.fit(history).scale_targets(rows, history.future(rows, 6))
    np.testing.assert_allclose(np.nanstd(targets, axis=0), 1, atol=0.05)


def test_change_model_extrapolates_and_is_scale_invariant():
    prices = 100 * 1.01 ** np.arange(100) * np.exp(0.001 * np.sin(np.arange(100)))
    model = Windowed(Ridge(), Features(3))
    small, large = (Backtest(create_dataset(prices * unit)) for unit in (1, 1e6))
    forecasts = run_backtest(model, small).forecasts
    np.testing.assert_allclose(forecasts[0], small.actual, rtol=2e-3)
    np.testing.assert_allclose(run_backtest(model, large).forecasts, forecasts * 1e6, rtol=1e-6)


@pytest.mark.parametrize(
    "prices", [np.full(60, 5.0), np.zeros(60), np.r_[generate_walk(55), 0, -37.63, 10, 12, 15]]
)
def test_constant_zero_and_negative_prices_get_finite_forecasts(prices):
    backtest = Backtest(create_dataset(prices))
    assert np.isfinite(run_backtest(Windowed(Ridge(), Features(3)), backtest).forecasts).all()


def test_no_training_target_is_a_validation_target():
    learner, history = RecordingLearner(), create_dataset(np.arange(100.0)).history
    Windowed(learner, Features(4)).fit(history, Task(horizon=3, levels=True))
    train, validation = ((s.targets[s.weights > 0] * 99).round() for s in learner.samples)
    assert train.max() + 1 == validation.min() == 81
    assert validation.max() == 99


def test_test_checkpoint_switch_validates_on_the_test_span():
    learner = RecordingLearner()
    backtest = Backtest(create_dataset(np.arange(100.0)), switches=("levels", "test_checkpoint"))
    run_backtest(Windowed(learner, Features(4)), backtest)
    assert (learner.samples[1].targets[:, 0] * 79).round().tolist() == list(range(80, 100))


def test_scores_are_absolute_pearson_correlations():
    random = np.random.default_rng(0)
    candidates, target = random.normal(size=(50, 4)), random.normal(size=50)
    expected = [abs(pearsonr(column, target).statistic) for column in candidates.T]
    np.testing.assert_allclose(compute_abs_correlations(candidates, target), expected)
    assert compute_abs_correlations(np.full((50, 1), 0.1), target) == 0


def test_top_k_finds_the_leading_covariates_among_574():
    random = np.random.default_rng(0)
    candidates = random.normal(size=(300, 574))
    prices = 500 + np.r_[0, candidates[:-1, [7, 333, 570]].sum(axis=1)].cumsum()
    state = Features(2, selector=TopK(3)).fit(create_dataset(prices, candidates).history, Task(1))
    assert state["columns"].tolist() == [7, 333, 570]


def test_by_category_takes_the_best_of_the_strongest_categories():
    scores = np.array([0.9, 0.8, 0.85, 0.3, 0.2, 0.1, 0.99])
    categories = ["ore", "ore", "ore", "oil", "oil", "inflation", ""]
    assert ByCategory(each=2, groups=2)(scores, categories, None).tolist() == [0, 2, 3, 4]


def test_by_category_clusters_candidates_without_categories():
    random = np.random.default_rng(0)
    sample = random.normal(size=(200, 2)).repeat(3, axis=1) + 0.1 * random.normal(size=(200, 6))
    scores = np.array([0.7, 0.9, 0.8, 0.1, 0.2, 0.3])
    assert ByCategory(each=1, groups=2)(scores, [""] * 6, lambda: sample).tolist() == [1, 5]


@pytest.mark.parametrize("levels", [False, True])
def test_ridge_agrees_with_scikit_learn(levels):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(60, 5)), random.normal(size=(60, 2))
    samples = Samples(Inputs(x[:, None], x[:, :0]), y, np.ones_like(y))
    state = Ridge(3.0).fit(samples, None, Task(2, levels=levels)).state
    expected = SklearnRidge(3.0, fit_intercept=levels).fit(x, y).predict(x)
    np.testing.assert_allclose(Ridge().predict(state, samples.inputs, 2)[0], expected)


def test_window_scaling_maps_each_window_to_the_unit_interval():
    learner, prices, covariates = (
        RecordingLearner(),
        generate_walk(100),
        generate_walk(100, seed=3)[:, None],
    )
    backtest = Backtest(create_dataset(prices, covariates), switches=("levels", "window_scaling"))
    forecasts = run_backtest(Windowed(learner, Features(4)), backtest).forecasts
    train, window = learner.samples[0], prices[:4]
    np.testing.assert_allclose(train.inputs.sequence.min(axis=1), 0, atol=1e-6)
    np.testing.assert_allclose(train.inputs.sequence.max(axis=1), 1, atol=1e-6)
    assert train.targets[0, 0] == pytest.approx((prices[4] - window.min()) / np.ptp(window))
    np.testing.assert_allclose(forecasts[0, :, 0], backtest.windows.prices(4).min(axis=1))
