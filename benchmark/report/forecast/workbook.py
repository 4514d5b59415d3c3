"""DataFrames as the sheets of a workbook, in which text stays text."""

import io
from collections.abc import Mapping

import pandas as pd
from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

MIN_COLUMN_WIDTH, MAX_COLUMN_WIDTH = 12, 110  # in characters; longer text wraps
MAX_SHEET_ROWS = 2**20 - 1  # Excel's limit, less the heading
OPTIONS = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}


def render_workbook(sheets: Mapping[str, pd.DataFrame]) -> bytes:
    """An .xlsx file. Writing by column is several times faster than `DataFrame.to_excel`."""
    file = io.BytesIO()
    with Workbook(file, OPTIONS) as workbook:
        for name, frame in sheets.items():
            for start in range(0, max(len(frame), 1), MAX_SHEET_ROWS):
                sheet = workbook.add_worksheet(
                    name + f" {start // MAX_SHEET_ROWS + 1}" * (start > 0)
                )
                _write_sheet(workbook, sheet, frame[start : start + MAX_SHEET_ROWS])
    return file.getvalue()


def _write_sheet(workbook: Workbook, sheet: Worksheet, frame: pd.DataFrame) -> None:
    sheet.freeze_panes(1, 0)
    sheet.write_row(0, 0, frame.columns, workbook.add_format({"bold": True}))
    for column, (heading, values) in enumerate(frame.items()):
        width, write = MIN_COLUMN_WIDTH, sheet.write
        style: dict[str, str | bool] = {"valign": "top"}
        cells = values.reset_index(drop=True).dropna()
        if values.dtype.kind == "f":
            style["num_format"], write = _get_number_format(str(heading), cells), sheet.write_number
        elif values.dtype.kind == "M":
            style["num_format"], write, cells = "yyyy-mm-dd", sheet.write_datetime, cells.dt.date
        elif pd.api.types.is_string_dtype(cells):
            cells, write = cells[cells != ""], sheet.write_string
            width, style["text_wrap"] = max(map(len, cells.unique()), default=0), True
        width = min(max(width, len(str(heading))) + 2, MAX_COLUMN_WIDTH)
        cell_format = workbook.add_format(style)
        sheet.set_column(column, column, width, cell_format)
        for row, value in zip(cells.index.tolist(), cells.tolist(), strict=True):
            write(row + 1, column, value, cell_format)


def _get_number_format(heading: str, values: pd.Series) -> str:
    if heading == "coverage" or heading.startswith(("chance", "probability")):
        return "0%"
    if heading in ("relative_rmse", "benchmark_ratio"):
        return "0.000"
    return "#,##0.00" if values.abs().min() >= 1 else "#,##0.00####"
