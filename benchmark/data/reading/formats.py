"""Dispatch on a file's format, which is detected from its content and not its extension."""

__lazy_modules__ = ["pyarrow.parquet"]

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import chardet
import pyarrow as pa
from pyarrow.parquet import ParquetFile
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from commodax.benchmark.data.limits import LIMITS, check_limit
from commodax.benchmark.data.reading.delimited import read_delimited_text
from commodax.benchmark.data.reading.grid import Grid, build_grid_from_frame, build_grid_from_rows
from commodax.benchmark.data.reading.html_tables import is_html, read_html_tables
from commodax.benchmark.data.reading.names import find_index, format_names
from commodax.optimizers.errors import DataError

_ZIP, _XLS, _PARQUET, _GZIP = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1", b"\x1f\x8b"
_WORKBOOK_ENTRIES = ("xl/", "[Content_Types].xml", "mimetype")
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "gb18030", "cp1252")


def read_grids(path: Path, sheet: str | None, encoding: str | None) -> Iterator[Grid]:
    """Yield the file's grid; for a workbook or web page, that of `sheet` or else all of them."""
    content = _read_bytes(path)
    if content.startswith((_ZIP, _XLS)):
        yield from _read_sheets(content, sheet)
    elif content.startswith(_PARQUET):
        yield _read_parquet(content)
    else:
        content, used_encoding = _transcode_to_utf8(content, encoding)
        if is_html(content):
            grids = list(read_html_tables(content))
            if sheet is not None:
                grids = [grids[find_index(sheet, [(grid.sheet,) for grid in grids], "table")]]
        else:
            grids = [read_delimited_text(content, used_encoding)]
        for grid in grids:
            yield replace(grid, detected_encoding="" if encoding else used_encoding)


def _read_bytes(path: Path) -> bytes:
    """Return the file's content, decompressed if it is gzip or a zip archive of one file."""
    check_limit("bytes", path.stat().st_size)
    content = path.read_bytes()
    if content.startswith(_GZIP):
        content = _decompress_gzip(content)
    elif content.startswith(_ZIP):
        content = _extract_unless_workbook(content)
    if not content or content.isspace():
        raise DataError("it is empty")
    return content


def _decompress_gzip(content: bytes) -> bytes:
    try:
        with gzip.open(io.BytesIO(content)) as stream:
            content = stream.read(LIMITS["bytes"] + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"it is a damaged gzip file ({error}): download it again") from None
    check_limit("bytes", len(content))
    return content


def _extract_unless_workbook(content: bytes) -> bytes:
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        if any(name.startswith(_WORKBOOK_ENTRIES) for name in archive.namelist()):
            return content
        files = [name for name in archive.namelist() if not re.search(r"^__MACOSX/|/$", name)]
        if len(files) != 1:
            raise DataError(f"it is a zip archive of {format_names(files, 5)}: extract one file")
        check_limit("bytes unpacked", archive.getinfo(files[0]).file_size)
        return archive.read(files[0])
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise DataError(
            f"it cannot be opened as a workbook or zip archive ({error}): save it again"
        ) from None


def _transcode_to_utf8(content: bytes, encoding: str | None) -> tuple[bytes, str]:
    """Return `content` as UTF-8, and its encoding, which is detected if `encoding` is None."""
    if encoding is None:
        detection = chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=len(content))
        encoding = detection["encoding"]
    if encoding is None:
        raise DataError("it is not text, a workbook or Parquet; if it is text, give --encoding")
    try:
        return content.decode(encoding).removeprefix("\ufeff").encode(), encoding.lower()
    except (UnicodeError, LookupError) as error:
        raise DataError(
            f"it cannot be decoded as {encoding.lower()} ({error}): "
            "name its encoding with --encoding"
        ) from None


def _read_parquet(content: bytes) -> Grid:
    try:
        file = ParquetFile(pa.BufferReader(content))
        rows, columns = file.metadata.num_rows, file.metadata.num_columns
        for unit, count in {"rows": rows, "columns": columns, "cells": rows * columns}.items():
            check_limit(unit, count)
        return build_grid_from_frame(file.read().to_pandas(), "Parquet")
    except pa.ArrowException as error:
        raise DataError(f"it is a damaged Parquet file ({error})") from None


def _read_sheets(content: bytes, sheet_name: str | None) -> Iterator[Grid]:
    try:
        if content.startswith(_ZIP):
            _check_workbook_size(zipfile.ZipFile(io.BytesIO(content)))
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if sheet_name is not None:
            names = [
                workbook.sheet_names[
                    find_index(sheet_name, [(n,) for n in workbook.sheet_names], "sheet")
                ]
            ]
        for name in names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            check_limit("columns", sheet.width)
            sheet_hint = f" (--sheet chooses among {format_names(names)})" if len(names) > 1 else ""
            grid = build_grid_from_rows(
                sheet.to_python(skip_empty_area=False), f"sheet {name!r}{sheet_hint}"
            )
            yield replace(grid, sheet=name)
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"it cannot be opened as a workbook ({error}): save it again") from None


def _check_workbook_size(archive: zipfile.ZipFile) -> None:
    check_limit("bytes unpacked", sum(entry.file_size for entry in archive.infolist()))
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and name.endswith(".xml"):
            # A sheet is loaded densely, so one distant cell can exhaust memory.
            with archive.open(name) as sheet:
                last_cell = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
            if last_cell:
                width = sum((letter - 64) * 26**n for n, letter in enumerate(last_cell[1][::-1]))
                check_limit("cells", width * int(last_cell[2]))
