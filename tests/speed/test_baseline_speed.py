"""One training step of N-HiTS and PatchTST beside neuralforecast's modules, a seed on each core."""

from importlib.util import find_spec

import jax
import numpy as np
import pytest
from speed.neuralforecast_peers import apply_peer, build_peer, train_peer

from commodax.models.forecaster import Task
from commodax.models.learner import Inputs, Samples
from commodax.models.networks import Network, NHiTS, PatchTST
from commodax.optimizers.gradient import Training
from commodax.optimizers.runtime.batching import get_cpu_count

pytestmark = pytest.mark.skipif(not find_spec("neuralforecast"), reason="needs neuralforecast")

BATCH_COUNT, HORIZON = 20, 4
# module, lookback, batch, epochs
CASES = {
    "N-HiTS, default": (NHiTS(), 12, 32, 3),
    "N-HiTS, batch 256": (NHiTS(), 20, 256, 2),
    "PatchTST, default": (PatchTST(), 24, 32, 5),
    "PatchTST, 128 units, lookback 64": (PatchTST(128, 16, 256), 64, 32, 2),
}


def make_samples(row_count, lookback):
    generator = np.random.default_rng(0)
    x = generator.standard_normal((row_count, lookback, 1), np.float32)
    y = x[:, -HORIZON:, 0] + generator.standard_normal((row_count, HORIZON), np.float32)
    return Samples(Inputs(x, x[:, 0, :0]), y, np.ones_like(y))


@pytest.mark.parametrize("name", CASES)
def test_training_step(race, on_every_core, name):
    module, lookback, batch, epochs = CASES[name]
    rows, seeds = make_samples(BATCH_COUNT * batch, lookback), tuple(range(get_cpu_count()))
    network, task = Network(module, Training(epochs, batch)), Task(HORIZON, seeds)
    timing = {"rounds": 3, "scale": 1 / (epochs * BATCH_COUNT * len(seeds))}

    fit = race.ours(f"training step, {name}", lambda: network.fit(rows, None, task), **timing)
    jobs = [(module, rows.inputs.sequence, rows.targets, batch, epochs)] * len(seeds)
    weight_count, losses = race.peer(
        "neuralforecast", lambda: on_every_core(train_peer, jobs), target=2, **timing
    )[0]

    # Our PatchTST head also takes the window's mean.
    assert fit.parameters == weight_count + HORIZON * isinstance(module, PatchTST)
    assert max(fit.curves[0]["train"][-1], losses[-1]) < 0.9 * np.mean(rows.targets**2)


def draw_parameters(module, rows):
    """Random parameters beside the initial statistics."""
    variables = module.init(jax.random.key(0), *rows.inputs, horizon=HORIZON, train=False)
    generator = np.random.default_rng(1)
    parameters = jax.tree.map(
        lambda leaf: generator.uniform(-1, 1, leaf.shape).astype("f4"), variables["params"]
    )
    return variables | {"params": parameters}


def set_weights(layer, weight, bias):
    layer.weight.data = layer.weight.new_tensor(weight.copy())
    layer.bias.data = layer.bias.new_tensor(bias.ravel().copy())


def test_nhits_matches_neuralforecast_with_equal_weights():
    """The peer reverses the window, adds its last value, and omits the first layer's ReLU."""
    import torch

    module, rows = NHiTS(8), make_samples(5, 11)
    variables, peer = draw_parameters(module, rows), build_peer(module, 11, HORIZON)
    for index, block in enumerate(peer.blocks):
        first, second, output = (
            variables["params"][f"block{index}_{name}"] for name in ("hidden0", "hidden1", "output")
        )
        order = [*range(10, -1, -1), *range(11, len(output["bias"]))]
        set_weights(block.layers[0], first["kernel"][::-1].T, first["bias"])
        set_weights(block.layers[1], second["kernel"].T, second["bias"])
        set_weights(block.layers[-1], output["kernel"].T[order], output["bias"][order])
        block.layers.insert(1, torch.nn.ReLU())

    actual = module.apply(variables, *rows.inputs, horizon=HORIZON, train=False)
    expected = apply_peer(peer, torch.tensor(rows.inputs.sequence)).detach().numpy()
    np.testing.assert_allclose(actual, expected - rows.inputs.sequence[:, -1], atol=1e-4)


def test_patchtst_matches_neuralforecast_with_equal_weights():
    """In training mode, where BatchNorm uses the batch. A weight of 1 on the mean restores it."""
    import torch

    module, rows = PatchTST(8, 2, 12, layers=2, dropout=0), make_samples(5, 30)
    variables = draw_parameters(module, rows)
    parameters = variables["params"]
    head = parameters["output"]
    head["kernel"][-1], head["bias"][:] = 1, 0
    peer = build_peer(module, 30, HORIZON, res_attention=False, revin_subtract_last=False)
    encoder = peer.model.backbone
    set_weights(peer.model.head.linear, head["kernel"][:-1].T, head["bias"])
    set_weights(encoder.W_P, parameters["embedding"]["kernel"], parameters["embedding"]["bias"])
    encoder.W_pos.data = torch.tensor(parameters["positions"][..., 0].T)
    for index, layer in enumerate(encoder.encoder.layers):
        weights, attention = parameters[f"layer{index}"], layer.self_attn
        kernels, biases = (np.split(weights["query_key_value"][k], 3) for k in ("kernel", "bias"))
        projections = attention.W_Q, attention.W_K, attention.W_V
        for arguments in zip(projections, kernels, biases, strict=True):
            set_weights(*arguments)
        for name, target in {
            "attention_output": attention.to_out[0],
            "attention_norm": layer.norm_attn[1],
            "hidden": layer.ff[0],
            "hidden_output": layer.ff[3],
            "hidden_norm": layer.norm_ffn[1],
        }.items():
            weight = weights[name]["scale" if name.endswith("norm") else "kernel"]
            set_weights(target, weight, weights[name]["bias"])

    actual, _ = module.apply(variables, *rows.inputs, horizon=HORIZON, train=True, mutable=True)
    expected = apply_peer(peer, torch.tensor(rows.inputs.sequence)).detach()
    np.testing.assert_allclose(actual, expected, atol=1e-3)
