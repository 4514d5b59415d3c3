"""Parsing of the tables in a web page, which many portals export under the name of a workbook."""

__lazy_modules__ = ["lxml"]

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import Any

from lxml import etree

from commodax.benchmark.data.limits import check_limit
from commodax.benchmark.data.reading.grid import Grid, build_grid_from_rows
from commodax.optimizers.errors import DataError

# Markup at the start, or on the first line after a title.
_HTML_PATTERN = re.compile(
    rb"(?i)\s*(<(!doctype html|!--|\?xml|meta|style)|[^\n]*<(html|div|table)[\s>])"
)
_SAMPLE_BYTES = 4096


def is_html(utf8_content: bytes) -> bool:
    return _HTML_PATTERN.match(utf8_content[:_SAMPLE_BYTES]) is not None


def read_html_tables(utf8_content: bytes) -> Iterator[Grid]:
    """Yield a grid for each table that contains no other, with sheet names 1, 2, 3..."""
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True)
    document = etree.fromstring(utf8_content, parser)
    tables = [] if document is None else document.xpath("//table[not(.//table)][.//tr]")
    if not tables:
        raise DataError("it is a web page or XML, with no HTML table: save the data as CSV or xlsx")
    etree.strip_elements(document, "script", "style", "sup", with_tail=False)
    for line_break in document.iter("br"):
        line_break.tail = f" {line_break.tail or ''}"
    for number, table in enumerate(tables, 1):
        rows = list(table.iter("tr"))
        grid = build_grid_from_rows(_expand_spans(rows), f"table {number} of a web page")
        yield replace(grid, sheet=str(number))


def _expand_spans(rows: list[Any]) -> list[list[str]]:
    """Return the text of each cell, repeated down a `rowspan` and blank across a `colspan`."""
    texts_by_row: list[dict[int, str]] = [{} for _ in rows]
    width = 0
    for index, row in enumerate(rows):
        occupied = texts_by_row[index]
        column = 0
        for cell in row.iter("td", "th"):
            column = next(n for n in count(column) if n not in occupied)
            column_span = _parse_span(cell.get("colspan"))
            width = max(width, column + column_span)
            check_limit("columns", width)
            check_limit("cells", width * len(rows))
            texts = dict.fromkeys(range(column, column + column_span), "")
            texts[column] = " ".join("".join(cell.itertext()).split())
            for spanned in texts_by_row[index : index + _parse_span(cell.get("rowspan"))]:
                spanned.update(texts)
    return [[texts.get(column, "") for column in range(width)] for texts in texts_by_row]


def _parse_span(attribute: str | None) -> int:
    return max(int(attribute), 1) if attribute and attribute.isdecimal() else 1
