"""The programs that an accelerator would run, checked without one."""

import re

import jax
import numpy as np
import pytest

from commodax.models import mlp
from commodax.models.forecaster import Task
from commodax.models.kernels import admm, lstm
from commodax.models.learner import Inputs, Samples
from commodax.models.networks import DualHybrid, EncoderDecoder, Network, network
from commodax.models.vmd import rolling
from commodax.optimizers import search
from commodax.optimizers.gradient import Training, trainer
from commodax.optimizers.runtime import batching, compilation

TASK = Task(1, (0, 1, 2), early_stopping=False)
SEQUENCES = np.ones((8, 6, 3), np.float32)
ROWS = Samples(Inputs(SEQUENCES, SEQUENCES[:, 0]), SEQUENCES[:, 0, :1], SEQUENCES[:, 0, :1])
METL = EncoderDecoder("mcnn", layers=1, attention=True, units=4, dropout=0.1)


class LoweredError(Exception):
    """Carries a program's StableHLO out of the call that would have run it."""


@pytest.fixture
def lower_for_tpu(monkeypatch):
    """Take the accelerator code paths, and lower `module.name` when `call` reaches it."""
    for module in (batching, compilation, admm):
        monkeypatch.setattr(module, "is_single_cpu", lambda: False)
    for module in (compilation, lstm):
        monkeypatch.setattr(module, "is_accelerator", lambda: True)

    def lower(module, name, call):
        program = getattr(module, name)

        def raise_lowered(*arguments):
            lowered = program.trace(*arguments).lower(lowering_platforms=("tpu",))
            raise LoweredError(lowered.as_text())

        raise_lowered.lower = raise_lowered
        monkeypatch.setattr(module, name, raise_lowered)
        with pytest.raises(LoweredError) as error:
            call()
        program.clear_cache()
        text = str(error.value)
        assert "xf32>" in text
        assert not re.search(r"[<x][fi]64>(?!\))", re.sub(r"dense<.*?> : tensor<.*?>", "", text))
        assert "callback" not in text
        return text

    return lower


@pytest.mark.parametrize(
    ("module", "precision", "expected"),
    [(METL, "tensorfloat32", "HIGH"), (DualHybrid(), "float32", "HIGHEST")],
)
def test_training_lowers_with_the_stated_precision(lower_for_tpu, module, precision, expected):
    learner = Network(module, Training(precision=precision))
    text = lower_for_tpu(trainer, "_train_chunk", lambda: learner.fit(ROWS, ROWS, TASK))
    assert set(re.findall(r"precision = \[(\w+)", text)) == {expected}
    # A GPU sums a scatter with atomics, in varying order, and `audit` compares bits.
    assert "stablehlo.scatter" not in text


def test_prediction_lowers_in_full_precision(lower_for_tpu):
    shapes = jax.eval_shape(
        lambda: METL.init(jax.random.key(0), *ROWS.inputs, horizon=1, train=False)
    )
    state = {"parameters": jax.tree.map(lambda x: np.ones((3, *x.shape), "f4"), shapes["params"])}
    learner = Network(METL, Training())
    text = lower_for_tpu(network, "_predict_block", lambda: learner.predict(state, ROWS.inputs, 1))
    assert set(re.findall(r"precision = \[(\w+)", text)) == {"HIGHEST"}


@pytest.mark.parametrize("name", ["mfo", "gbmfo", "rwmfo", "pso", "hho", "jaya"])
def test_search_lowers(lower_for_tpu, name):
    rows = ROWS._replace(inputs=Inputs(SEQUENCES[:, :1], SEQUENCES[:, 0, :0]))
    text = lower_for_tpu(search, "_search_block", lambda: mlp.mlp(name).fit(rows, None, TASK))
    assert "stablehlo.while" in text


def test_vmd_lowers_with_one_convergence_test_for_each_block(lower_for_tpu):
    text = lower_for_tpu(admm, "_solve_block", lambda: rolling(np.arange(40.0), 32, modes=2))
    assert text.count("stablehlo.while") == 1
    assert text.count("optimization_barrier") == admm.ITERATION_BLOCK


@pytest.mark.parametrize(
    ("cpu_seconds", "named_device", "is_moved"),
    [(1, None, True), (99, None, False), (1, "gpu", False)],
)
def test_small_work_moves_to_the_cpu_unless_a_device_is_named(
    monkeypatch, cpu_seconds, named_device, is_moved
):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    with jax.default_device(named_device), batching.choose_device(cpu_seconds):
        chosen = jax.config.jax_default_device
    assert chosen == (jax.devices("cpu")[0] if is_moved else named_device)
