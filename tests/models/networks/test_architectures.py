"""The built-in networks, as their configuration files build them."""

import jax
import numpy as np
import pytest

from commodax.benchmark.config.model_factory import compose_model
from commodax.models.networks import DLinear, DualTransformer, EncoderDecoder

DUAL_WEIGHT_COUNTS = {
    "dual_lstm": 8289,
    "dual_bilstm": 15073,
    "dual_transformer": 15713,
    "dual_hybrid": 20033,
}
TABLE_8 = {
    **dict.fromkeys(["cnn", "lstm", "bilstm", "mcnn", "slstm"], (0.01, 200, 32, 0.001)),
    **dict.fromkeys(["cnn_slstm", "mcnn_slstm"], (0.05, 500, 64, 0.0005)),
    **dict.fromkeys(["cnn_slstm_at", "mcnn_slstm_at", "metl"], (0.09, 1000, 128, 0.00009)),
}


def trace_shapes(module, steps, channels, static, horizon):
    """The shapes of the output and of the variables."""
    inputs = np.zeros((3, steps, channels), np.float32), np.zeros((3, static), np.float32)
    return jax.eval_shape(
        lambda: module.init_with_output(jax.random.key(0), *inputs, horizon=horizon, train=True)
    )


@pytest.mark.parametrize("name", DUAL_WEIGHT_COUNTS)
def test_dual_input_models_have_the_papers_parameter_counts_and_settings(name):
    forecaster = compose_model(name).forecaster
    variables = trace_shapes(forecaster.learner.module, 6, 12, 12, horizon=1)[1]
    assert sum(leaf.size for leaf in jax.tree.leaves(variables)) == DUAL_WEIGHT_COUNTS[name]
    train = forecaster.learner.training
    assert (train.optimizer, train.epochs, train.batch) == ("adam", 300, 32)
    assert (train.plateau_patience, train.plateau_factor, train.keep_best) == (10, 0.1, True)
    assert (forecaster.features.lookback, forecaster.features.static) == (6, True)


@pytest.mark.parametrize("name", TABLE_8)
def test_metl_models_have_the_settings_of_table_8_and_the_blocks_in_their_names(name):
    forecaster = compose_model(name).forecaster
    module, train = forecaster.learner.module, forecaster.learner.training
    assert (module.dropout, train.epochs, train.batch, train.learning_rate) == TABLE_8[name]
    assert train.optimizer == "radam"
    assert (forecaster.features.decomposition is not None) == (name == "metl")
    parts = name.replace("metl", "mcnn_slstm_at").split("_")
    layers = {"lstm": 1, "bilstm": 2, "slstm": 3, "at": 4}.get(parts[-1], 0)
    blocks = trace_shapes(module, 10, 8, 0, horizon=1)[1]["params"]
    assert sum(block.startswith("LSTM") for block in blocks) == layers
    assert ("Attention_0" in blocks) == ("at" in parts)
    heads = len(blocks["Convolution_0"]["kernel0"]) if "Convolution_0" in blocks else None
    assert heads == {"cnn": 1, "mcnn": 8}.get(parts[0])


@pytest.mark.parametrize(
    "name", [*DUAL_WEIGHT_COUNTS, "cnn", "metl", "bilstm", "dlinear", "nhits", "patchtst"]
)
def test_module_accepts_one_step_of_one_channel(name):
    assert trace_shapes(compose_model(name).forecaster.learner.module, 1, 1, 0, horizon=4)[
        0
    ].shape == (
        3,
        4,
    )


def test_linear_path_adds_a_linear_map_of_the_window():
    module = EncoderDecoder(layers=1, units=3, linear_path=True)
    sequence = np.random.default_rng(0).standard_normal((5, 4, 2), np.float32)
    inputs, options = (sequence, sequence[:, 0, :1]), {"horizon": 2, "train": False}
    parameters = module.init(jax.random.key(0), *inputs, **options)["params"]
    kernel = parameters["output"]["kernel"]
    without_path = parameters | {"output": parameters["output"] | {"kernel": kernel[:4]}}
    expected = module.clone(linear_path=False).apply({"params": without_path}, *inputs, **options)
    expected += sequence.reshape(5, 8) @ kernel[4:]
    actual = module.apply({"params": parameters}, *inputs, **options)
    np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: EncoderDecoder("rnn"), "encoder must be cnn, mcnn or null"),
        (lambda: EncoderDecoder(), "layers must be a whole number"),
        (lambda: EncoderDecoder("cnn", attention=True), "layers must be a whole number"),
        (lambda: EncoderDecoder(layers=1, units=2.5), "units must be a whole number"),
        (lambda: EncoderDecoder(layers=1, dropout=1), "dropout must be"),
        (lambda: EncoderDecoder(layers=65), "layers must be at most 64"),
        (lambda: EncoderDecoder(layers=1, linear_path="no"), "linear_path must be true or false"),
        (lambda: DualTransformer(heads=0), "heads must be a whole number"),
        (lambda: DLinear(window=-1), "window must be a whole number"),
    ],
)
def test_invalid_architectures_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()
