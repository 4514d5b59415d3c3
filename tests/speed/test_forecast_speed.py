"""The whole `commodax forecast` command, start-up and report included."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from generated import generate_random_walks

CASES = {"3,000 daily prices": (3000, 1, "B"), "300 series of 200 months": (200, 300, "MS")}


@pytest.mark.parametrize("title", CASES)
def test_forecast_command(race, title, tmp_path):
    date_count, series_count, frequency = CASES[title]
    dates = pd.date_range(end="2026-12-01", periods=date_count, freq=frequency, name="date")
    prices = pd.DataFrame(generate_random_walks((date_count, series_count), axis=0).round(3), dates)
    prices = prices.add_prefix("s").melt(var_name="id", value_name="price", ignore_index=False)
    prices.to_csv(tmp_path / "prices.csv")
    argv = [Path(sys.executable).with_name("commodax"), "forecast", "prices.csv", "--series", "id"]
    race.ours(
        f"forecast, {title}",
        lambda: subprocess.run(argv, cwd=tmp_path, check=True, capture_output=True),
        rounds=3,
    )
    race.report_alone()
    assert len(pd.read_csv(tmp_path / "report" / "forecast.csv")) == 6 * series_count
