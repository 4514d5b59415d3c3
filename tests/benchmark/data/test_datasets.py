"""The named datasets, and the real files against values read from them by other means."""

import shutil

import numpy as np
import pytest

from commodax.benchmark.data import build_data_config, inspect, load_dataset
from commodax.benchmark.data.stone import generate_stone_mines

MAIZE = {"series": "market", "where": ["commodity=Maize", "pricetype=Wholesale", "unit=KG"]}


@pytest.mark.parametrize(
    ("pattern", "flags", "frequency", "first", "last", "n"),
    [
        ("wb_*", {"target": "Iron ore, cfr spot"}, "monthly", "1960-01-01", "2026-05-01", 797),
        ("*PIORECR*", {}, "monthly", "1992-01-01", "2026-05-01", 413),
        ("*DEXCHUS*", {}, "daily", "1981-01-02", "2025-12-31", 11739 - 508),
        ("*DEXCAUS*", {}, "daily", "1971-01-04", "2021-03-05", 13090 - 500),
        ("*WPU102301*", {}, "monthly", "1957-01-01", "2023-11-01", 803),
        ("*WPU1012*", {}, "monthly", "1947-01-01", "2023-11-01", 923),
        ("dce_*", {"target": "结算/均价"}, "daily", "2013-10-18", "2026-01-08", 2976),
        ("*62_daily*", {}, "daily", "2010-10-25", "2023-07-20", 3194),
        ("*62_monthly*", {}, "monthly", "2021-11-01", "2023-10-01", 24),
        ("*aluminium*", {}, "daily", "2016-11-21", "2020-03-31", 817),
        ("yfinance*", {}, "daily", "2000-08-30", "2026-03-06", 6402),
        ("indexmundi*", {}, "monthly", "1991-12-01", "2021-11-01", 360),
        ("ariva*", {}, "daily", "2000-01-04", "2019-12-11", 5059),
        ("wfp*", MAIZE, "monthly", "2006-01-15", "2022-04-15", 860),
    ],
)
def test_real_files_are_read_whole(real_data, pattern, flags, frequency, first, last, n):
    dataset = load_dataset(build_data_config(next(real_data.glob(pattern)), **flags))
    dates = dataset.history.dates.astype(str)
    assert (dataset.frequency, dates[0], dates[-1]) == (frequency, first, last)
    assert len(dataset.frame()) == n
    # The Dalian export ends with two days that have no settlement price.
    assert ["after the last price" in note for note in dataset.notes] == [True] * ("dce" in pattern)


def compute_rmse(actual, forecast):
    return np.sqrt(np.mean((actual - forecast) ** 2))


@pytest.mark.parametrize(
    ("name", "n", "mean", "no_change"),
    [
        ("iron_ore_daily", 2310, 637.98, {1: 18.693, 4: 44.406, 7: 57.465, 10: 67.247}),
        ("iron_ore_weekly", 496, 93.82, {1: 7.018, 4: 17.145, 7: 25.058, 10: 32.518}),
    ],
)
def test_the_metl_datasets_give_the_reference_errors(real_data, name, n, mean, no_change):
    config = build_data_config(name)
    (prices,) = load_dataset(config).history.prices
    assert (len(prices), round(prices.mean(), 2)) == (n, mean)
    origin = int(config["split"] * n) - 1
    for h, expected in no_change.items():
        assert compute_rmse(prices[origin + h :], prices[origin:-h]) == pytest.approx(
            expected, abs=5e-4
        )


@pytest.mark.parametrize(
    ("flags", "expected"),
    [({}, 0.85), ({"resample": "monthly", "target": "收盘价", "since": 2013, "until": 2025}, 0.73)],
)
def test_dalians_last_close_beats_its_last_average(real_data, flags, expected):
    history = load_dataset(build_data_config("iron_ore_daily", **flags)).history
    (prices,), (closes,) = history.prices, history.closes
    ratio = compute_rmse(prices[1:], closes[:-1]) / compute_rmse(prices[1:], prices[:-1])
    assert ratio == pytest.approx(expected, abs=0.025)


def test_flags_override_the_swarm_papers_dataset(real_data):
    history = load_dataset(build_data_config("iron_ore_monthly")).history
    assert history.covariates.shape == (1, 360, 74)
    categories = dict(zip(history.covariate_names, history.covariate_categories, strict=True))
    assert categories["Copper scrap"] == "scrap"
    assert set(categories.values()) == {"", "metal ores", "scrap", "oil", "currencies"}
    copper = load_dataset(
        build_data_config("iron_ore_monthly", target="Copper", until="2026-05")
    ).history
    assert len(copper) == 425
    assert "Iron ore, cfr spot" in copper.covariate_names
    assert np.isnan(copper.covariates[0, -1, copper.covariate_names.index("USD/CAD")])


def test_real_panels_have_the_expected_series(real_data):
    metals = load_dataset(build_data_config("metals_monthly")).history
    assert (metals.prices.shape, metals.covariate_names) == ((10, 425), ("currencies",))
    maize = load_dataset(build_data_config("maize_panel"))
    assert (~np.isnan(maize.history.prices)).sum(axis=1).tolist() == [188, 165, 154, 189, 164]
    assert maize.history.static.shape == (5, 6)


def test_files_are_found_under_the_names_that_downloads_have(real_data, tmp_path, monkeypatch):
    expected = load_dataset(build_data_config("iron_ore_weekly")).digest
    for pattern, name in {
        "*62_daily*": "Iron ore fines 62% Fe CFR Futures Historical Data (1).csv",
        "dce_*": "铁矿石主连.csv",
        "*DEXCHUS*": "DEXCHUS.csv",
    }.items():
        shutil.copy(next(real_data.glob(pattern)), tmp_path / name)
    monkeypatch.setenv("COMMODAX_DATA", str(tmp_path))
    assert load_dataset(build_data_config("iron_ore_weekly")).digest == expected


def test_a_missing_export_says_where_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setenv("COMMODAX_DATA", str(tmp_path))
    with pytest.raises(FileNotFoundError, match=r"data.humdata.org.* as wfp_food_prices_ken"):
        load_dataset(build_data_config("maize_panel"))


@pytest.mark.parametrize(
    ("name", "module", "column"),
    [("crude_monthly", "crude", "WTI"), ("wti_daily", "wti", "DCOILWTICO")],
)
def test_the_offline_datasets_agree_with_archs_own_loader(name, module, column):
    expected = pytest.importorskip(f"arch.data.{module}").load()[column].dropna()
    frame = load_dataset(build_data_config(name)).frame()
    assert frame["value"].tolist() == expected.tolist()
    assert frame["date"].tolist() == expected.index.tolist()


def test_stone_mines_is_seeded_and_labelled_synthetic():
    dataset = inspect("stone_mines").dataset
    assert dataset.synthetic
    assert dataset.history.covariates.shape == (5, 120, 4)
    assert dataset.history.static[:, 0].tolist() == [3, 2, 2, 1, 0]
    assert generate_stone_mines().equals(generate_stone_mines())
    assert not generate_stone_mines(1).equals(generate_stone_mines())


def test_a_users_yaml_finds_files_beside_it_and_rejects_unknown_keys(tmp_path):
    (tmp_path / "tin.csv").write_text("Date,Tin,Oil\n2021-01,1,5\n2021-02,2,6\n2021-03,3,7\n")
    (tmp_path / "cpi.csv").write_text("Date,CPI\n01/01/2021,8\n01/02/2021,9\n")
    path = tmp_path / "mine.yaml"
    path.write_text(
        "file: tin.csv\ntarget: Tin\nsince: 2021-02-01\nsplit: 0.5\n"
        "with: [{file: cpi.csv, lag: 1m, date_format: dmy}]\ncovariate_categories: {fuel: [oil]}\n"
    )
    dataset = load_dataset(build_data_config(path))
    assert dataset.name == "mine"
    assert dataset.history.covariates.tolist() == [[[6, 8], [7, 9]]]
    assert dataset.history.covariate_categories == ("fuel", "")
    with pytest.raises(ValueError, match=r"no key 'targt'. Did you mean 'target'"):
        load_dataset(build_data_config(path, targt="Oil"))
    with pytest.raises(ValueError, match="`covariate_categories` names 'Gas'"):
        load_dataset(build_data_config(path, covariate_categories={"fuel": ["Gas"]}))
