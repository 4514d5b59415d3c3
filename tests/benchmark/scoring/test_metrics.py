import numpy as np
import pandas as pd
import pytest
from scipy.stats import gmean, norm
from sklearn import metrics
from statsmodels.tsa.stattools import diebold_mariano_test
from stores import BoardBuilder, generate_price_frame

from commodax.benchmark import leaderboard
from commodax.benchmark.scoring import score_boards
from commodax.benchmark.scoring.tables import to_series_frame
from commodax.benchmark.store import QUANTILE_COLUMNS

pytestmark = pytest.mark.filterwarnings("error")


def get_scores(bench):
    return leaderboard(bench.store).set_index("model")


def test_the_first_columns_are_fixed(tmp_path):
    assert " ".join(leaderboard(BoardBuilder(tmp_path).store).columns[:12]) == (
        "dataset protocol split horizon model seeds n rmse mae mape r2 relative_rmse"
    )


def test_scores_match_scikit_learn_at_the_last_step(tmp_path):
    prices = generate_price_frame()
    prices.iloc[0] = 1
    bench = BoardBuilder(tmp_path, prices, horizon=3)
    forecast = bench.skilled(0.3, 0.5)
    bench.add("model", forecast, band=5, parameters=7, validation_loss=0.5, seconds={"training": 2})
    is_last_step = (bench.rows["step"] == 3).to_numpy()
    y, f, last, series = (
        bench.actual[is_last_step],
        forecast[is_last_step],
        bench.last[is_last_step],
        prices["price"],
    )
    scaled = [(x - series.min()) / (series.max() - series.min()) for x in (y, f)]
    rmse, mae = metrics.root_mean_squared_error, metrics.mean_absolute_error
    pinball = [metrics.mean_pinball_loss(y, f + d, alpha=a) for d, a in ((-5, 0.1), (5, 0.9))]
    expected = {
        "n": 78,
        "rmse": rmse(y, f),
        "mse": metrics.mean_squared_error(y, f),
        "mae": mae(y, f),
        "mape": 100 * metrics.mean_absolute_percentage_error(y, f),
        "r2": metrics.r2_score(y, f),
        "pooled_r2": metrics.r2_score(y, f),
        "relative_rmse": rmse(y, f) / rmse(y, last),
        "mase": mae(y, f) / series[:80].diff().abs().mean(),
        "direction": 100 * np.mean((f > last) == (y > last)),
        "scaled_rmse": 100 * rmse(*scaled),
        "scaled_mae": 100 * mae(*scaled),
        "scaled_mape": 100 * metrics.mean_absolute_percentage_error(*scaled),
        "improvement_mae": 100 * (mae(y, last) - mae(y, f)) / mae(y, last),
        "coverage": 100 * np.mean(abs(y - f) <= 5),
        "pinball": np.mean(pinball),
        "parameters": 7,
        "validation_loss": 0.5,
        "seconds": 2,
    }
    table = get_scores(bench)
    assert table.loc["model", list(expected)].to_dict() == pytest.approx(expected)
    assert table.loc["no_change", ["coverage", "pinball", "direction"]].isna().all()
    by_step = [rmse(*(x[s::3] for x in (bench.actual, forecast))) for s in range(3)]
    baseline = [rmse(*(x[s::3] for x in (bench.actual, bench.last))) for s in range(3)]
    assert score_boards(bench.store)[0].rows[0].by_step == pytest.approx(
        np.divide(by_step, baseline)
    )


def add_deciles(bench, model, forecast, deciles, seed=0):
    """`deciles` is (9, targets)."""
    columns = dict(zip(QUANTILE_COLUMNS, deciles, strict=True))
    record = bench.add(model, forecast, seed, random=True, has_own_quantiles=True)
    bench.store.add_run(record, bench.rows.assign(forecast=forecast, **columns))


def test_crps_and_calibration_match_a_plain_calculation(tmp_path):
    prices = generate_price_frame(series="ab") * [1, 50]
    bench = BoardBuilder(tmp_path, prices, horizon=2)
    levels, is_last_step = np.arange(1, 10) / 10, (bench.rows["step"] == 2).to_numpy()
    losses, frequencies = [], []
    for seed in range(3):
        forecast = bench.skilled(0.2, 0.3, seed)
        deciles = forecast * (1 + 0.03 * (seed + 1) * norm.ppf(levels)[:, None])
        add_deciles(bench, "model", forecast, deciles, seed)
        frequencies.append((bench.actual <= deciles)[:, is_last_step].mean(1))
        for series in "ab":
            mask = is_last_step & (bench.rows["series"] == series)
            losses += [
                metrics.mean_pinball_loss(bench.actual[mask], quantile[mask], alpha=level)
                for level, quantile in zip(levels, deciles, strict=True)
            ]
    crps = 2 * np.reshape(losses, (3, 2, 9)).mean(2)
    scaled = crps / prices[:80].diff().abs().mean().to_numpy()
    assert get_scores(bench).loc["model", ["crps", "crps_sd", "scaled_crps"]].tolist() == (
        pytest.approx([crps.mean(), crps.mean(1).std(ddof=1), scaled.mean()])
    )
    assert score_boards(bench.store)[0].rows[0].calibration == pytest.approx(
        np.mean(frequencies, 0)
    )


def test_crps_is_minimal_for_the_true_distribution_and_is_mae_for_a_point(tmp_path):
    bench = BoardBuilder(tmp_path, generate_price_frame(2000, first="1800-01-01"))
    z = norm.ppf(np.arange(1, 10) / 10)[:, None]
    for name, sd in {"point": 0, "narrow": 0.02, "true": 0.04, "wide": 0.08}.items():
        add_deciles(bench, name, bench.last, bench.last * np.exp(sd * z))
    table = get_scores(bench)
    assert table["crps"].idxmin() == "true"
    assert table.loc["point", "crps"] == pytest.approx(table.loc["point", "mae"])


def test_crps_is_undefined_without_all_deciles(tmp_path):
    bench = BoardBuilder(tmp_path)
    add_deciles(bench, "deciles", bench.last, bench.last + np.arange(-4, 5)[:, None])
    record = bench.add("interval", bench.last)
    interval = {"forecast": bench.last, "p10": bench.last - 4, "p90": bench.last + 4}
    bench.store.add_run(record, bench.rows.assign(**interval))
    table = get_scores(bench)
    assert table.loc["interval", "pinball"] == table.loc["deciles", "pinball"]
    assert table.loc[["deciles", "interval"], "crps"].isna().tolist() == [False, True]
    assert "CRPS is undefined" in score_boards(bench.store)[0].notes[0]


def test_the_boards_test_is_diebold_mariano_on_squared_errors(tmp_path):
    bench = BoardBuilder(tmp_path)
    bench.add("model", forecast := bench.skilled(0.2, 0.4))
    peer = diebold_mariano_test(bench.actual, forecast, bench.last, lags=0, harvey_adj=True)
    assert list(get_scores(bench).loc["model", ["dm", "dm_p"]]) == pytest.approx(
        [peer.statistic, peer.pvalue]
    )


def test_scores_are_means_over_seeds_and_not_those_of_their_ensemble(tmp_path):
    bench = BoardBuilder(tmp_path)
    runs = [bench.skilled(0.2, 1, seed) for seed in range(30)]
    for seed, forecast in enumerate(runs):
        bench.add("noisy", forecast, seed, random=True)
    bench.add("ensemble", np.mean(runs, 0))
    rmse = [metrics.root_mean_squared_error(bench.actual, forecast) for forecast in runs]
    table = get_scores(bench)
    assert list(table.loc["noisy", ["seeds", "rmse", "rmse_sd"]]) == pytest.approx(
        [30, np.mean(rmse), np.std(rmse, ddof=1)]
    )
    assert list(table.loc[["ensemble", "noisy"], "result"]) == ["better", "worse"]


def test_seeds_are_not_extra_observations(tmp_path):
    bench = BoardBuilder(tmp_path)
    bench.add("once", forecast := bench.skilled(0.1, 0.3))
    for seed in range(30):
        bench.add("thirty", forecast, seed, random=True)
    table = get_scores(bench)[["dm_p", "cw_p", "relative_rmse_low", "relative_rmse_high"]]
    assert list(table.loc["thirty"]) == pytest.approx(list(table.loc["once"]))


def test_copies_of_a_series_are_not_extra_observations(tmp_path):
    single = BoardBuilder(tmp_path / "single")
    panel = BoardBuilder(
        tmp_path / "panel",
        generate_price_frame().assign(
            b=generate_price_frame() * 10, c=generate_price_frame() * 1000
        ),
    )
    single.add("model", forecast := single.skilled(0.1, 0.3))
    panel.add("model", np.outer(forecast, [1, 10, 1000]).ravel())
    columns = ["relative_rmse", "dm_p", "cw_p", "relative_rmse_high", "mcs_p", "mase", "r2"]
    assert get_scores(panel)[columns].to_numpy() == pytest.approx(
        get_scores(single)[columns].to_numpy(), nan_ok=True
    )


def test_highest_priced_series_does_not_dominate_a_panel(tmp_path):
    bench = BoardBuilder(
        tmp_path, generate_price_frame(series=["gold", "lead", "zinc"]) * [1000, 1, 1]
    )
    gold = bench.rows["series"] == "gold"
    bench.add("gold_only", np.where(gold, bench.skilled(0.2), bench.skilled(-0.5)))
    table = get_scores(bench)
    assert table.loc["gold_only", "relative_rmse"] == pytest.approx(gmean([0.8, 1.5, 1.5]))
    assert table.loc["gold_only", "rmse"] < table.loc["no_change", "rmse"]
    assert list(table.loc["gold_only", ["rank", "result"]]) == [2, "worse"]
    by_series = to_series_frame(score_boards(bench.store)).query("model == 'gold_only'")
    assert dict(zip(by_series["series"], by_series["relative_rmse"], strict=True)) == pytest.approx(
        {"gold": 0.8, "lead": 1.5, "zinc": 1.5}
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_tested_loss_averages_to_the_reported_score_on_a_ragged_panel(tmp_path, seed):
    rng = np.random.default_rng(seed)
    prices = (generate_price_frame(series="abcd", seed=seed) * rng.lognormal(0, 3, 4)).assign(
        flat=5.0
    )
    prices = prices.mask(rng.random(prices.shape) < [0, 0.1, 0.3, 0.6, 0])
    bench = BoardBuilder(tmp_path, prices, horizon=2)
    for run in range(3):
        bench.add("model", bench.skilled(rng.random(), rng.random(), run), run, random=True)
    (board,) = score_boards(bench.store)
    for row in board.rows:
        assert np.sqrt(row.loss.mean()) == pytest.approx(row["relative_rmse"])
    assert board.notes == ["Left out of relative RMSE, as the price never moved: flat."]


@pytest.mark.parametrize("price", [0, -37.63])
def test_mape_is_undefined_for_a_price_that_is_not_positive(tmp_path, price):
    prices = generate_price_frame()
    prices.iloc[100] = price
    bench = BoardBuilder(tmp_path, prices)
    assert get_scores(bench).loc["no_change", ["mape", "rmse"]].isna().tolist() == [True, False]
    assert "zero or negative on 1 of the targets" in score_boards(bench.store)[0].notes[0]


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (
            "iron_ore_daily",
            {1: (462, 18.693, 1.823, 1.815, 2.975), 10: (453, 67.247, 7.143, 6.529, 11.805)},
        ),
        (
            "iron_ore_weekly",
            {1: (149, 7.018, 3.210, 3.875, 4.668), 7: (143, 25.058, 14.391, 13.835, 20.896)},
        ),
    ],
)
def test_no_change_has_its_known_scores_on_iron_ore(real_data, commodax, tmp_path, data, expected):
    horizons = ",".join(map(str, expected))
    overrides = f"data={data}", "model=no_change", f"horizon={horizons}", f"store={tmp_path}"
    assert commodax("run", "-m", *overrides)[0] == 0
    rows = leaderboard(tmp_path).query("model == 'no_change'")
    table = rows[["n", "rmse", "mape", "scaled_rmse", "scaled_mape"]]
    assert table.to_numpy() == pytest.approx(pd.DataFrame(expected).T.to_numpy(), abs=6e-4)
