"""The EMD family against PyEMD. Signals have mean 0, as PyEMD's sifting depends on the level."""

import re

import jax
import numpy as np
import PyEMD
import pytest
from generated import generate_random_walks

from commodax.models.decomposition.emd import CEEMDAN, EEMD, EMD
from commodax.models.kernels import sifting
from commodax.optimizers.runtime import batching, compilation

LENGTH = 60
# PyEMD's stopping rules that depend on the signal's unit.
SCALE_FREE = {"svar_thr": 0, "std_thr": 0, "range_thr": 0, "total_power_thr": 0}


def generate_signals(count, length=LENGTH):
    walks = generate_random_walks((count, length), seed=length)
    return walks - walks.mean(axis=1, keepdims=True)


def compute_imfs(decomposer, signals, mode_count):
    """In PyEMD's order, from high to low frequency."""
    return decomposer.decompose(signals, signals.shape[1], mode_count)[:, ::-1]


def compute_expected_local_means(signals):
    return np.array([PyEMD.EMD(**SCALE_FREE)(signal, max_imf=1)[-1] for signal in signals])


@pytest.mark.parametrize("length", [33, 47, 64])
def test_local_means_match_pyemd_for_few_extrema_and_every_boundary_case(length):
    random, time = np.random.default_rng(length), np.linspace(0, 1, length)
    frequencies, phases = random.uniform(0, 18, (2, 60, 3, 1))
    signals = np.sin(frequencies * time + phases).mean(axis=1)
    with jax.enable_x64():
        actual = sifting.compute_local_means(signals)
    np.testing.assert_allclose(actual, compute_expected_local_means(signals), rtol=0, atol=1e-10)


def test_plateau_is_one_extremum_at_its_middle():
    repeats = np.random.default_rng(0).integers(1, 5, 40)
    repeats[:2] = 1  # PyEMD ignores a plateau that starts at index 1.
    signals = np.repeat(generate_signals(10, 40) / 40, repeats, axis=1)[:, :LENGTH]
    actual = sifting.compute_local_means(signals)
    np.testing.assert_allclose(actual, compute_expected_local_means(signals), rtol=0, atol=1e-5)


@pytest.mark.parametrize(("x64", "tolerance"), [(False, 1e-4), (True, 1e-10)])
def test_emd_matches_pyemd_at_its_default_settings(x64, tolerance):
    signals, peer = generate_signals(20), PyEMD.EMD()
    with jax.enable_x64(x64):
        actual = compute_imfs(EMD(), signals, 6)
    for signal, imfs in zip(signals, actual, strict=True):
        peer(signal)
        expected = [imf for imf in peer.imfs if count_extrema(imf) > 2]
        np.testing.assert_allclose(imfs[: len(expected)], expected, rtol=0, atol=tolerance)
        assert not imfs[len(expected) :].any()


def count_extrema(signal):
    return np.count_nonzero(np.diff(np.sign(np.diff(signal))))


def test_eemd_matches_pyemd_on_the_same_noise():
    signal, decomposer = generate_signals(1)[0], EEMD(trials=8, seed=3)
    noise = np.random.default_rng(3).standard_normal((8, LENGTH))
    rows = iter(noise - noise.mean(axis=0))
    peer = PyEMD.EEMD(8, parallel=False, **SCALE_FREE)
    peer.generate_noise = lambda scale, size: scale * next(rows)
    expected = peer(signal, max_imf=2)[:2]
    np.testing.assert_allclose(compute_imfs(decomposer, signal[None], 2)[0], expected, atol=1e-4)


@pytest.mark.parametrize("noise", [0.005, 0.2])
def test_ceemdan_matches_pyemd_on_the_same_noise(noise):
    signals = generate_signals(3)
    peer = PyEMD.CEEMDAN(8, noise, parallel=False, **SCALE_FREE)
    peer.generate_noise = lambda scale, size: np.random.default_rng(0).standard_normal(size)
    with jax.enable_x64():
        actual = compute_imfs(CEEMDAN(trials=8, noise=noise), signals, 3)
    for signal, imfs in zip(signals, actual, strict=True):
        expected = peer(signal, max_imf=3)[:-1]
        np.testing.assert_allclose(imfs[: len(expected)], expected, rtol=0, atol=1e-10)
        assert not imfs[len(expected) :].any()


def test_ceemdan_in_float32_matches_float64_unless_a_near_tie_moves_an_extremum():
    signals = generate_signals(20)
    actual = compute_imfs(CEEMDAN(trials=8), signals, 3)
    with jax.enable_x64():
        errors = np.abs(actual - compute_imfs(CEEMDAN(trials=8), signals, 3)).max(axis=(1, 2))
    assert np.quantile(errors, 0.8) < 1e-5
    assert (errors < 0.02 * np.ptp(signals, axis=1)).all()


@pytest.mark.parametrize("decomposer", [EMD(), CEEMDAN(trials=4)], ids=repr)
def test_trend_has_no_imf_and_rounding_error_creates_none(decomposer):
    time = np.arange(LENGTH)
    trends = np.array([1e6 + 0.1 * time, (time - 20.0) ** 2, np.minimum(time, 30.0)])
    assert not compute_imfs(decomposer, trends, 3).any()


def test_auto_is_the_median_imf_count_of_windows_and_at_least_one():
    signal = generate_signals(1, 220)[0]
    for length, starts in [(LENGTH, range(0, 161, 20)), (20, range(0, 201, 25))]:
        windows = [signal[i : i + length] - signal[i : i + length].mean() for i in starts]
        counts = [sum(count_extrema(imf) > 2 for imf in PyEMD.EMD()(each)) for each in windows]
        assert EMD().fit(signal, length) == np.median(counts)
    assert EMD().fit(np.arange(100.0), LENGTH) == 1


def test_accelerator_program_matches_the_cpus_and_lowers_in_32_bits(monkeypatch):
    signals = generate_signals(4, 30) / 40
    expected = sifting.compute_local_means(signals)
    for module in (batching, compilation, sifting):
        monkeypatch.setattr(module, "is_single_cpu", lambda: False)
    np.testing.assert_allclose(sifting.compute_local_means(signals), expected, atol=1e-5)
    traced = sifting._sift_block.trace(np.int32(30), np.zeros((4, 64), np.float32))
    for platform in ("tpu", "cuda"):
        text = traced.lower(lowering_platforms=(platform,)).as_text()
        assert not re.search(r"custom_call|callback|xla_cpu|[<x]f64>", text)
