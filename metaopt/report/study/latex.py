"""Write the report's tables, figures and paragraphs as LaTeX."""

import re

from metaopt.report.study.blocks import BETTER, OPTIMISTIC, WORSE, Cell, Number, Table

_WIDE = 6  # columns; more need both columns of a page
_MARKS = {OPTIMISTIC: "*", BETTER: r"\dagger", WORSE: r"\ddagger"}
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # or they are options of a preceding \\
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "−": "$-$",
        BETTER: r"$\dagger$",
        WORSE: r"$\ddagger$",
        "±": r"$\pm$",
        "²": "$^2$",
        "³": "$^3$",
        "β": r"$\beta$",
        "ε": r"$\varepsilon$",
        "χ": r"$\chi$",
    }
)


def table(block: Table, caption: str, label: str) -> str:
    headings, texts = block.headings, block.text_headings
    is_wide = len(headings) > _WIDE
    environment = "table*" if is_wide else "table"
    lines = [
        r"% Needs \usepackage{booktabs}",
        rf"\begin{{{environment}}}",
        r"\centering" + (r"\footnotesize\setlength{\tabcolsep}{3pt}" if is_wide else r"\small"),
        rf"\begin{{tabular}}{{{''.join('l' if each in texts else 'r' for each in headings)}}}",
        r"\toprule",
        *_group_lines(block),
        " & ".join(escaped(block.split(each)[1]) for each in headings) + r" \\",
        r"\midrule",
        *(" & ".join(_cell(row[each]) for each in headings) + r" \\" for row in block.rows),
        r"\bottomrule",
        r"\end{tabular}",
        rf"\caption{{{escaped(caption)}}}",
        rf"\label{{tab:{label}}}",
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines) + "\n"


def figure(caption: str, stem: str) -> str:
    lines = [
        r"% Needs \usepackage{graphicx}",
        r"\begin{figure}",
        r"\centering",
        rf"\includegraphics[width=\linewidth,height=0.8\textheight,keepaspectratio]{{{stem}.pdf}}",
        rf"\caption{{{escaped(caption)}}}",
        rf"\label{{fig:{stem}}}",
        r"\end{figure}",
    ]
    return "\n".join(lines) + "\n"


def escaped(text: str) -> str:
    one_line = re.sub(r"[\x00-\x1f\x7f]+", " ", text)
    return re.sub(r"-(?=-)", "-{}", one_line.translate(_ESCAPES))  # -- would become a dash


def _group_lines(block: Table) -> list[str]:
    cells, rules, last = [], [], 0
    for group, span in block.spans:
        first, last = last + 1, last + span
        cells.append(rf"\multicolumn{{{span}}}{{c}}{{{escaped(group)}}}")
        rules += [rf"\cmidrule(lr){{{first}-{last}}}"] if group else []
    return [" & ".join(cells) + r" \\", " ".join(rules)] if rules else []


def _cell(cell: Cell) -> str:
    if isinstance(cell, Number):
        text = rf"\textbf{{{escaped(cell.text)}}}" if cell.is_best else escaped(cell.text)
        return text + (rf"\rlap{{$^{_MARKS[cell.mark]}$}}" if cell.mark else "")
    return "" if cell is None else escaped(str(cell))
