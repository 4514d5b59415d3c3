"""The rolling window, the cache and the residual, which every decomposer shares."""

from dataclasses import dataclass

import numpy as np
import pytest
from generated import create_dataset, generate_walk

from commodax.benchmark.evaluation.audit import find_leak
from commodax.benchmark.evaluation.backtest import Backtest, run_backtest
from commodax.models.decomposition import cache
from commodax.models.decomposition.decomposer import Decomposer
from commodax.models.decomposition.prices import PriceDecomposition
from commodax.models.forecaster import Task
from commodax.models.preprocessing.features import Features
from commodax.models.regressors import Ridge
from commodax.models.vmd import VMD, decompose
from commodax.models.windowed import Windowed
from commodax.optimizers.errors import ConfigError, DataError

ROLLING_VMD = PriceDecomposition(VMD())


@dataclass(frozen=True)
class ScaledMean(Decomposer):
    scale: float = 1

    def fit(self, signal, window):
        return 1

    def decompose(self, windows, keep, mode_count):
        return np.full((1, 1, keep), self.scale * windows.mean())


class BatchMean(ScaledMean):
    """Averages over all the windows of a call, so it leaks if it gets more than one."""

    def decompose(self, windows, keep, mode_count):
        return windows[:, None, -keep:] - windows.mean(axis=0)[-keep:] / 2


def create_ridge(decomposer, lookback=10):
    return Windowed(Ridge(), Features(lookback, decomposition=PriceDecomposition(decomposer)))


def compute_components(decomposer, prices):
    history, decomposition = create_dataset(prices).history, PriceDecomposition(decomposer, 20)
    state = decomposition.fit(history, Task(1), 1)
    return decomposition.compute_components(state, history.windows()[19:], 2)


@pytest.mark.parametrize(
    ("span", "lookback", "expected"), [(300, 10, 100), (3000, 10, 512), (45, 10, 20)]
)
def test_default_window_is_a_third_of_the_first_training_span(span, lookback, expected):
    history = create_dataset(generate_walk(span + 50), frequency="daily").history
    assert ROLLING_VMD.get_window_length(history, Task(1, first_span=span), lookback) == expected


def test_components_come_from_the_rows_own_trailing_window():
    history = create_dataset(generate_walk(80)).history
    state = ROLLING_VMD.fit(history, Task(1), 10)
    components = ROLLING_VMD.compute_components(state, history.windows()[60:61], 11)[0]
    expected = decompose(history.prices[0, 35:61])
    np.testing.assert_allclose(components[:, :-1].T, expected.modes[:, -11:], atol=1e-3)
    np.testing.assert_allclose(components.sum(axis=1), history.prices[0, 50:61])


def test_each_window_is_decomposed_once_for_all_models_and_horizons(monkeypatch):
    decomposed, original = [], cache.compute_modes_and_residual

    def record_windows(decomposer, windows, *arguments):
        decomposed.extend(window.tobytes() for window in windows)
        return original(decomposer, windows, *arguments)

    monkeypatch.setattr(cache, "compute_modes_and_residual", record_windows)
    for horizon, lookback in [(1, 10), (4, 10), (1, 5)]:
        backtest = Backtest(create_dataset(generate_walk(100, seed=77)), horizon=horizon)
        run_backtest(create_ridge(VMD(), lookback), backtest)
    assert len(decomposed) == len(set(decomposed)) == 100 - 26


@pytest.mark.parametrize("max_bytes", [1, 1000, 10**6])
def test_cache_separates_settings_at_any_capacity(monkeypatch, max_bytes):
    monkeypatch.setattr(cache, "_cache", cache.LRUCache(max_bytes, cache._cache.getsizeof))
    prices = generate_walk(30)
    means = np.convolve(prices, np.ones(20) / 20, "valid")
    for scale in (1, 0.5, 1):
        components = compute_components(ScaledMean(scale), prices)
        np.testing.assert_allclose(components[:, -1, 0], scale * means)


def test_unbatched_decomposer_cannot_see_later_windows():
    prices = generate_walk(60)
    np.testing.assert_allclose(compute_components(BatchMean(), prices)[:, -1, 0], prices[19:] / 2)
    assert find_leak(create_ridge(BatchMean(), 3), Backtest(create_dataset(prices))) is None


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"batched": True}, "later windows may leak"),
        ({"fit": lambda *_: None}, r"result of Faulty.fit must be a whole number"),
        ({"fit": lambda *_: 2}, r"\(1, 2, 20\), not \(1, 1, 20\)"),
        ({"decompose": lambda *_: np.full((1, 1, 20), np.nan)}, "NaN"),
    ],
)
def test_faulty_decomposer_is_refused(attributes, message):
    with pytest.raises(ConfigError, match=message):
        compute_components(type("Faulty", (BatchMean,), attributes)(), generate_walk(30))


def test_unpicklable_decomposer_is_refused():
    with pytest.raises(ConfigError, match="ScaledMean must be picklable"):
        compute_components(ScaledMean(lambda: 1), generate_walk(30))


def test_series_shorter_than_the_window_is_refused():
    with pytest.raises(DataError, match=r"too short.*20 dates for its decomposition window"):
        create_ridge(VMD()).check(create_dataset(generate_walk(22)).history, Task(1))
