import numpy as np
import pytest
from generated import create_ragged_panel

from commodax.benchmark.evaluation.backtest import run_backtest
from commodax.benchmark.evaluation.folds import RollingOrigins, find_last_rows
from commodax.models.forecaster import Fit, Forecaster


class TrainingLength(Forecaster):
    """Forecasts the number of dates that it was fitted on."""

    def fit(self, history, task):
        return Fit(len(history))

    def predict(self, state, windows, horizon):
        return np.full((len(windows), horizon), state)


@pytest.mark.parametrize(
    ("fit_count", "lengths"), [(1, [60]), (4, [60, 70, 80, 90]), (500, range(60, 100))]
)
def test_each_row_uses_the_latest_fit_that_ends_by_its_origin(fit_count, lengths):
    folds = RollingOrigins(create_ragged_panel().history, 60, horizon=2, fit_count=fit_count)
    result = run_backtest(TrainingLength(), folds)
    expected = np.array([max(n for n in lengths if n <= t + 1) for t in folds.windows.origin])
    expected[find_last_rows(folds.windows)] = 100  # These have no outcome, and use all the data.
    np.testing.assert_array_equal(result.forecasts[0, :, 1], expected)
    assert (result.first_fit.state, result.last_fit.state) == (60, 100)
