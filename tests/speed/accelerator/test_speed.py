"""The accelerator targets."""

import functools
import math

import jax
import pytest
from speed.test_swarm_speed import PAPER, race_evosax
from speed.torch_metl import build_graph_replay
from speed.workloads import BATCH_COUNT, decompose_rolling, decompose_whole, fit_metl

EPOCHS = 20
PRECISION = "tensorfloat32"  # as PyTorch's
STREAM_COUNTS = (16, 32)


@pytest.mark.parametrize(
    ("title", "work"),
    [("VMD, 2,310 points", decompose_whole), ("rolling VMD, 1,799 windows", decompose_rolling)],
)
def test_vmd_speed(race, title, work):
    def run_on(device):
        with jax.default_device(device):
            return work()

    modes = race.ours(title, work)
    for name, device in {"device=auto": None, "device=cpu": jax.devices("cpu")[0]}.items():
        expected = race.peer(name, functools.partial(run_on, device), target=None, rounds=8)
        assert abs(modes - expected).max() < 1e-3


def test_swarm_speed(race):
    race_evosax(race, PAPER, target=2)


def test_metl_step_of_one_seed(race):
    title, scale = "METL step, 1 seed", 1 / (EPOCHS * BATCH_COUNT)
    fit = race.ours(title, lambda: fit_metl(1, EPOCHS, precision=PRECISION), rounds=2, scale=scale)
    assert fit.curves[0]["train"][-1] < fit.curves[0]["train"][0]
    race_pytorch(race, fit, stream_counts=[1], target=None)


def test_metl_step_of_many_seeds(race, seed_count):
    """The time is that of a whole `fit`, initialization and the copy to the host included."""
    title, scale = f"METL step, {seed_count:,} seeds", 1 / (EPOCHS * BATCH_COUNT * seed_count)
    fit = race.ours(
        title, lambda: fit_metl(seed_count, EPOCHS, precision=PRECISION), rounds=1, scale=scale
    )
    assert all(curve["train"][-1] < curve["train"][0] for curve in fit.curves)
    race_pytorch(race, fit, STREAM_COUNTS, target=2)


def race_pytorch(race, fit, stream_counts, target):
    try:
        import torch
    except ImportError:
        return race.report_alone()
    if not torch.cuda.is_available():
        return race.report_alone()
    for stream_count in stream_counts:
        replay, weight_count = build_graph_replay(stream_count, step_count=100)
        assert weight_count == fit.parameters
        name = f"PyTorch, CUDA graphs on {stream_count} streams"
        loss = race.peer(name, replay, target=target, rounds=3, scale=1 / (100 * stream_count))
        assert math.isfinite(loss)
