import numpy as np
import pandas as pd
import pytest

from commodax.benchmark.decomposition import decompose
from commodax.models import vmd
from commodax.models.decomposition.ssa import SSA

MONTHS = pd.date_range("2015-01-01", periods=59, freq="MS")
PRICES = (100 + 10 * np.cos(np.pi / 2 * (np.arange(59) + 0.5))).round(4)
NAME = "铁矿石 $_{x^ $"  # not Latin, and not valid as mathematics


def test_writes_the_modes_and_the_plots(commodax, tmp_path):
    pd.DataFrame({"Date": MONTHS, NAME: PRICES}).to_csv(tmp_path / "prices.csv", index=False)
    status, output, errors = commodax("decompose", tmp_path / "prices.csv", "--out", tmp_path)
    assert (status, errors) == (0, "")
    assert "K = 2." in output
    modes = pd.read_csv(tmp_path / "modes.csv")
    assert list(modes) == ["date", "series", "value", "mode_1", "mode_2", "residual"]
    assert set(modes.series) == {NAME}
    np.testing.assert_allclose(modes.mode_1 + modes.mode_2 + modes.residual, PRICES)
    assert pd.read_csv(tmp_path / "summary.csv").period[1] == pytest.approx(4, abs=0.05)
    assert pd.read_csv(tmp_path / "choice.csv").chosen.tolist() == [False, True, False]
    for name in ("modes", "spectrum", "choice"):
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_another_decomposition_replaces_the_outputs_of_vmd(commodax, tmp_path):
    file, output_directory = tmp_path / "prices.csv", tmp_path / "out"
    pd.DataFrame({"Date": MONTHS, "Price": PRICES}).to_csv(file, index=False)
    output_directory.mkdir()
    decompose(file).choice.to_csv(output_directory / "choice.csv", index=False)
    arguments = ["decomposition=ceemdan", "--trials", 4, "--modes", 2, "--out", output_directory]
    status, output, errors = commodax("decompose", file, *arguments)
    assert (status, errors) == (0, "")
    assert "commodax run decomposition=ceemdan" in output
    names = {path.name for path in output_directory.iterdir()}
    assert names == {"modes.csv", "summary.csv", "modes.png", "spectrum.png"}
    modes = pd.read_csv(output_directory / "modes.csv")
    np.testing.assert_allclose(modes.mode_2, PRICES - 100, atol=0.1)
    np.testing.assert_allclose(modes.mode_1 + modes.mode_2 + modes.residual, PRICES)
    assert pd.read_csv(output_directory / "summary.csv").period[1] == pytest.approx(4, abs=0.1)


def test_instance_equals_its_name_with_options():
    frame = pd.DataFrame({"Date": MONTHS, "Price": PRICES})
    by_name = decompose(frame, 2, decomposition="ssa", embedding=8)
    pd.testing.assert_frame_equal(by_name.modes, decompose(frame, decomposition=SSA(2, 8)).modes)
    assert by_name.decomposer == SSA(2, 8)


def test_panel_series_are_decomposed_separately_and_gaps_get_no_row():
    frame = pd.DataFrame({"Date": MONTHS, "a": PRICES, "b": 3 * PRICES[::-1]})
    frame.loc[10, "b"] = np.nan
    modes = decompose(frame, 3, target=["a", "b"], alpha=500).modes
    expected = vmd.decompose(frame.b.ffill(), 3, alpha=500).modes[2]
    assert modes.series.value_counts().to_dict() == {"a": 59, "b": 58}
    np.testing.assert_allclose(modes.mode_3[modes.series == "b"], np.delete(expected, 10))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "would overwrite"),
        (["--modes", 60], "too few for 60"),
        (["--alpha", -1], "alpha"),
        (["--trials", 5], "vmd has no option trials"),
        (["decomposition=none"], "has no modes"),
        (["decomposition=emd", "decomposition.window=30"], "no effect"),
        (["decomposition=wavelet", "--modes", 6], "at most 5 levels"),
    ],
)
def test_error_names_its_cause_and_preserves_the_input(commodax, tmp_path, arguments, message):
    file = tmp_path / "modes.csv"
    file.write_text(content := pd.DataFrame({"Date": MONTHS, "Price": PRICES}).to_csv(index=False))
    status, _, errors = commodax("decompose", file, "--out", tmp_path, *arguments)
    assert status == 2
    assert message in errors
    assert file.read_text() == content


@pytest.mark.slow
@pytest.mark.usefixtures("real_data")
@pytest.mark.parametrize(("name", "suggested", "published"), [("daily", 6, 5), ("weekly", 3, 6)])
def test_the_number_of_modes_on_the_papers_data(name, suggested, published):
    result = decompose(f"iron_ore_{name}")
    assert (result.suggested, result.count) == (suggested, published)
