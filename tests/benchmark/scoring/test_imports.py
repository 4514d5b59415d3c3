import numpy as np
import pandas as pd
import pytest
from stores import BoardBuilder, generate_price_frame

from commodax.benchmark import leaderboard
from commodax.benchmark.report.leaderboard.forecasts_csv import write_forecasts
from commodax.benchmark.scoring import score_boards
from commodax.benchmark.scoring.imports import import_forecasts


@pytest.fixture
def bench(tmp_path):
    return BoardBuilder(tmp_path / "store", generate_price_frame(series=["NA", "007"]), horizon=3)


def build_nixtla_frame(bench, skill=0.3, name="AutoARIMA"):
    names = {"series": "unique_id", "date": "ds", "origin": "cutoff", "actual": "y"}
    frame, forecast = bench.rows[list(names)].rename(columns=names), bench.skilled(skill)
    bounds = {f"{name}-lo-80": forecast - 4, f"{name}-hi-80": forecast + 4, f"{name}-lo-95": 0}
    return frame.assign(**{name: forecast}, **bounds).sample(frac=1, random_state=0)


def get_imported_rows(store):
    return leaderboard(store).query("audit == 'imported'")


@pytest.mark.parametrize("file_format", ["csv", "indexed csv", "parquet"])
def test_a_nixtla_file_becomes_an_unaudited_row(commodax, tmp_path, bench, file_format):
    path = tmp_path / f"cv.{file_format.split()[-1]}"
    if file_format == "parquet":
        build_nixtla_frame(bench).set_index("unique_id").to_parquet(path)
    else:
        build_nixtla_frame(bench).to_csv(path, index=file_format != "csv", encoding="utf-8-sig")
    status, out, _ = commodax("leaderboard", bench.store.path, "--import", path)
    assert status == 0
    assert "AutoARIMA (imported, unaudited) beats no-change" in out
    (row,) = get_imported_rows(bench.store).itertuples()
    errors = 0.7 * (bench.actual - bench.last)[bench.rows["step"] == 3]
    assert (row.relative_rmse, row.coverage) == pytest.approx((0.7, 100 * np.mean(abs(errors) < 4)))


def test_month_ends_float32_and_any_name_fit_a_lone_monthly_series(tmp_path):
    bench = BoardBuilder(tmp_path)
    frame = build_nixtla_frame(bench).assign(unique_id=1).astype({"y": "float32"})
    frame[["ds", "cutoff"]] = frame[["ds", "cutoff"]] + pd.offsets.MonthEnd()
    import_forecasts(tmp_path, frame)
    assert list(get_imported_rows(tmp_path)["relative_rmse"]) == pytest.approx([0.7])


def test_forecasts_go_to_the_causal_board_that_they_cover_most_fully(tmp_path):
    bench = BoardBuilder(tmp_path, horizon=3)
    (
        BoardBuilder(tmp_path),
        BoardBuilder(tmp_path, horizon=3, train=120),
        BoardBuilder(tmp_path, horizon=3, train=60),
    )
    BoardBuilder(tmp_path, horizon=3, protocol="paper")
    assert [record.board for record in import_forecasts(tmp_path, build_nixtla_frame(bench))] == [
        bench.board
    ]


def test_importing_again_replaces_only_the_imported_row(bench):
    bench.add("arima", bench.skilled(0.1), revision=2)
    bench.add("mine", bench.skilled(0.2), source="code")
    for skill in (0.3, 0.4, 0.3):
        import_forecasts(
            bench.store, build_nixtla_frame(bench, skill, "arima").assign(mine=lambda f: f["arima"])
        )
    table = leaderboard(bench.store).set_index("model")
    assert table["relative_rmse"].to_dict() == pytest.approx(
        {"imported arima": 0.7, "imported mine": 0.7, "mine": 0.8, "arima": 0.9, "no_change": 1}
    )


def test_forecasts_csv_round_trips_exactly_with_protocol_and_release_date(commodax, tmp_path):
    prices = generate_price_frame(series=["=1+1", 'a,"b"\n'])
    for protocol, skill in (("causal", 0.1), ("paper", 0.8)):
        BoardBuilder(tmp_path / "destination", prices, 2, protocol=protocol, dataset="renamed")
        bench = BoardBuilder(tmp_path / "source", prices, 2, protocol=protocol)
        for seed in range(2):
            bench.add(
                "-net",
                bench.skilled(skill, 0.2, seed),
                seed,
                band=3,
                random=True,
                release_date="2008-01-15",
            )
    write_forecasts(bench.store, score_boards(bench.store), tmp_path / "forecasts.csv")
    status, _, error = commodax(
        "leaderboard", tmp_path / "destination", "--import", tmp_path / "forecasts.csv"
    )
    assert (status, error) == (0, "")
    columns = ["protocol", "model", "seeds", "rmse", "rmse_sd", "pinball", "dm_p", "release_date"]
    source, destination = (
        leaderboard(tmp_path / name)[columns] for name in ("source", "destination")
    )
    pd.testing.assert_frame_equal(source, destination, check_exact=True)


@pytest.mark.parametrize(
    ("corrupt", "cause"),
    [
        (lambda f: f[f["cutoff"] > f["cutoff"].min()], "lacks 2 of the 156 targets.*n_windows=78"),
        (lambda f: f.assign(y=np.log(f["y"])), "as the actual price of NA on 2006-09-01"),
        (lambda f: f.assign(cutoff=f["cutoff"] + pd.DateOffset(months=1)), "lacks 156 of"),
        (lambda f: f.assign(Later=np.nan), "Later fits no board"),
        (lambda f: f.assign(Later=np.inf), "Later fits no board"),
        (lambda f: f.assign(note="fine"), "the column note must hold only numbers"),
        (lambda f: f.assign(ds=f["ds"].dt.strftime("%d/%m/%Y")), "must be written as 2020-01-31"),
        (lambda f: f.assign(ds=7), "must be written as 2020-01-31, not 7"),
        (lambda f: f.assign(unique_id=None), "series of the forecasts is blank"),
        (lambda f: pd.concat([f, f.head(1)]), "two monthly forecasts of"),
        (lambda f: f.drop(columns="cutoff"), "need the columns unique_id, cutoff, ds, y"),
        (lambda f: f.iloc[:, :4], "no column of forecasts"),
        (lambda f: f.assign(conditional=True), "conditional=True used future values"),
        (lambda f: f.head(0), "no rows"),
    ],
)
def test_forecasts_that_do_not_fit_are_refused_and_nothing_is_added(bench, corrupt, cause):
    with pytest.raises(ValueError, match=cause):
        import_forecasts(bench.store, corrupt(build_nixtla_frame(bench)))
    assert len(bench.store.read_records()) == 1


@pytest.mark.parametrize("name", ["cv.csv", "cv.parquet"])
def test_a_file_that_is_not_a_table_is_named(commodax, tmp_path, bench, name):
    (tmp_path / name).write_bytes(b"\xff\xfe\x00")
    status, _, error = commodax("leaderboard", bench.store.path, "--import", tmp_path / name)
    assert status == 2
    assert f"{name} must be UTF-8 CSV or Parquet" in error


def build_point_forecasts(bench, name="net"):
    return build_nixtla_frame(bench, name=name).filter(["unique_id", "ds", "cutoff", "y", name])


@pytest.mark.parametrize(
    ("point", "low", "high"),
    [
        ("net", "net-lo-80.0", "net-hi-80.0"),
        ("net-median", "net-lo-80", "net-hi-80"),
        ("net", "net-q-10", "net-q-90"),
        ("net-median", "net_ql0.1", "net_ql0.9"),
    ],
)
def test_each_spelling_of_the_80_percent_interval_is_scored(bench, point, low, high):
    frame = build_point_forecasts(bench, point)
    import_forecasts(bench.store, frame.assign(**{low: frame[point] - 4, high: frame[point] + 4}))
    errors = 0.7 * (bench.actual - bench.last)[bench.rows["step"] == 3]
    assert list(get_imported_rows(bench.store)["coverage"]) == pytest.approx(
        [100 * np.mean(abs(errors) < 4)]
    )


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (["net-lo-95", "net-hi-95"], "net-lo-95, net-hi-95 do not give it"),
        (["net-lo-80"], "net-lo-80 do not give it"),
        (["other-lo-80", "other-hi-80"], "no column of point forecasts other"),
        (["p5", "p95"], "p5, p95 do not give it"),
    ],
)
def test_interval_that_cannot_be_scored_is_refused(bench, columns, message):
    frame = build_point_forecasts(bench)
    if "p5" in columns:
        frame = bench.rows.assign(model="net", forecast=bench.skilled(0.3))
    with pytest.raises(ValueError, match=message):
        import_forecasts(bench.store, frame.assign(**dict.fromkeys(columns, 100.0)))
    assert len(bench.store.read_records()) == 1


def test_intervals_in_addition_to_80_percent_are_named(bench, caplog):
    import_forecasts(bench.store, build_nixtla_frame(bench))
    assert "AutoARIMA-lo-95" in caplog.text


def test_nixtla_levels_that_give_all_deciles_have_a_crps(bench):
    frame = build_point_forecasts(bench)
    for level in (20, 40, 60, 80):
        frame[f"net-lo-{level}"] = frame["net"] - level / 10
        frame[f"net-hi-{level}"] = frame["net"] + level / 10
    import_forecasts(bench.store, frame)
    errors = 0.7 * (bench.actual - bench.last)[bench.rows["step"] == 3]
    levels = np.arange(1, 10)[:, None] / 10
    excess = errors - 20 * (levels - 0.5)
    expected = 2 * np.maximum(levels * excess, (levels - 1) * excess).mean()
    assert list(get_imported_rows(bench.store)["crps"]) == pytest.approx([expected])
