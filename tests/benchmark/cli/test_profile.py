"""`commodax profile`."""

import pandas as pd
import pytest

pytestmark = pytest.mark.usefixtures("user_directory")

FILE = ("--file", "prices.csv")


def test_profile_measures_each_stage_and_writes_no_store(commodax, user_directory):
    status, stdout, _ = commodax(
        "profile", *FILE, "model=mlp", "repeats=2", "--out", "p", "--trace"
    )
    assert (status, "mlp-mfo" in stdout) == (0, True)
    (row,) = pd.read_json("p/profile.json").to_dict("records")
    assert row["evaluations_per_second"] * row["training"] == pytest.approx(2 * 3000, rel=0.02)
    assert min(row[name] for name in ("import", "data", "compilation", "compilations")) > 0
    assert list(user_directory.glob("p/traces/**/perfetto_trace.json.gz"))
    assert (user_directory / "p" / "profile.png").exists()
    assert not (user_directory / "results").exists()
