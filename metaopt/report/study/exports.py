"""A table as CSV and as LaTeX."""

import re

from metaopt.report.files import csv_file
from metaopt.report.study.blocks import Cell, Number, Table

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # options of a preceding \\
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "−": "$-$",
        "β": r"$\beta$",
    }
)


def as_csv(table: Table) -> bytes:
    """Numbers stay numbers, so the mark of an optimistic score moves to its heading."""
    mark = " (optimistic after a search)"
    names = {h: h + (mark if table.is_optimistic(h) else "") for h in table.headings}
    return csv_file([{name: _value(row[h]) for h, name in names.items()} for row in table.rows])


def as_latex(table: Table, label: str) -> str:
    headings = table.headings
    alignment = "".join("l" if heading in table.text_headings else "r" for heading in headings)
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}",
        r"\centering\small",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        " & ".join(map(_escaped, headings)) + r" \\",
        r"\midrule",
        *(" & ".join(_latex(row[h]) for h in headings) + r" \\" for row in table.rows),
        r"\bottomrule",
        r"\end{tabular}",
        rf"\caption{{{_escaped(table.full_caption)}}}",
        rf"\label{{tab:{label}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _value(cell: Cell) -> str | float | None:
    return cell.value if isinstance(cell, Number) else cell


def _latex(cell: Cell) -> str:
    if isinstance(cell, Number):
        return _escaped(cell.text) + (r"\rlap{$^*$}" if cell.is_optimistic else "")
    return "" if cell is None else _escaped(str(cell))


def _escaped(text: str) -> str:
    one_line = re.sub(r"[\x00-\x1f\x7f]+", " ", text)
    return re.sub(r"-(?=-)", "-{}", one_line.translate(_LATEX))  # -- would become a dash
