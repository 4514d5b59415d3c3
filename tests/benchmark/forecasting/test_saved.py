import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from checkpoints import PRETRAINED_MODELS
from frames import build_price_frame, generate_market_panel, generate_seasonal_frame
from generated import SUBSUMED_NETWORKS
from sklearn.preprocessing import FunctionTransformer

from commodax.benchmark import forecast
from commodax.benchmark.config.composer import Composer
from commodax.benchmark.config.model_factory import compose_model
from commodax.benchmark.forecasting import archive

FIXTURE = Path(__file__).parent / "fixtures" / "format_1.npz"
QUICK_OVERRIDES = {"mlp": "model.iterations=2"}
OWN_MODEL = """
import numpy as np
from commodax.models.forecaster import Fit, Forecaster

class Mean(Forecaster):
    def fit(self, history, task):
        return Fit({"mean": history.prices.mean()})

    def predict(self, state, windows, horizon):
        return np.full((len(windows), horizon), state["mean"])
"""


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.npz"
    return path, forecast(generate_market_panel(), 3, series="Market", save=path)


def rewrite_archive(source, target, change):
    content = archive.read_archive(source)
    change(content)
    archive.write_archive(content, target)
    return target


def assert_round_trip(model, overrides, path):
    before = forecast(generate_seasonal_frame(), 2, model=model, overrides=overrides, save=path)
    pd.testing.assert_frame_equal(
        forecast(generate_seasonal_frame(), load=path), before, check_exact=True
    )


def test_new_process_reproduces_the_quantiles(saved, tmp_path):
    generate_market_panel().to_csv(tmp_path / "markets.csv", index=False)
    script = "import sys; from commodax.benchmark.cli.main import main; sys.exit(main())"
    argv = ["forecast", "markets.csv", "--series", "Market", "--load", saved[0]]
    subprocess.run([sys.executable, "-c", script, *argv], cwd=tmp_path, check=True)
    columns = ["forecast", "p10", "p90", "coverage"]
    loaded = pd.read_csv(tmp_path / "report" / "forecast.csv")
    np.testing.assert_allclose(loaded[columns], saved[1][columns], rtol=1e-12)


@pytest.mark.parametrize("model", ["no_change", "ridge", "huber"])
def test_named_model_round_trips(model, tmp_path):
    assert_round_trip(model, [] if model == "no_change" else ["lookback=4"], tmp_path / "model.npz")


def test_model_with_an_override_round_trips(tmp_path):
    assert_round_trip("dlinear", ["train.epochs=1", "model.window=3"], tmp_path / "model.npz")


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    sorted(
        set(Composer().list_options("model")) - SUBSUMED_NETWORKS - {"futures", *PRETRAINED_MODELS}
    ),
)
def test_built_in_model_round_trips(model, tmp_path):
    settings = compose_model(model).settings
    overrides = ["lookback=4", QUICK_OVERRIDES.get(model, "train.epochs=1")]
    used_overrides = [each for each in overrides if each.partition("=")[0] in settings]
    assert_round_trip(model, used_overrides, tmp_path / "model.npz")


@pytest.mark.parametrize("since", ["2005", "2012", "2015-02"])
def test_load_forecasts_from_the_end_of_newer_data_of_any_length(saved, since):
    frame = generate_market_panel(length=139)
    newer = frame[(frame["Date"] >= since) & (frame["Date"] < "2016-05")]
    table = forecast(newer, series="Market", load=saved[0])
    future = frame[frame["Date"] >= "2016-05"]
    assert list(table["date"]) == list(future["Date"])
    np.testing.assert_allclose(table["forecast"], future["Price"], rtol=0.05)
    assert "saved with data up to Dec 2014" in " ".join(table.attrs["notes"])


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (
            generate_market_panel(("North", "South", "East")),
            {},
            "other series: 'West', where this data has 'East'",
        ),
        (
            generate_market_panel(),
            {"resample": "quarterly"},
            "other dates: 'monthly', where .* 'quarterly'",
        ),
        (
            generate_market_panel(),
            {"covariates": "none"},
            "other covariates: this data lacks 'currencies'",
        ),
        (generate_market_panel(), {"until": "2013"}, "seen the future"),
        (generate_market_panel().eval("Price = Price * 7"), {}, "another column, unit or currency"),
        (generate_market_panel(), {"horizon": 4}, "fitted for 3 steps"),
        (generate_market_panel(), {"model": "arima"}, "leave out --model"),
    ],
)
def test_incompatible_data_is_refused_with_the_cause(saved, frame, options, message):
    with pytest.raises(ValueError, match=message):
        forecast(frame, series="Market", load=saved[0], **options)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:300] + bytes(8) + content[308:],
        lambda content: b"Date,Price\n",
        lambda content: pickle.dumps({"format": 1}),
    ],
)
def test_corrupt_file_is_refused(saved, damage, tmp_path):
    (tmp_path / "model.npz").write_bytes(damage(saved[0].read_bytes()))
    with pytest.raises(ValueError, match="is damaged, or is not a saved commodax model"):
        forecast(generate_market_panel(), series="Market", load=tmp_path / "model.npz")


def test_newer_format_is_refused(tmp_path):
    np.savez(tmp_path / "new.npz", index=np.frombuffer(json.dumps({"format": 2}).encode(), "u1"))
    with pytest.raises(ValueError, match=r"format 2.*upgrade commodax"):
        forecast(generate_seasonal_frame(), load=tmp_path / "new.npz")


@pytest.mark.parametrize(
    "override", ["model._target_=builtins.dict", "++model={_target_:builtins.dict}", "seed=${x}"]
)
def test_saved_override_cannot_name_code(saved, override, tmp_path):
    path = rewrite_archive(saved[0], tmp_path / "m.npz", lambda c: c["overrides"].append(override))
    with pytest.raises(ValueError, match="is damaged"):
        forecast(generate_market_panel(), series="Market", load=path)


@pytest.mark.parametrize("state", [object(), np.array([None]), FunctionTransformer(json.dumps)])
def test_unsafe_state_is_not_saved(state, tmp_path):
    with pytest.raises(ValueError, match="cannot be saved"):
        archive.write_archive({"state": state}, tmp_path / "model.npz")
    assert not list(tmp_path.iterdir())


def test_user_model_loads_only_with_its_config_directory(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "mean.yaml").write_text("_target_: saved_mean.Mean\n")
    (tmp_path / "saved_mean.py").write_text(OWN_MODEL)
    path = tmp_path / "model.npz"
    forecast(generate_seasonal_frame(), 1, model="mean", config_dir=tmp_path, save=path)
    table = forecast(generate_seasonal_frame(130), load=path, config_dir=tmp_path)
    assert table["forecast"][0] == pytest.approx(generate_seasonal_frame()["Price"].mean())
    with pytest.raises(ValueError, match="unknown model 'mean'"):
        forecast(generate_seasonal_frame(), load=path)


def test_format_1_file_loads():
    # Saved from these prices with --model auto --covariates none --horizon 2.
    frame = build_price_frame(100 + np.arange(40) % 12 + np.arange(40) / 4)
    table = forecast(frame, covariates="none", load=FIXTURE)
    expected = [[112.9534, 110.6498, 115.3051], [113.0704, 106.8479, 119.6552]]
    np.testing.assert_allclose(table[["forecast", "p10", "p90"]], expected, rtol=1e-5)
