import re

import numpy as np
import pytest
from generated import create_dataset, generate_walk, write_prices

from commodax.benchmark import leaderboard
from commodax.benchmark.config.model_factory import compose_model
from commodax.benchmark.evaluation import backtest as backtest_module
from commodax.benchmark.evaluation.audit import find_leak
from commodax.benchmark.evaluation.backtest import Backtest
from commodax.models.forecaster import Forecast, Forecaster
from commodax.models.naive import NoChange

DATA = create_dataset(generate_walk(100), generate_walk(100, seed=5, count=4).T)


class CentredAverage(Forecaster):
    batched = True

    def predict(self, state, windows, horizon):
        padded = np.pad(windows.prices(1), ((1, 1), (0, 0)), "edge")
        return (padded[:-2] + padded[1:-1] + padded[2:]) / 3


class LeakyQuantiles(Forecaster):
    """No-change, with an interval whose width depends on all the origins of a batch."""

    batched = True

    def predict(self, state, windows, horizon):
        point, width = windows.prices(1), windows.prices(1).std()
        return Forecast(point, {0.1: point - width, 0.9: point + width})


class Unseeded(Forecaster):
    def predict(self, state, windows, horizon):
        return np.random.default_rng().normal(size=(len(windows), horizon))


@pytest.mark.parametrize(
    "switch", ["whole_scaling", "whole_decomposition", "same_period", "whole_selection"]
)
@pytest.mark.parametrize("levels", [(), ("levels",)])
def test_each_lookahead_switch_is_detected(switch, levels):
    ridge = compose_model("ridge", ["decomposition=vmd", "select.k=1"]).forecaster
    assert find_leak(ridge, Backtest(DATA, switches=levels)) is None
    assert "moved" in find_leak(ridge, Backtest(DATA, switches=(switch, *levels)))


def test_leak_in_quantiles_alone_is_detected():
    assert "of the 9 quantiles" in find_leak(LeakyQuantiles(), Backtest(DATA))


def test_leak_in_calibration_is_detected(monkeypatch):
    def calibrate_on_all_prices(windows, history, forecasts, levels):
        return np.array([forecasts + level * history.prices.std() for level in levels])

    monkeypatch.setattr(backtest_module, "calibrate_quantiles", calibrate_on_all_prices)
    assert "moved 9 of the 9 quantiles" in find_leak(NoChange(), Backtest(DATA))


def test_centred_average_is_detected():
    assert "after 1986-08-01 moved 1 of the 1" in find_leak(CentredAverage(), Backtest(DATA))


def test_unbatched_prediction_prevents_the_centred_average_leak():
    forecaster = CentredAverage()
    forecaster.batched = False
    assert find_leak(forecaster, Backtest(DATA)) is None


def test_refits_do_not_leak():
    assert find_leak(compose_model("ridge").forecaster, Backtest(DATA, horizon=3, refit=4)) is None


def test_nondeterministic_model_is_an_error_and_not_a_leak():
    with pytest.raises(ValueError, match="seed its randomness"):
        find_leak(Unseeded(), Backtest(DATA))


def test_command_exits_1_for_a_leak_and_marks_the_row(commodax, tmp_path):
    argv = ["--file", write_prices(tmp_path / "p.csv"), f"store={tmp_path}/s", "model=ridge"]
    status, output, _ = commodax("audit", *argv)
    assert (status, output.count("passes"), "looks ahead" in output) == (0, 2, False)
    status, output, _ = commodax("audit", *argv, "protocol=paper")
    assert status == 1
    assert re.search(r"ridge +looks ahead", output)
    assert re.search(r"no_change +passes", output)
    commodax("run", "-m", *argv, "protocol=causal,paper")
    audits = leaderboard(tmp_path / "s").set_index(["protocol", "model"])["audit"]
    assert audits["causal", "ridge"] == "passed"
    assert audits["paper", "no_change"] == "passed"
    assert audits["paper", "ridge"] == "leaks"
