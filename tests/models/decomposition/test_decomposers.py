"""What every built-in decomposition must do, and the independent checks of wavelets and SSA."""

from dataclasses import asdict
from importlib.resources import files

import numpy as np
import pytest
import pywt
from generated import create_dataset, create_ragged_panel, generate_walk, write_prices
from scipy.linalg import hankel

from commodax.benchmark.config.model_factory import compose_model
from commodax.benchmark.evaluation.audit import find_leak
from commodax.benchmark.evaluation.backtest import Backtest, run_backtest
from commodax.models.decomposition.decomposer import compute_modes_and_residual
from commodax.models.decomposition.ssa import SSA
from commodax.models.decomposition.wavelet import Wavelet

NAMES = sorted(
    {
        file.name.removesuffix(".yaml")
        for file in (files("commodax.conf") / "decomposition").iterdir()
    }
    - {"none"}
)


def build_forecaster(name, *overrides, model="ridge"):
    trials = ["decomposition.trials=4"] * (name in ("eemd", "ceemdan"))
    return compose_model(model, [f"decomposition={name}", *trials, *overrides]).forecaster


def compute_components(name, windows, keep):
    decomposer = build_forecaster(name).features.decomposition.decomposer
    return compute_modes_and_residual(decomposer, windows, keep, 3)


def compute_squared_errors(forecaster, backtest):
    """The model's and no-change's, relative to the price at the origin."""
    last_prices = backtest.windows.prices(1)
    forecasts = run_backtest(forecaster, backtest).forecasts[0]
    return [np.mean(((f - backtest.actual) / last_prices) ** 2) for f in (forecasts, last_prices)]


@pytest.mark.parametrize("name", NAMES)
def test_yaml_defaults_equal_the_class_defaults(name):
    model = compose_model("ridge", [f"decomposition={name}"])
    decomposer = model.forecaster.features.decomposition.decomposer
    assert asdict(decomposer) == asdict(type(decomposer)())


@pytest.mark.parametrize("name", NAMES)
def test_components_sum_to_the_window_and_are_bitwise_independent_of_the_batch(name):
    windows = generate_walk(60, count=12) * 10.0 ** np.arange(-6, 6)[:, None]
    windows[3], windows[4], windows[5] = 0, 42.1, -windows[5].round()
    components = compute_components(name, windows, 60)
    np.testing.assert_allclose(components.sum(axis=1), windows, rtol=1e-10, atol=1e-12)
    assert np.ptp(components[4], axis=1).max() < 1e-9
    for rows in ([7], [11, 0, 4]):
        actual = compute_components(name, windows[rows], 5)
        np.testing.assert_array_equal(actual, components[rows, :, -5:])


@pytest.mark.parametrize("name", NAMES)
def test_modes_ascend_in_frequency_and_scale_with_the_price(name):
    windows = generate_walk(60, count=8)
    modes = compute_components(name, windows, 60)[:, :-1]
    roughness = np.diff(modes).var(axis=(0, 2)) / modes.var(axis=2).mean(axis=0)
    assert (np.diff(roughness) > 0).all()
    scaled = compute_components(name, 1e9 * windows, 60)[:, :-1]
    np.testing.assert_allclose(scaled / 1e9, modes, atol=1e-3)


@pytest.mark.parametrize("name", NAMES)
def test_audit_passes_trailing_windows_and_detects_the_whole_series(name):
    forecaster, data = build_forecaster(name, "lookback=4"), create_dataset(generate_walk(60))
    assert find_leak(forecaster, Backtest(data)) is None
    assert find_leak(forecaster, Backtest(data, switches=("whole_decomposition",)))


@pytest.mark.parametrize("name", NAMES)
def test_trend_is_the_first_component_of_a_ragged_panel(name):
    backtest = Backtest(create_ragged_panel(), horizon=2)
    forecaster = build_forecaster(name, model="drift")
    state = run_backtest(forecaster, backtest).first_fit.state["modes"]
    components = forecaster.decomposition.compute_components(state, backtest.windows, 3)
    np.testing.assert_allclose(components.sum(axis=2), backtest.windows.prices(3))
    np.testing.assert_allclose(components[..., 0], backtest.windows.prices(3), rtol=0.4)
    assert len(forecaster.decomposition.list_component_names(state)) == components.shape[2]


@pytest.mark.slow
@pytest.mark.parametrize("per_mode", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_random_walks_show_skill_only_if_the_whole_series_is_decomposed(name, per_mode):
    overrides = "decomposition.window=32", f"decomposition.per_mode={per_mode}"
    forecaster, data = (
        build_forecaster(name, *overrides),
        create_dataset(generate_walk(190, count=6)),
    )
    causal, whole = (
        np.sqrt(np.divide(*compute_squared_errors(forecaster, Backtest(data, 0.6, switches=s))))
        for s in [(), ("whole_decomposition",)]
    )
    assert causal > 0.99
    assert whole < 0.95


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("emd decomposition.modes=0", "modes must be a whole number"),
        ("emd decomposition.modes=7", "at most 6 modes in 32 points"),
        ("emd decomposition.window=18", "decomposition.window must be at least 20"),
        ("emd decomposition.window=wide", "decomposition.window must be a whole number"),
        ("emd decomposition.window=500", "too short"),
        ("emd decomposition.per_mode=2", "true or false"),
        ("emd decomposition.per_mode=true decomposition.window=20 horizon=20", "above the horizon"),
        ("eemd decomposition.trials=0", "trials must be a whole number"),
        ("eemd decomposition.trials=1000000000", "GB of memory"),
        ("ceemdan decomposition.noise=-1", "noise must be a number"),
        ("wavelet decomposition.wavelet=morl", "discrete wavelet"),
        ("ssa decomposition.embedding=17", "at most 16 for 32 points"),
        ("ssa decomposition.modes=16", "below its embedding"),
        ("vmd decomposition.modes=33", "33 modes in only 32 points"),
        ("vmd decomposition._target_=commodax.models.naive.Drift", "cannot build"),
    ],
)
def test_invalid_setting_is_refused_before_any_run(commodax, tmp_path, overrides, message):
    file, store = write_prices(tmp_path / "prices.csv"), tmp_path / "store"
    arguments = f"model=ridge store={store} decomposition={overrides}".split()
    status, _, errors = commodax("run", "--file", file, *arguments)
    assert status == 2
    assert message in " ".join(errors.split())
    assert not list(store.glob("runs/*"))


@pytest.mark.parametrize(("wavelet", "length"), [("db4", 64), ("sym5", 101), ("bior2.2", 59)])
def test_wavelet_modes_are_pywavelets_reconstructions_of_each_level(wavelet, length):
    signal = generate_walk(length)
    coefficients = pywt.wavedec(signal, wavelet, "symmetric", level=3)
    components = compute_modes_and_residual(Wavelet(3, wavelet), signal[None], length, 3)[0]
    for level, actual in enumerate(np.roll(components, 1, axis=0)):
        selected = [each * (index == level) for index, each in enumerate(coefficients)]
        np.testing.assert_allclose(actual, pywt.waverec(selected, wavelet)[:length], atol=1e-8)


def test_haar_modes_are_differences_of_block_means():
    signal = generate_walk(16)
    means = [signal.reshape(-1, size).mean(axis=1).repeat(size) for size in (4, 2, 1)]
    actual = Wavelet(wavelet="haar").decompose(signal[None], 16, 2)[0]
    np.testing.assert_allclose(actual, np.diff(means, axis=0), atol=1e-10)


def test_ssa_matches_the_diagonal_averages_of_eigenvector_projections():
    signal = generate_walk(50)
    trajectory = hankel(signal[:12], signal[11:])
    eigenvectors = np.linalg.eigh(trajectory @ trajectory.T).eigenvectors.T[::-1]
    actual = SSA(4, 12).decompose(signal[None], 50, 4)[0]
    for mode, vector in zip(actual, eigenvectors, strict=False):
        projection = np.outer(vector, vector @ trajectory)[::-1]
        expected = [projection.diagonal(offset).mean() for offset in range(-11, 39)]
        np.testing.assert_allclose(mode, expected, atol=1e-7)


def test_sweep_over_decompositions_takes_a_shared_setting(commodax, tmp_path):
    file, store = write_prices(tmp_path / "prices.csv"), tmp_path / "store"
    arguments = "-m", "--file", file, f"store={store}", "decomposition=ssa,wavelet"
    assert commodax("run", *arguments, "decomposition.windw=40")[0] == 2
    assert commodax("run", *arguments, "decomposition.window=40")[0] == 0
    assert len(list(store.glob("runs/*"))) == 3
