"""N-HiTS and PatchTST against loops over one row. tests/speed compares them with neuralforecast."""

import jax
import numpy as np
import pytest
from scipy.special import erf, softmax

from commodax.models.networks import NHiTS, PatchTST
from commodax.optimizers.errors import ConfigError

ROWS, STEPS, CHANNELS, HORIZON = 3, 11, 2, 5


def run_module(module):
    """Random variables and inputs, and the module's output in inference mode."""
    generator = np.random.default_rng(0)
    sequence = generator.standard_normal((ROWS, STEPS, CHANNELS), np.float32)
    static = generator.standard_normal((ROWS, 1), np.float32)
    options = {"horizon": HORIZON, "train": False}
    shapes = jax.eval_shape(lambda: module.init(jax.random.key(0), sequence, static, **options))
    variables = jax.tree.map_with_path(
        lambda path, leaf: generator.uniform(0.5 if path[-1].key == "var" else -1, 1, leaf.shape),
        shapes,
    )
    output = jax.jit(lambda v: module.apply(v, sequence, static, **options))(variables)
    return variables, zip(sequence, static, output, strict=True)


def test_nhits_matches_the_papers_equations():
    variables, rows = run_module(NHiTS(6, 2, pool_sizes=(4, 2, 1), knot_spacings=(5, 2, 1)))

    def apply_dense(name, x):
        return x @ variables["params"][name]["kernel"] + variables["params"][name]["bias"]

    for window, static, actual in rows:
        expected = np.zeros(HORIZON)
        for block, (size, knot_count) in enumerate([(4, 1), (2, 3), (1, 5)]):
            pooled = [window[max(end - size, 0) : end].max(0) for end in range(STEPS, 0, -size)]
            hidden = np.concatenate([*pooled[::-1], static])
            for layer in range(2):
                hidden = np.maximum(apply_dense(f"block{block}_hidden{layer}", hidden), 0)
            theta = apply_dense(f"block{block}_output", hidden)
            window = window - theta[:-knot_count].reshape(window.shape)
            knot_times = (np.arange(knot_count) + 0.5) / knot_count
            expected += np.interp(
                np.arange(0.5, HORIZON) / HORIZON, knot_times, theta[-knot_count:]
            )
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)


def test_patchtst_matches_the_papers_equations():
    variables, rows = run_module(PatchTST(6, 2, 7, layers=2, patch_length=4, stride=3))
    parameters = variables["params"]

    def apply_dense(weights, x):
        return x @ weights["kernel"].T + weights["bias"][:, 0]

    def apply_layer(layer, x):
        def normalize(name, x):
            statistics = variables["batch_stats"][layer][name]
            standardized = (x - statistics["mean"]) / np.sqrt(statistics["var"] + 1e-5)
            return standardized * weights[name]["scale"] + weights[name]["bias"]

        weights = parameters[layer]
        q0, q1, k0, k1, v0, v1 = np.split(apply_dense(weights["query_key_value"], x), 6, axis=1)
        heads = [softmax(q @ k.T / 3**0.5, 1) @ v for q, k, v in [(q0, k0, v0), (q1, k1, v1)]]
        attended = apply_dense(weights["attention_output"], np.hstack(heads))
        x = normalize("attention_norm", x + attended)
        hidden = apply_dense(weights["hidden"], x)
        hidden = hidden * (1 + erf(hidden / 2**0.5)) / 2
        return normalize("hidden_norm", x + apply_dense(weights["hidden_output"], hidden))

    def encode_channel(series):
        deviation = np.sqrt(series.var() + 1e-5)
        padded = np.pad((series - series.mean()) / deviation, (0, 3), "edge")
        patches = np.stack([padded[start : start + 4] for start in (0, 3, 6, 9)])
        tokens = apply_dense(parameters["embedding"], patches) + parameters["positions"][..., 0].T
        return deviation * apply_layer("layer1", apply_layer("layer0", tokens)).T

    for window, static, actual in rows:
        encodings = np.stack([encode_channel(series) for series in window.T], axis=-1)
        features = np.concatenate([encodings.ravel(), window.mean(0), static])
        expected = features @ parameters["output"]["kernel"] + parameters["output"]["bias"]
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("module_type", "settings", "message"),
    [
        (NHiTS, {"pool_sizes": (2, 1)}, "lists of equal length"),
        (NHiTS, {"pool_sizes": 2, "knot_spacings": 2}, "lists of equal length"),
        (NHiTS, {"knot_spacings": (4, 2, 0)}, "each of model.knot_spacings must be a whole number"),
        (PatchTST, {"stride": 0}, "model.stride must be a whole number"),
        (PatchTST, {"layers": 1000}, "model.layers must be at most 64"),
    ],
)
def test_invalid_setting_is_refused(module_type, settings, message):
    with pytest.raises(ConfigError, match=message):
        module_type(**settings)
