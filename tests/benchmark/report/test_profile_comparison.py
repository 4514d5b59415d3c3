import json

import pytest

from commodax.benchmark.report.profile import JOB_COLUMNS, TIME_HEADINGS


def write_profile(directory, training_seconds_by_model):
    constants = dict.fromkeys([*JOB_COLUMNS, *TIME_HEADINGS, "peak_memory_mb"], 1)
    constants |= {"device": "cpu", "error": None, "device_peak_memory_mb": None}
    rows = [
        constants | {"model": model, "overrides": f"model={model}", "training": seconds}
        for model, seconds in training_seconds_by_model.items()
    ]
    directory.mkdir()
    (directory / "profile.json").write_text(json.dumps(rows))
    return directory


def test_compare_matches_jobs_and_prints_ratios(commodax, tmp_path):
    before = write_profile(tmp_path / "before", {"lstm": 8, "mlp": 2, "cnn": 5})
    after = write_profile(tmp_path / "after", {"mlp": 3, "lstm": 2})
    status, output, _ = commodax("profile", "--compare", before, after / "profile.json")
    assert status == 0
    lstm, mlp, note = output.split("\n\n")
    training_column = 3 + list(TIME_HEADINGS).index("training")
    assert lstm.splitlines()[0] == "lstm on cpu"
    assert lstm.splitlines()[-1].split()[training_column] == "0.25"
    assert mlp.splitlines()[-1].split()[training_column] == "1.50"
    assert note.strip().endswith("not shown: 1")


@pytest.mark.parametrize("content", ["", "date,price\n", '[{"model": "mlp"}]', "{}", "3"])
def test_compare_names_a_file_that_is_not_a_profile(commodax, tmp_path, content):
    (path := tmp_path / "other.json").write_text(content)
    status, _, errors = commodax("profile", "--compare", path, path)
    assert status == 2
    assert "other.json was not written by" in errors
