"""Which contracts `Futures` reads for each step."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from commodax.models.forecaster import Task
from commodax.models.history import History
from commodax.models.naive import Futures
from commodax.optimizers.errors import ConfigError

MONTHS = np.arange("2000-01", "2010-01", dtype="datetime64[M]").astype("datetime64[D]")


def build_history(curve, dates=MONTHS, close=99.0):
    """A constant price of 100 under a constant `curve`."""
    prices = np.full((1, len(dates)), 100.0)
    history = History(
        dates, prices, np.full_like(prices, close), np.empty((1, len(dates), 0)), np.empty((1, 0))
    )
    return replace(history, curve=np.tile(np.array(curve, float), (1, len(dates), 1)))


def predict_last(history, horizon):
    return Futures().predict(None, history.windows(), horizon)[-1]


@pytest.mark.parametrize(
    ("curve", "expected"),
    [
        ([10, 20, 40, 80], [20, 40, 80, 80]),
        ([10, np.nan, 40, np.nan], [25, 40, 40, 40]),
        ([np.nan] * 4, [99] * 4),
    ],
)
def test_monthly_step_h_reads_the_contract_h_months_ahead(curve, expected):
    assert_allclose(predict_last(build_history(curve), 4), expected)


@pytest.mark.parametrize(("close", "expected"), [(99, [4, 32]), (100, [7, 64])])
def test_a_quarter_averages_its_contracts_unless_its_price_is_the_last(close, expected):
    history = build_history([0, 1, 4, 7, 8, 24, 64], MONTHS[::3], close)
    assert_allclose(predict_last(history, 2), expected)


def test_daily_steps_interpolate_between_contracts():
    dates = np.busday_offset("2020-01-01", np.arange(300))
    forecast = predict_last(build_history([100, 121.74], dates), 30)
    assert_allclose(forecast, np.minimum(100 + np.arange(1, 31), 121.74), atol=0.01)


def test_fitting_without_a_curve_names_the_flag():
    with pytest.raises(ConfigError, match="--curve COLUMN"):
        Futures().fit(replace(build_history([1]), curve=None), Task(1))
