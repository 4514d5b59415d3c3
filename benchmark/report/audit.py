"""The terminal output of `commodax audit`."""

import pandas as pd

from commodax.benchmark.evaluation.audit import PASSES


def format_audits(audits: pd.DataFrame, model_width: int = 0) -> str:
    """An indented line for each row, with its `detail` unless it passes."""
    width = max(audits["model"].str.len().max(), model_width)
    return "\n".join(
        f"  {row.model:{width}}  {row.result}" + f": {row.detail}" * (row.result != PASSES)
        for row in audits.itertuples()
    )


def format_sweep_audits(audits: pd.DataFrame) -> str:
    """`format_audits` under a heading for each board."""
    width = audits["model"].str.len().max()
    boards = audits.groupby(["dataset", "protocol", "split", "horizon"], sort=False)
    return "\n".join(
        "{}, {}, split {}, horizon {}\n".format(*board) + format_audits(rows, width)
        for board, rows in boards
    )
