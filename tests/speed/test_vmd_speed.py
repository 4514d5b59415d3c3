"""VMD at equal iteration counts. The peers return the iterate before their last."""

import importlib
from importlib.util import find_spec

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from commodax.models.vmd import decompose, rolling
from commodax.optimizers.runtime.batching import get_cpu_count

PEERS = {"vmdpy": "vmdpy", "fast-vmdpy": "fast_vmdpy", "vmdrs-py": "vmdrs_py"}
FIXED_ITERATIONS = 499  # vmdpy and vmdrs-py have no setting for it


def prices(points):
    return 600 * np.exp(0.02 * np.random.default_rng(0).normal(size=points).cumsum())


def import_installed_peers():
    pytest.importorskip("fast_vmdpy")
    pytest.importorskip("numba", reason="fast-vmdpy is fastest with numba")
    return {
        name: importlib.import_module(module).VMD
        for name, module in PEERS.items()
        if find_spec(module)
    }


def assert_same(ours, theirs, signal):
    """Each of our modes is one of theirs, which come unsorted."""
    gaps = np.abs(ours[:, None] - np.asarray(theirs)[None, :, -ours.shape[1] :]).max(axis=2)
    assert gaps.min(axis=1).max() < 1e-5 * signal.max()


@pytest.mark.parametrize(("points", "modes", "target"), [(2310, 5, 15), (9000, 8, 1)])
def test_one_series(race, points, modes, target):
    x, peers = prices(points), import_installed_peers()
    race.ours(
        f"VMD, {points:,} points, K = {modes}",
        lambda: decompose(x, modes, tol=0, max_iterations=FIXED_ITERATIONS),
    )
    ours = decompose(x, modes, tol=0, max_iterations=FIXED_ITERATIONS - 1).modes
    for name, vmd in peers.items():
        theirs = race.peer(name, lambda vmd=vmd: vmd(x, 7000, 0, modes, 0, 1, 0), target=target)
        assert_same(ours, theirs[0], x)


@pytest.mark.parametrize(
    ("points", "window", "modes", "iterations", "peers", "target"),
    [(2310, 512, 5, 237, ["fast-vmdpy"], 25), (496, 116, 6, FIXED_ITERATIONS, list(PEERS), 1)],
)
def test_rolling(race, on_every_core, points, window, modes, iterations, peers, target):
    installed_peers = import_installed_peers()
    x = prices(points)
    windows = sliding_window_view(x, window)
    race.ours(
        f"rolling VMD, {len(windows):,} windows of {window}",
        lambda: rolling(x, window, 32, modes=modes, tol=0, max_iterations=iterations),
    )
    ours = rolling(x, window, 32, modes=modes, tol=0, max_iterations=iterations - 1).modes
    sample = (
        np.linspace(0, len(windows) - 1, 24 * get_cpu_count())
        .astype(int)
        .reshape(get_cpu_count(), -1)
    )
    for name in filter(installed_peers.__contains__, peers):
        module, cap = PEERS[name], {"max_iterations": iterations + 1} if "fast" in name else {}

        def work(rows, module=module, cap=cap):
            vmd = importlib.import_module(module).VMD
            return [vmd(row, 7000, 0, modes, 0, 1, 0, **cap)[0] for row in rows]

        theirs = race.peer(
            name,
            lambda work=work: on_every_core(work, windows[sample]),
            target=target,
            rounds=3,
            scale=len(windows) / sample.size,
        )
        for row, found in zip(sample.ravel(), np.concatenate(theirs), strict=True):
            assert_same(ours[row], found, x)
