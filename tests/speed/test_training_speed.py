"""One training step, with a seed on each core. Every side starts from the same weights."""

from importlib.util import find_spec

import jax
import numpy as np
import pytest
from speed.training_peers import torch_network, train_keras, train_torch
from speed.workloads import make_samples

from commodax.models.forecaster import Task
from commodax.models.networks import EncoderDecoder, Network
from commodax.optimizers.gradient import Training
from commodax.optimizers.runtime.batching import get_cpu_count

BATCHES = 20
# layers, units, batch, steps, channels, epochs
SIZES = [
    (1, 32, 32, 6, 12, 25),
    (1, 50, 32, 20, 8, 10),
    (4, 50, 128, 20, 8, 1),
    (2, 64, 64, 12, 5, 4),
    (1, 20, 16, 48, 3, 8),
]


def untrained(module, rows, seed):
    variables = module.init(jax.random.key(seed), *rows.inputs, horizon=1, train=False)
    return jax.device_get(variables["params"])


@pytest.mark.parametrize("size", SIZES, ids=["small", "medium", "stack", "wide", "long"])
def test_training_step(race, on_every_core, size):
    if not find_spec("torch"):
        pytest.skip("needs the peers extra")
    layers, units, batch, steps, channels, epochs = size
    module, rows = (
        EncoderDecoder(layers=layers, units=units),
        make_samples(BATCHES * batch, *size[3:5]),
    )
    task = Task(1, tuple(range(get_cpu_count())), early_stopping=False)
    scale = 1 / (epochs * BATCHES * get_cpu_count())
    title = f"training step, {layers} x LSTM {units}, batch {batch}, {steps} steps of {channels}"

    network = Network(module, Training(epochs, batch))
    fit = race.ours(title, lambda: network.fit(rows, None, task), rounds=5, scale=scale)
    loss = np.mean([curve["train"][-1] for curve in fit.curves])

    start = Network(module, Training(1, batch, learning_rate=1e-30)).fit(rows, None, task)
    leaves, structure = jax.tree.flatten(start.state["parameters"])
    starts = [structure.unflatten(seed) for seed in zip(*leaves, strict=True)]
    jobs = [(weights, rows.inputs.sequence, rows.targets, batch, epochs) for weights in starts]
    peers = {"PyTorch": (train_torch, {"target": 2})}
    if find_spec("keras"):
        peers["Keras"] = train_keras, {"target": None}
    for name, (train, goal) in peers.items():
        losses = race.peer(
            name, lambda train=train: on_every_core(train, jobs), rounds=3, scale=scale, **goal
        )
        assert np.mean(losses) == pytest.approx(loss, rel=0.05)


def test_metl_step(benchmark):
    """No peer has this network. Its matrix products come to 0.88 GFLOP a step."""
    module = EncoderDecoder("mcnn", layers=4, attention=True, dropout=0.09)
    network = Network(module, Training(epochs=2, batch=128, optimizer="radam"))
    rows, task = (
        make_samples(BATCHES * 128, 10, 8),
        Task(1, tuple(range(get_cpu_count())), early_stopping=False),
    )
    benchmark.extra_info["steps"] = 2 * BATCHES * get_cpu_count()
    fit = benchmark.pedantic(network.fit, (rows, None, task), rounds=3, warmup_rounds=1)
    assert all(curve["train"][1] < curve["train"][0] for curve in fit.curves)


def test_the_stack_agrees_with_pytorch_in_outputs_and_gradients():
    torch = pytest.importorskip("torch")
    module, rows = EncoderDecoder(layers=3, units=13), make_samples(9, 7, 4)
    weights = untrained(module, rows, seed=0)

    def forecast(weights):
        return module.apply({"params": weights}, *rows.inputs, horizon=1, train=False)

    ours, pull_back = jax.vjp(forecast, weights)
    gradient = pull_back(rows.targets)[0]
    stack, head = torch_network(weights)
    theirs = head(stack(torch.tensor(rows.inputs.sequence))[0][:, -1])
    theirs.backward(torch.tensor(rows.targets))

    np.testing.assert_allclose(ours, theirs.detach(), atol=1e-6)
    for n in range(3):
        for name, peer in {
            "input": "weight_ih",
            "recurrent": "weight_hh",
            "bias": "bias_ih",
        }.items():
            expected = getattr(stack, f"{peer}_l{n}").grad
            np.testing.assert_allclose(gradient[f"LSTM_{n}"][name].squeeze(), expected, atol=1e-6)
