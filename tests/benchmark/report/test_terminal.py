from commodax.benchmark.report.terminal import format_table


def test_table_aligns_wide_characters_and_keeps_markup_as_text():
    columns = {"Name": ["铁矿石", "[bold]a\x1b\nb", ""], "RMSE": ["1.5", "", "12345.5"]}
    assert format_table(columns, left_aligned=["Name"]) == [
        "Name           RMSE",
        "铁矿石          1.5",
        "[bold]a  b",
        "            12345.5",
    ]


def test_table_keeps_blank_rows_and_rows_wider_than_the_terminal():
    assert format_table({"a": ["x" * 300, ""], "b": ["1", ""]})[1:] == ["x" * 300 + "  1", ""]
