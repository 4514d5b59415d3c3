"""Tables and paragraphs for all commands, the same in a terminal and in a pipe."""

import io
import shutil
import textwrap
from collections.abc import Collection, Mapping, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from commodax.benchmark.report.text import to_printable

MIN_WIDTH = 80
COLUMN_GAP = 2


def get_terminal_width() -> int:
    return max(shutil.get_terminal_size().columns, MIN_WIDTH)


def format_table(
    columns: Mapping[str, Sequence[str]], left_aligned: Collection[str] = ()
) -> list[str]:
    """The line of headings, then one line for each row. No cell is wrapped or truncated.

    `columns` maps each heading to its cells, which are never read as markup. Columns are aligned
    right unless their heading is in `left_aligned`.
    """
    cells = [[to_printable(cell) for cell in (name, *column)] for name, column in columns.items()]
    widths = [max(map(cell_len, column)) for column in cells]
    table = Table.grid(padding=(0, COLUMN_GAP))
    for heading in columns:
        table.add_column(justify="left" if heading in left_aligned else "right", no_wrap=True)
    # One multi-line cell for each column renders several times faster than one for each value.
    table.add_row(*(Text("\n".join(column)) for column in cells))
    output = io.StringIO()
    width = sum(widths) + COLUMN_GAP * len(widths)
    Console(file=output, width=width, color_system=None, force_jupyter=False).print(table)
    return [line.rstrip() for line in output.getvalue().splitlines()]


def wrap_text(text: str, indent: str = "") -> list[str]:
    """The lines of `text` at the terminal's width. No word is split."""
    wrapper = textwrap.TextWrapper(
        get_terminal_width(), indent, indent, break_long_words=False, break_on_hyphens=False
    )
    return wrapper.wrap(to_printable(text))
