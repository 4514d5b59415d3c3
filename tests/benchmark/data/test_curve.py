"""`--curve`: which quotes each step holds, and the messages on gaps."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from commodax.benchmark.data import build_data_config, load_dataset
from commodax.benchmark.evaluation.audit import find_leak, perturb_future
from commodax.benchmark.evaluation.backtest import Backtest, run_backtest
from commodax.models.naive import Futures, LastClose, NoChange
from commodax.optimizers.errors import InputError

CONTRACTS = ["M1", "M2", "M3", "M4"]


@pytest.fixture
def frame():
    dates = pd.bdate_range("2020-01-01", "2021-12-31", name="Date")
    steps = np.random.default_rng(0).normal(0, 0.01, (len(dates), 5))
    return pd.DataFrame(100 * np.exp(steps.cumsum(axis=0)), dates, ["Spot", *CONTRACTS])


def test_a_resampled_step_holds_the_curve_of_its_last_day(read, frame):
    history = read(frame, curve=CONTRACTS, resample="monthly").history
    assert_allclose(history.prices[0], frame["Spot"].resample("ME").mean())
    assert_allclose(history.curve[0], frame[CONTRACTS].resample("ME").last())
    assert history.covariate_names == ()


def test_quotes_are_not_carried_into_a_later_period(read, frame):
    frame.loc["2020-03-30":"2020-04-30", CONTRACTS] = np.nan
    curve = read(frame, curve=CONTRACTS, resample="monthly").history.curve[0]
    assert_allclose(curve[2], frame.loc["2020-03-27", CONTRACTS])
    assert np.isnan(curve[3]).all()


def test_the_nearest_contract_is_the_target_of_a_file_that_holds_only_a_curve(read, frame):
    assert read(frame[CONTRACTS], curve=CONTRACTS).target == "M1"


def test_each_series_of_a_panel_has_its_own_curve(read, frame):
    panel = pd.concat([frame.assign(Market="a"), (2 * frame).assign(Market="b")])
    curve = read(panel, curve=CONTRACTS, series="Market").history.curve
    assert_allclose(curve, [frame[CONTRACTS], 2 * frame[CONTRACTS]])


def test_the_digest_depends_on_the_curve(read, frame):
    options = {"target": "Spot", "covariates": "none"}
    digests = {read(frame, curve=c, **options).digest for c in (None, CONTRACTS, CONTRACTS[:2])}
    assert len(digests) == 3
    assert read(frame[["Spot"]]).digest in digests


@pytest.mark.parametrize(
    ("curve", "expected"),
    [
        (["M1", "M3"], "gap or is out of order: 'M3' follows 'M1'"),
        (["M2", "M1"], "gap or is out of order: 'M1' follows 'M2'"),
        (["M1", "M1"], "names 'M1' twice"),
        (CONTRACTS, "'M4' has no value"),
    ],
)
def test_a_missing_contract_is_an_error(read, frame, curve, expected):
    with pytest.raises(InputError, match=expected):
        read(frame.assign(M4=np.nan), target="Spot", curve=curve)


def test_missing_quotes_are_named_with_their_dates(read, frame):
    frame.loc["2020-06-01", "M2"] = 0
    frame.loc["2021-12-30":, "M3"] = np.nan
    gaps, latest = read(frame, curve=CONTRACTS).notes
    assert "'M2' on 2020-06-01; 'M3' on 2 dates from 2021-12-30 to 2021-12-31" in gaps
    assert latest == "The latest curve, of 2021-12-31, lacks 'M3'."


def test_a_curve_in_another_unit_is_noted(read, frame):
    frame["Spot"] *= 100
    assert "another unit" in read(frame, curve=CONTRACTS).notes[0]


def test_the_audit_perturbs_only_later_curves(read, frame):
    dataset = read(frame, curve=CONTRACTS)
    original, perturbed = dataset.history.curve, perturb_future(dataset, 100).history.curve
    assert_array_equal(perturbed[:, :101], original[:, :101])
    assert (perturbed[:, 101:] != original[:, 101:]).all()
    assert find_leak(Futures(), Backtest(dataset, horizon=3)) is None


def test_futures_match_the_reference_errors_on_wti(real_data):
    contracts = [f"RCLC{k}" for k in range(1, 5)]
    path = real_data / "eia_wti_futures_daily.xls"
    daily = load_dataset(build_data_config(path, curve=contracts, since=2000)).history
    # The reference counts the unfinished last month, so its last row is moved to the month's end.
    dates = np.append(daily.dates[:-1], np.datetime64("2022-02-28"))
    frame = pd.DataFrame(daily.curve[0], dates, contracts)
    dataset = load_dataset(build_data_config(frame, curve=contracts, resample="monthly"))

    def compute_rmse(model, horizon):
        backtest = Backtest(dataset, split="2011-03-01", horizon=horizon)
        errors = run_backtest(model, backtest).forecasts[0] - backtest.actual
        return np.sqrt(np.mean(errors[:, -1] ** 2))

    references = {Futures(): [0.723, 0.885, 0.937], LastClose(): [0.716, 0.902, 0.960]}
    for model, expected in references.items():
        ratios = [compute_rmse(model, h) / compute_rmse(NoChange(), h) for h in (1, 2, 3)]
        assert_allclose(ratios, expected, atol=0.001)
