"""Covariates that contain future prices, and lags that must survive other flags."""

import numpy as np
import pandas as pd
import pytest
from frames import add_derived_columns, build_price_frame
from histories import generate_walk_panel

from commodax.benchmark.data import build_data_config, load_dataset
from commodax.benchmark.data.config import apply_covariate_default
from commodax.benchmark.data.leakage import find_likely_leaks


def detect_leaks(frame, **flags):
    return find_likely_leaks(
        load_dataset(build_data_config(frame, target="Price", **flags)).history
    )


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("length", [48, 240])
def test_columns_derived_from_later_prices_are_detected(seed, length):
    frame = add_derived_columns(build_price_frame(generate_walk_panel(1, length, seed)[0]), seed)
    assert detect_leaks(frame) == ("Change", "Trend", "Survey")


@pytest.mark.parametrize("window", [5, 7, 12])
def test_a_wide_centred_average_is_detected(window):
    frame = build_price_frame(generate_walk_panel(1, 120)[0])
    trend = frame["Price"].rolling(window, center=True).mean().round(2)
    assert detect_leaks(frame.assign(Trend=trend)) == ("Trend",)


def test_a_leak_into_one_series_of_a_panel_is_detected():
    frame = add_derived_columns(build_price_frame(generate_walk_panel(1, 120)[0]))[
        ["Date", "Price", "Change"]
    ]
    frame[["A", "B", "C"]] = generate_walk_panel(3, 120, seed=1).T
    dataset = load_dataset(build_data_config(frame, target=["A", "B", "C", "Price"]))
    assert find_likely_leaks(dataset.history) == ("Change",)


def test_the_publication_lag_removes_the_leak():
    frame = add_derived_columns(build_price_frame(generate_walk_panel(1, 120)[0]))
    assert detect_leaks(frame, lag="1m") == ()


@pytest.mark.parametrize("length", [24, 60, 240])
def test_unrelated_trailing_and_plausible_covariates_are_not_reported(length):
    for seed in range(10):
        price, *unrelated = generate_walk_panel(21, length, seed)
        frame = build_price_frame(price).assign(
            **{f"x{n}": values for n, values in enumerate(unrelated)}
        )
        next_move = np.log(frame["Price"]).diff().shift(-1)
        noise = np.random.default_rng(seed + 100).normal(0, 0.1, length)
        frame = frame.assign(
            Trailing=frame["Price"].rolling(3).mean(),
            Change=frame["Price"].pct_change(),
            Copy=frame["Price"] * 7,
            Predictor=next_move + noise,  # R squared 0.2: a gain of about 10%
        )
        assert detect_leaks(frame) == ()


def test_own_columns_are_opt_in_and_built_in_datasets_keep_theirs():
    frame = add_derived_columns(build_price_frame(generate_walk_panel(1, 30)[0]))
    other = build_price_frame(generate_walk_panel(1, 30, seed=1)[0]).rename(
        columns={"Price": "Freight"}
    )
    dataset = load_dataset(apply_covariate_default(build_data_config(frame, with_=[other])))
    assert dataset.history.covariate_names == ("Freight",)
    assert "not used: 'Change', 'Trend', 'Survey'" in dataset.notes[0]
    assert "--covariates" in dataset.notes[0]
    built_in = load_dataset(apply_covariate_default(build_data_config("crude_monthly")))
    assert built_in.history.covariate_names == ("Brent",)


@pytest.mark.parametrize(
    ("stated", "flags"),
    [
        ({}, {"lag": "1m"}),
        ({}, {"lag": ["1m", "Freight=0"]}),
        ({"lag": {"Survey": "1m"}}, {"lag": "Freight=2w"}),
        ({"lag": "1m"}, {"lag": "Freight=2w"}),
        ({"lag": {"Survey": "1m"}}, {"lag": "0"}),
        ({"lag": {"Survey": "3m"}}, {"lag": "survey=1m"}),
    ],
)
def test_another_flag_never_resets_a_lag(stated, flags):
    frame = build_price_frame([10.0, 11, 12, 13]).assign(Survey=[1, 2, 3, 4])
    freight = pd.DataFrame({"Date": frame["Date"], "Freight": [5, 6, 7, 8]})
    config = build_data_config(frame, covariates="Survey", **stated)
    dataset = load_dataset(build_data_config(config, with_=[freight], **flags))
    np.testing.assert_array_equal(dataset.history.covariates[0, :, 0], [np.nan, 1, 2, 3])


@pytest.mark.parametrize("lag", ["1m", "Survey=1m"])
def test_a_lag_for_an_unselected_column_names_the_flag(lag):
    frame = build_price_frame([10.0, 11, 12, 13]).assign(Survey=[1, 2, 3, 4])
    with pytest.raises(ValueError, match="--covariates COLUMN"):
        load_dataset(apply_covariate_default(build_data_config(frame, lag=lag)))
