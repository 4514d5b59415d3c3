import numpy as np
import pytest
from generated import create_dataset, generate_walk
from scipy.stats import norm

from commodax.benchmark.evaluation.backtest import Backtest, run_backtest
from commodax.models.forecast import DECILES, Forecast, combine_forecasts, to_forecast
from commodax.models.forecaster import Fit
from commodax.models.learner import Learner
from commodax.models.preprocessing.features import Features
from commodax.models.windowed import Windowed
from commodax.optimizers.errors import ConfigError

POINT = np.array([[10.0, 20.0]])


def test_given_levels_are_returned_exactly_and_crossed_ones_are_sorted():
    forecast = Forecast(POINT, {0.9: POINT + 3, 0.1: POINT + 1, 0.5: POINT - 2})
    expected = [POINT - 2, POINT + 1, POINT + 3]
    np.testing.assert_array_equal(forecast.compute_quantiles((0.1, 0.5, 0.9)), expected)


def test_quantiles_of_samples_are_empirical():
    samples = POINT + np.arange(101.0)[:, None, None]
    quantiles = Forecast(POINT, samples=samples).compute_quantiles()
    np.testing.assert_allclose(quantiles[:, 0, 0], 10 + 100 * np.array(DECILES))


@pytest.mark.parametrize(
    ("forecast", "message"),
    [
        (Forecast(POINT, {0.5: POINT}), "two or more levels"),
        (Forecast(POINT, {10: POINT, 90: POINT}), "between 0 and 1"),
        (Forecast(POINT, {0.1: POINT, 0.9: POINT[0]}), r"quantiles\[0.9\] must have the shape"),
        (Forecast(POINT, samples=POINT), r"samples must have the shape \(paths"),
    ],
)
def test_malformed_forecast_is_refused(forecast, message):
    with pytest.raises(ConfigError, match=message):
        to_forecast(forecast)


def test_forecasts_with_different_levels_cannot_be_combined():
    with pytest.raises(ConfigError, match="in one call"):
        combine_forecasts([Forecast(POINT), Forecast(POINT, {0.1: POINT, 0.9: POINT})], np.vstack)


class StandardNormal(Learner):
    random = False

    def fit(self, train, validation, task):
        return Fit()

    def predict(self, state, inputs, horizon):
        point = np.zeros((1, len(inputs.sequence), horizon))
        samples = np.stack([point - 1, point + 1])
        return Forecast(point, {level: point + norm.ppf(level) for level in (0.1, 0.9)}, samples)


def test_scaled_quantiles_of_a_learner_cover_a_random_walk_across_refits():
    backtest = Backtest(create_dataset(generate_walk(400, count=30)), 0.5, horizon=3, refit=80)
    prediction = run_backtest(Windowed(StandardNormal(), Features(2)), backtest).prediction
    low, high = prediction.quantiles[0.1][0], prediction.quantiles[0.9][0]
    coverage = ((low < backtest.actual) & (backtest.actual < high)).mean(axis=0)
    np.testing.assert_allclose(coverage, 0.8, atol=0.03)
    np.testing.assert_allclose(prediction.samples.mean(axis=0), prediction.point)
