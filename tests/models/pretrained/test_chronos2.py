from dataclasses import replace
from datetime import date

import huggingface_hub
import numpy as np
import pytest
from checkpoints import require_published_weights, write_random_checkpoint
from generated import create_dataset, create_structured_dataset, generate_random_walks, write_prices
from histories import create_history, get_windows_since

from commodax.benchmark import run
from commodax.benchmark.evaluation.audit import find_leak
from commodax.benchmark.evaluation.backtest import Backtest, run_backtest
from commodax.models.auto import Auto
from commodax.models.ensemble import Ensemble
from commodax.models.forecaster import Task
from commodax.models.pretrained import Chronos2, checkpoints, chronos2_inference
from commodax.models.pretrained.chronos2_inference import predict_quantiles
from commodax.optimizers.errors import ConfigError

# chronos-forecasting 3.0.0 on the random checkpoint: the first series' quantiles at steps 1 and 6,
# by group size.
PEER_QUANTILES = {
    1: [[56.1408, 78.7361, 92.5893], [78.2946, 82.0291, 94.3689]],
    17: [[51.5109, 72.0189, 90.9152], [78.3258, 83.7214, 92.9461]],
}


@pytest.fixture
def model(tmp_path, monkeypatch):
    """Random weights. No output is cached, as a cache hit would hide a dependence on the batch."""
    monkeypatch.setenv("COMMODAX_CHRONOS2", str(tmp_path))
    monkeypatch.setattr(chronos2_inference.output_cache, "update", lambda outputs: None)
    return Chronos2(context_length=16, sha256=write_random_checkpoint(tmp_path))


@pytest.fixture
def empty_hub_cache(tmp_path, monkeypatch):
    monkeypatch.delenv("COMMODAX_CHRONOS2", raising=False)
    monkeypatch.delenv("COMMODAX_OFFLINE", raising=False)
    monkeypatch.setattr(checkpoints, "find_cached_directory", lambda repository: None)


def generate_group(size, length=35):
    """Both of its dimensions get padded. It has a gap, and series that start late."""
    group = generate_random_walks((size, length))
    group[0, 15:26] = group[1::2, :13] = np.nan
    return group


def predict_rows(model, history, rows=slice(None)):
    windows = get_windows_since(history, len(history) - 3)[rows]
    return model.predict(model.fit(history, Task(2)).state, windows, 2)


def compute_rmse_ratio(model, backtest):
    errors = backtest.actual - run_backtest(model, backtest).forecasts[0]
    return np.sqrt(
        np.mean(errors**2) / np.mean((backtest.actual - backtest.windows.prices(1)) ** 2)
    )


@pytest.mark.parametrize("size", PEER_QUANTILES)
def test_random_weights_give_the_recorded_quantiles_of_the_peer(model, size):
    (quantiles,) = predict_quantiles(model.checkpoint, [generate_group(size)], 6)
    np.testing.assert_allclose(quantiles[0, :, [0, 5]], PEER_QUANTILES[size], rtol=1e-5)


@pytest.mark.parametrize("weights", ["random", "published"])
@pytest.mark.parametrize("size", PEER_QUANTILES)
def test_quantiles_equal_those_of_chronos_forecasting(request, weights, size):
    chronos = pytest.importorskip("chronos", reason="chronos-forecasting is not installed")
    if weights == "published":
        require_published_weights()
    checkpoint = (
        request.getfixturevalue("model") if weights == "random" else Chronos2()
    ).checkpoint
    group, horizon = (
        (generate_group(size), 6) if weights == "random" else (generate_group(size, 140), 20)
    )
    pipeline = chronos.Chronos2Pipeline.from_pretrained(checkpoint.locate())
    (outputs,) = pipeline.predict([group], prediction_length=horizon, unrolled_quantiles=[0.5])
    expected = np.sort(outputs.numpy(), axis=1)
    np.testing.assert_allclose(
        predict_quantiles(checkpoint, [group], horizon)[0], expected, rtol=1e-5
    )


def test_the_audit_finds_no_leak(model):
    prices = generate_random_walks((3, 60))
    prices[1, :45] = prices[2, 48:50] = np.nan
    panel = create_dataset(prices, generate_random_walks((60, 1), seed=1, axis=0))
    assert find_leak(model, Backtest(panel, 0.7, horizon=2, refit=10)) is None


def test_a_forecast_is_bitwise_independent_of_the_other_requested_rows(model):
    history = create_history(generate_random_walks((3, 40)))
    expected = predict_rows(model, history).point
    np.testing.assert_array_equal(predict_rows(model, history, [4, 8]).point, expected[[4, 8]])


def test_cached_outputs_equal_computed_ones(model, monkeypatch):
    history = create_history(generate_random_walks((3, 40)))
    monkeypatch.setattr(chronos2_inference, "output_cache", {})
    expected = predict_rows(model, history).point
    monkeypatch.delattr(chronos2_inference, "map_in_batches")
    np.testing.assert_array_equal(predict_rows(model, history).point, expected)


def test_a_group_holds_log_prices_and_shared_covariates(model):
    prices, covariates = (
        generate_random_walks((2, 40)),
        generate_random_walks((1, 40, 1), 1, axis=1),
    )
    prices[1] -= prices[1, -5]
    forecast = predict_rows(model, create_history(prices, covariates=covariates), [-2, -1])
    group = np.vstack([np.log(prices[0]), prices[1], covariates[0].T])[:, -16:]
    (expected,) = predict_quantiles(model.checkpoint, [group], 2)
    assert list(forecast.quantiles) == [0.1, 0.5, 0.9]
    np.testing.assert_allclose(forecast.point, [np.exp(expected[0, 1]), expected[1, 1]])
    np.testing.assert_allclose(forecast.quantiles[0.9], [np.exp(expected[0, 2]), expected[1, 2]])


def test_a_series_with_its_own_covariates_is_forecast_alone(model):
    prices, covariates = (
        generate_random_walks((2, 40)),
        generate_random_walks((2, 40, 2), 1, axis=1),
    )
    expected = predict_rows(model, create_history(prices[1], covariates=covariates[1:])).point
    actual = predict_rows(model, create_history(prices, covariates=covariates)).point[1::2]
    np.testing.assert_array_equal(actual, expected)


def test_the_covariate_that_leads_the_price_is_among_those_selected(model):
    covariates = generate_random_walks((30, 201))
    history = create_history(covariates[17, :-1], covariates=covariates.T[None, 1:])
    columns = model.fit(history, Task(1)).state["covariates"]
    assert len(columns) == model.max_covariates
    assert 17 in columns


def test_a_constant_price_is_forecast_as_constant(model):
    history = create_history([np.full(40, 7.1), np.zeros(40), [np.nan] * 39 + [3]])
    np.testing.assert_allclose(predict_rows(model, history).point[-3:, 0], [7.1, 0, 3])


def test_a_run_is_marked_with_the_release_date(model, tmp_path):
    overrides = [f"model.sha256={model.sha256}", "model.context_length=16"]
    path = write_prices(tmp_path / "prices.csv")
    board = run(path, model="chronos2", overrides=overrides, store=tmp_path / "store")
    row = board.set_index("model").loc["chronos2"]
    assert model.release_date == date(2025, 10, 20)
    assert row["release_date"] == "2025-10-20"
    assert row["may_have_seen_test"]


@pytest.mark.parametrize(
    ("settings", "horizon", "message"),
    [
        ({"context_length": 257}, 1, "model.context_length must be at most 256"),
        ({}, 17, "horizon must be at most 16"),
        ({"group_size": 0}, 1, "model.group_size"),
        ({"published": "October"}, 1, "model.published"),
        ({"sha256": "0" * 64}, 1, "not the expected 0000.*--force-download"),
    ],
)
def test_invalid_settings_are_refused(model, settings, horizon, message):
    with pytest.raises(ConfigError, match=message):
        replace(model, **settings).check(create_history([1.0, 2.0]), Task(horizon))


def test_a_directory_without_weights_names_the_download_command(model, tmp_path):
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(ConfigError, match=r"no model\.safetensors: run `hf download amazon/"):
        model.checkpoint.locate()


def test_a_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setattr(checkpoints, "find_spec", lambda name: None)
    with pytest.raises(ConfigError, match=r"pip install 'commodax\[pretrained\]'"):
        Chronos2().checkpoint.locate()


def test_the_first_use_downloads_unless_offline(model, empty_hub_cache, tmp_path, monkeypatch):
    requests = []

    def download_file(repository, name):
        requests.append((repository, name))
        return tmp_path / name

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download_file)
    assert model.checkpoint.locate() == tmp_path
    monkeypatch.setenv("COMMODAX_OFFLINE", "1")
    with pytest.raises(ConfigError, match=r"COMMODAX_OFFLINE is set\. Run `hf download amazon/"):
        model.checkpoint.locate()
    assert requests == [("amazon/chronos-2", name) for name in checkpoints.FILES]


def test_a_failed_download_names_the_download_command(empty_hub_cache, monkeypatch):
    def download_file(repository, name):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download_file)
    with pytest.raises(ConfigError, match=r"could not download.*`hf download amazon/chronos-2`"):
        Chronos2().checkpoint.locate()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["chronos2", "ensemble"])
def test_published_weights_find_seasonality_and_nothing_in_random_walks(name):
    require_published_weights()
    model = Chronos2(context_length=64)
    if name == "ensemble":
        model = Ensemble({"auto": Auto(), "chronos2": model}, validation_dates=12)
    seasonal, walks = (
        create_structured_dataset(100).history.prices,
        generate_random_walks((10, 100)),
    )
    assert compute_rmse_ratio(model, Backtest(create_dataset(seasonal))) < 0.85
    assert compute_rmse_ratio(model, Backtest(create_dataset(walks))) >= 0.98
