import itertools
import tracemalloc

import jax
import numpy as np
import pytest
from vmdpy import VMD

from commodax.models.vmd import Options, choose_modes, decompose, decompose_windows, rolling
from commodax.models.vmd.reference import solve_vmd
from commodax.optimizers.errors import InputError

TIME = np.arange(1, 1001) / 1000
# The tri-harmonic signal of Dragomiretskiy and Zosso (2014).
TONES = np.array(
    [np.cos(2 * np.pi * f * TIME) * a for f, a in [(2, 1), (24, 1 / 4), (288, 1 / 16)]]
)


def generate_walk(points, seed=0):
    return 100 + np.random.default_rng(seed).normal(size=points).cumsum()


@pytest.mark.parametrize(
    ("tau", "dc", "init", "x64", "error"),
    [
        (0, False, "uniform", False, 1e-5),
        (0, True, "zero", False, 1e-5),
        (0.1, False, "uniform", True, 1e-10),
    ],
)
def test_agrees_with_vmdpy_at_equal_iterations(tau, dc, init, x64, error):
    x = TONES.sum(axis=0) + np.random.default_rng(0).normal(0, 0.1, 1000)
    # When it never converges, vmdpy returns its 498th iterate.
    modes, _, centres = VMD(x, 2000, tau, 3, dc, int(init == "uniform"), -1)
    with jax.enable_x64(x64):
        result = decompose(x, 3, alpha=2000, tau=tau, dc=dc, init=init, tol=0, max_iterations=498)
    order = np.argsort(centres[-1])
    assert result.iterations == 498
    np.testing.assert_allclose(result.modes, modes[order], rtol=0, atol=error * np.abs(x).max())
    np.testing.assert_allclose(result.frequencies, centres[-1][order], atol=1e-6)


@pytest.mark.parametrize(
    ("points", "options"),
    [(59, {}), (59, {"init": "random", "seed": 3, "alpha": 200}), (1000, {"tau": 0.1, "dc": True})],
)
def test_kernel_matches_the_reference_implementation(points, options):
    x = generate_walk(points)
    modes, centres, iteration_count = solve_vmd(x, 3, Options(**options))
    with jax.enable_x64():
        result = decompose(x, 3, **options)
    assert result.iterations == iteration_count
    np.testing.assert_allclose(result.modes, modes, rtol=0, atol=1e-8)
    np.testing.assert_allclose(result.frequencies, centres, rtol=0, atol=1e-10)


def test_recovers_the_three_tones():
    result = decompose(TONES.sum(axis=0), 3, alpha=2000)
    np.testing.assert_allclose(1000 * result.frequencies, [2, 24, 288], atol=0.1)
    assert np.abs(result.modes - TONES)[:, 50:-50].max() < 0.002


def test_stops_at_the_first_small_relative_change():
    x = generate_walk(1000)
    stop = decompose(x, 3).iterations
    spectra = [
        np.fft.rfft(np.hstack([modes, modes[:, ::-1]]))
        for modes in (decompose(x, 3, tol=0, max_iterations=stop - n).modes for n in (2, 1, 0))
    ]
    before, at = (
        (np.linalg.norm(new - old, axis=1) ** 2 / np.linalg.norm(old, axis=1) ** 2).sum()
        for old, new in itertools.pairwise(spectra)
    )
    assert at < 1e-5 <= before


@pytest.mark.parametrize("unit", [1e-300, 1e-3, 7, -1, 1e300])
def test_modes_are_scale_equivariant(unit):
    plain, scaled = decompose(generate_walk(59), 3), decompose(unit * generate_walk(59), 3)
    assert scaled.iterations == plain.iterations
    np.testing.assert_allclose(scaled.modes / unit, plain.modes, atol=1e-4)


@pytest.mark.parametrize(("points", "modes"), [(1, 1), (3, 3), (59, 3), (1000, 3)])
def test_modes_are_ordered_and_add_up_with_the_residual(points, modes):
    x = generate_walk(points, seed=points)
    result = decompose(x, modes, init="random", seed=points)
    assert result.modes.shape == (modes, points)
    assert (np.diff(result.frequencies) >= 0).all()
    np.testing.assert_allclose(result.modes.sum(axis=0) + result.residual, x, rtol=1e-12)


def test_last_point_of_an_odd_series_affects_the_modes():
    x = generate_walk(59)
    moved = decompose(x + 5 * (np.arange(59) == 58), 3)
    assert np.abs(moved.modes - decompose(x, 3).modes)[:, -1].sum() > 0.1


def test_random_initialization_is_determined_by_the_seed():
    first, again, other = (
        decompose(generate_walk(59), 3, init="random", seed=seed, max_iterations=2)
        for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first.modes, again.modes)
    assert not np.allclose(first.frequencies, other.frequencies)


@pytest.mark.parametrize("level", [0, 42.5])
def test_a_constant_is_all_in_the_first_mode(level):
    result = decompose(np.full(59, level), 3)
    np.testing.assert_allclose(result.modes, np.outer([level, 0, 0], np.ones(59)), atol=1e-9)
    assert result.iterations <= 2
    assert choose_modes(np.full(59, level)).modes == 1


def test_recovers_a_tone_from_a_million_points():
    wave = np.cos(0.2 * np.pi * np.arange(1_000_000))
    result = decompose(10 + wave, 2)
    np.testing.assert_allclose(result.modes[1, 1000:-1000], wave[1000:-1000], atol=1e-3)


def test_auto_finds_three_tones():
    choice = choose_modes(TONES.sum(axis=0), alpha=2000)
    assert choice.modes == 3
    assert choice.separation[3] == pytest.approx(12, rel=0.02)
    assert choice.separation[4] < 2
    assert len(decompose(TONES.sum(axis=0), "auto", alpha=2000).modes) == 3


def test_rolling_row_equals_the_decomposition_of_its_window():
    x = generate_walk(100)
    result = rolling(x, 59, 4, modes=3)
    assert result.modes.shape == (42, 3, 4)
    for row in (0, 17, 41):
        alone = decompose(x[row : row + 59], 3)
        np.testing.assert_allclose(result.modes[row], alone.modes[:, -4:], atol=1e-4)
        np.testing.assert_allclose(result.residual[row], alone.residual[-4:], atol=1e-4)


def test_later_points_change_no_earlier_window():
    x = generate_walk(100)
    changed = np.where(np.arange(100) > 80, 1e6, x)
    before, after = (rolling(signal, 59, 4, modes=3).modes for signal in (x, changed))
    np.testing.assert_array_equal(before[:23], after[:23])
    assert (before[23] != after[23]).all()


def test_row_is_bitwise_independent_of_its_batch():
    rng = np.random.default_rng(0)
    windows = rng.normal(size=(40, 59)).cumsum(axis=1) * 10.0 ** rng.integers(-5, 5, (40, 1))
    windows[3, 7], windows[4, 0], windows[5] = np.nan, np.inf, 0
    whole = decompose_windows(windows, 4, modes=3)
    assert np.isnan(whole.modes).any(axis=(1, 2)).nonzero()[0].tolist() == [3, 4]
    for size in (0, 1, 2, 7, 33):
        rows = rng.permutation(40)[:size]
        for part, full in zip(decompose_windows(windows[rows], 4, modes=3), whole, strict=True):
            np.testing.assert_array_equal(part, full[rows])


def test_memory_grows_with_the_windows_only_by_the_output():
    def measure_peak(windows):
        tracemalloc.start()
        result = rolling(generate_walk(windows + 58), 59, 1, modes=3, max_iterations=1)
        extra = tracemalloc.get_traced_memory()[1] - sum(part.nbytes for part in result)
        tracemalloc.stop()
        return extra

    assert measure_peak(40_000) < 1.5 * measure_peak(10_000)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: decompose([1, np.nan, 3], 1), "index 1 holds nan"),
        (lambda: decompose([]), "one series"),
        (lambda: decompose(np.ones((9, 9))), "one series"),
        (lambda: decompose([1, 2, 3]), "5 modes in only 3 points"),
        (lambda: decompose(generate_walk(9), 0), "modes must be a whole number"),
        (lambda: decompose(generate_walk(9), alpha=-1), "alpha"),
        (lambda: decompose(generate_walk(9), tol=np.nan), "tol"),
        (lambda: decompose(generate_walk(9), tau=5), "tau"),
        (lambda: decompose(generate_walk(9), init=1), "zero, uniform, random"),
        (lambda: rolling(generate_walk(9), 10), "longer than the 9 points"),
        (lambda: rolling(generate_walk(9), 6, 7), "cannot keep 7"),
    ],
)
def test_invalid_input_raises_an_input_error(call, message):
    with pytest.raises(InputError, match=message):
        call()
