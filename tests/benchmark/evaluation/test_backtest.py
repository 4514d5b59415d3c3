from dataclasses import dataclass, field

import numpy as np
import pytest
from generated import create_dataset, create_ragged_panel, generate_walk

from commodax.benchmark.data import build_data_config, load_dataset
from commodax.benchmark.evaluation.backtest import Backtest, run_backtest
from commodax.models.forecaster import Fit, Forecaster, LookaheadData
from commodax.models.naive import Drift, LastClose, NoChange


@dataclass
class RecordingForecaster(Forecaster):
    """Records the data that it has access to."""

    fits: list = field(default_factory=list)
    visible_lengths: list = field(default_factory=list)

    def fit(self, history, task):
        self.fits.append((history, task))
        return Fit()

    def predict(self, state, windows, horizon):
        self.visible_lengths.append((set(windows.origin), len(windows._history)))
        return np.ones((len(windows), horizon))


@pytest.mark.parametrize(
    ("length", "split", "training"),
    [(360, 0.7, 252), (360, 0.9, 324), (100, 0.29, 29), (9, 0.8, 7)],
)
def test_fractional_split_is_floored_in_exact_arithmetic(length, split, training):
    assert Backtest(create_dataset(generate_walk(length)), split).cuts.tolist() == [training]


def test_date_split_is_the_first_test_date():
    backtest = Backtest(create_dataset(generate_walk(60)), "1983-01-01")
    assert str(backtest.windows.dates[0]) == "1982-12-01"


def test_origins_run_from_the_last_training_date_to_a_horizon_before_the_end():
    backtest = Backtest(create_dataset(np.arange(1, 201)), 0.8, horizon=4)
    assert backtest.windows.origin.tolist() == list(range(159, 196))
    assert backtest.actual[0].tolist() == [161, 162, 163, 164]
    assert backtest.actual[-1, -1] == 200


def test_missing_prices_are_neither_origins_nor_targets():
    prices = np.arange(1.0, 61)
    prices[50:55] = np.nan
    backtest = Backtest(create_dataset(prices), 0.8)
    errors = backtest.actual - run_backtest(NoChange(), backtest).forecasts[0]
    assert errors.ravel().tolist() == [1] * 6


@pytest.mark.parametrize(
    ("split", "horizon", "cause"),
    [
        (0.01, 1, "to train on"),
        ("1970-01-01", 1, "to train on"),
        ("2050-01-01", 1, "to test"),
        (0.9, 7, "to test"),
    ],
)
def test_split_with_an_empty_span_is_refused(split, horizon, cause):
    with pytest.raises(ValueError, match=f"leaves nothing {cause}"):
        Backtest(create_dataset(generate_walk(60)), split, horizon)


def test_forecaster_has_no_access_to_data_after_its_origin():
    recorder = RecordingForecaster()
    run_backtest(recorder, Backtest(create_ragged_panel(), horizon=2))
    ((history, task),) = recorder.fits
    assert (len(history), task.lookahead) == (80, LookaheadData())
    assert recorder.visible_lengths == [({origin}, origin + 1) for origin in range(79, 98)]


@pytest.mark.parametrize(("sliding", "lengths"), [(False, [80, 88, 96]), (True, [80, 80, 80])])
def test_refit_history_ends_at_the_folds_first_origin(sliding, lengths):
    recorder, panel = RecordingForecaster(), create_ragged_panel()
    run_backtest(recorder, Backtest(panel, refit=8, sliding=sliding))
    assert [len(history) for history, _ in recorder.fits] == lengths
    assert [history.dates[-1] for history, _ in recorder.fits] == list(
        panel.history.dates[[79, 87, 95]]
    )


def test_series_split_cuts_each_series_separately():
    prices = generate_walk(100, count=2)
    prices[1, :50] = np.nan
    recorder = RecordingForecaster()
    run_backtest(recorder, Backtest(create_dataset(prices), switches=("series_split",)))
    assert np.isfinite(recorder.fits[0][0].prices).sum(axis=1).tolist() == [80, 40]


def test_same_period_aligns_covariates_with_the_target():
    prices = generate_walk(50)
    backtest = Backtest(
        create_dataset(prices, prices[:, None]), horizon=3, switches=("same_period",)
    )
    assert np.array_equal(backtest.windows.covariates(1)[:, 0, 0], backtest.actual[:, -1])


def test_forecast_of_the_wrong_shape_is_refused():
    class Flat(Forecaster):
        def predict(self, state, windows, horizon):
            return windows.prices(1)[:, 0]

    with pytest.raises(ValueError, match=r"must return \(rows, horizon\) = \(1, 2\), not \(1,\)"):
        run_backtest(Flat(), Backtest(create_dataset(generate_walk(50)), horizon=2))


def test_drift_continues_the_line_from_the_first_price():
    backtest = Backtest(create_dataset([np.nan, 10, 13, 9, 16, 20, 21]), "1980-06-01", horizon=2)
    assert run_backtest(Drift(), backtest).forecasts.tolist() == [[[18, 20]]]


def compute_rmse(forecaster, backtest):
    errors = run_backtest(forecaster, backtest).forecasts[0, :, -1] - backtest.actual[:, -1]
    return np.sqrt(np.mean(errors**2))


@pytest.mark.parametrize(
    ("name", "split", "horizon", "targets", "expected"),
    [
        ("iron_ore_daily", 0.8, 1, 462, 18.693),
        ("iron_ore_daily", 0.8, 4, 459, 44.406),
        ("iron_ore_daily", 0.8, 7, 456, 57.465),
        ("iron_ore_daily", 0.8, 10, 453, 67.247),
        ("iron_ore_weekly", 0.7, 1, 149, 7.018),
        ("iron_ore_weekly", 0.7, 4, 146, 17.145),
        ("iron_ore_weekly", 0.7, 7, 143, 25.058),
        ("iron_ore_weekly", 0.7, 10, 140, 32.518),
    ],
)
def test_no_change_has_its_reference_error(real_data, name, split, horizon, targets, expected):
    backtest = Backtest(load_dataset(build_data_config(name)), split, horizon)
    assert len(backtest.windows) == targets
    assert compute_rmse(NoChange(), backtest) == pytest.approx(expected, abs=5e-4)


def test_last_close_beats_no_change_on_settlement_prices(real_data):
    backtest = Backtest(load_dataset(build_data_config("iron_ore_daily")))
    assert compute_rmse(LastClose(), backtest) / compute_rmse(
        NoChange(), backtest
    ) == pytest.approx(0.85, abs=0.04)
