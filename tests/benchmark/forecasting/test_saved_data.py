"""A saved model reads newer data as it read the data that it was fitted on."""

import numpy as np
import pandas as pd
import pytest
from frames import add_derived_columns, build_price_frame
from histories import generate_walk_panel

from commodax.benchmark import forecast
from commodax.benchmark.forecasting import archive

PRICES = generate_walk_panel(1, 130)[0]


@pytest.mark.parametrize(
    "flags", [{}, {"covariates": "Survey", "lag": "1m"}, {"covariates": "all", "lag": "Trend=1m"}]
)
def test_load_restores_the_covariates_and_their_lags(flags, tmp_path):
    frame, path = add_derived_columns(build_price_frame(PRICES)), tmp_path / "model.npz"
    forecast(frame[:120], 1, model="ridge", overrides="lookback=2", save=path, **flags)
    expected = forecast(frame, load=path, **flags)
    pd.testing.assert_frame_equal(forecast(frame, load=path), expected, check_exact=True)


def test_model_saved_without_covariate_flags_keeps_every_column(tmp_path):
    frame, path = add_derived_columns(build_price_frame(PRICES)), tmp_path / "model.npz"
    forecast(frame[:120], 1, model="auto", covariates="all", save=path)
    expected, content = forecast(frame, load=path), archive.read_archive(path)
    del content["covariate_flags"], content["cleaned"]
    archive.write_archive(content, path)
    pd.testing.assert_frame_equal(forecast(frame, load=path), expected, check_exact=True)


@pytest.mark.parametrize("index", [30, 110, 119, 124])
def test_load_reproduces_the_unit_of_the_saved_backtest(index, tmp_path):
    frame = build_price_frame(np.where(np.arange(130) < index, PRICES / 62, PRICES))
    path = tmp_path / "model.npz"
    saved = forecast(frame[:120], 1, model="auto", save=path)
    pd.testing.assert_frame_equal(forecast(frame[:120], load=path), saved, check_exact=True)
    assert forecast(frame, load=path)["cases"][0] == saved["cases"][0] + 10
