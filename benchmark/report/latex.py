"""LaTeX documents of booktabs tables, which compile whatever the text in them."""

import re
from collections.abc import Sequence
from pathlib import Path
from string import Template

from commodax.benchmark.report.text import BLANK, to_printable

PREAMBLE = r"""% A table copied from here needs only array and booktabs.
\documentclass{article}
\usepackage[a4paper,landscape,margin=18mm]{geometry}
\usepackage{array,booktabs,iftex}
\ifPDFTeX
  \usepackage[T1]{fontenc}
  \IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}
\else
  \usepackage{fontspec}
\fi
"""
UNICODE_FALLBACK = Template(r"""% pdflatex prints a character without a glyph as its code point.
% To see such names, use xelatex or lualatex, and \setmainfont with a font that has their script.
\ifPDFTeX
  \newcommand\declarefallback[2]{%
    \ifcsname u8:\detokenize{#1}\endcsname\else\DeclareUnicodeCharacter{#2}{[U+#2]}\fi}
$declarations\fi
""")
TABLE = Template(r"""\begin{table}[!ht]
\centering$font_size\setlength\tabcolsep{4pt}
\caption{$caption}\smallskip
\begin{tabular}{@{}$column_spec@{}}
\toprule
$header
\midrule
$rows
\bottomrule
\end{tabular}
\end{table}
""")
ESCAPES = str.maketrans(
    {c: f"\\{c}" for c in "&%$#_{}"}
    | {c: f"{{{c}}}" for c in "[]*"}  # after \\ they would be its arguments
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\textquotedbl{}"}
    | {"`": r"\textasciigrave{}", "²": r"\textsuperscript{2}"}
)
LIGATURE = re.compile(r"([-,'])(?=\1)")
MAX_LABEL_WIDTH = 30  # characters; a column of longer labels is set as paragraphs
MAX_PAGE_LINES = 30
MAX_NORMAL_COLUMNS = 15  # a table with more has a smaller font


def render_document(tables: Sequence[str]) -> str:
    """A whole document of `tables`, from `format_table`."""
    body = "\n".join(tables)
    declarations = "".join(
        f"  \\declarefallback{{{c}}}{{{ord(c):04X}}}\n" for c in sorted(set(body)) if c > "~"
    )
    fallback = UNICODE_FALLBACK.substitute(declarations=declarations) if declarations else ""
    return f"{PREAMBLE}{fallback}\\begin{{document}}\n\n{body}\n\\end{{document}}\n"


def format_table(
    caption: str,
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    label_index: int,
    notes: Sequence[str] = (),
) -> str:
    """A float for each page of `rows`, with `notes` under the last.

    `caption`, `notes` and column `label_index` are plain text. The lines of `header` and the other
    cells are LaTeX.
    """
    lines_per_row = max(-(-len(row[label_index]) // MAX_LABEL_WIDTH) for row in rows)
    label_spec = r">{\raggedright\arraybackslash}p{0.19\linewidth}" if lines_per_row > 1 else "l"
    lines = [
        join_cells([*row[:label_index], _escape_label(row[label_index]), *row[label_index + 1 :]])
        for row in rows
    ]
    page_size, column_count = max(MAX_PAGE_LINES // max(lines_per_row, 1), 1), len(rows[0])
    pages = [
        TABLE.substitute(
            font_size=r"\scriptsize" if column_count > MAX_NORMAL_COLUMNS else r"\footnotesize",
            caption=escape_latex(caption) + " Continued." * (start > 0),
            column_spec="r" * label_index + label_spec + "r" * (column_count - label_index - 1),
            header="\n".join(header),
            rows="\n".join(lines[start : start + page_size]),
        )
        for start in range(0, len(lines), page_size)
    ]
    pages[-1] += "".join(f"{{\\footnotesize\\noindent {escape_latex(n)}\\par}}\n" for n in notes)
    return "".join(f"{page}\\clearpage\n" for page in pages)


def is_generated_document(path: Path) -> bool:
    """Whether the file starts as those of `render_document` do, and so may be replaced."""
    with path.open("rb") as file:
        return file.readline(len(PREAMBLE)).rstrip() == PREAMBLE.splitlines()[0].encode()


def join_cells(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def escape_latex(text: str) -> str:
    return LIGATURE.sub(r"\1{}", to_printable(text).translate(ESCAPES))


def escape_number(text: str) -> str:
    """Escape a formatted number, with a minus sign, and an en dash for a range or a blank."""
    if text == BLANK:
        return "--"
    return re.sub(r"(?<=\d)-", "--", re.sub("^-", "$-$", escape_latex(text)))


def _escape_label(label: str) -> str:
    """Lines break at spaces, and inside a word only if it exceeds `MAX_LABEL_WIDTH`."""
    words = []
    for word in to_printable(label).split(" "):
        parts = [word[i : i + MAX_LABEL_WIDTH] for i in range(0, len(word), MAX_LABEL_WIDTH)]
        words.append(r"\allowbreak{}".join(map(escape_latex, parts)))
    return " ".join(words)
