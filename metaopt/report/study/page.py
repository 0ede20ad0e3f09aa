"""Render the report as a self-contained HTML page, and export its tables and figures as files."""

import re
from base64 import b64encode
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from metaopt._utils.digests import digest
from metaopt._utils.files import write_text
from metaopt._utils.formatting import counted
from metaopt.report.files import Files, csv_file, replace_files
from metaopt.report.plotting import figure_style
from metaopt.report.study.blocks import Cell, Number, Picture, Table, describe_repetitions
from metaopt.report.study.model import Study
from metaopt.report.study.sections import build_sections
from metaopt.report.study.storage import load_study

PAGE, EXPORTS = "report.html", "report"
_MEDIA_TYPES = {
    ".svg": "image/svg+xml",
    ".pdf": "application/pdf",
    ".csv": "text/csv;charset=utf-8",
    ".tex": "application/x-tex",
}
_LATEX = str.maketrans(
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
        "β": r"$\beta$",
    }
)


def write_report(folder: Path) -> Path:
    """Write the page and its exports into an experiment's output folder."""
    study, exports = load_study(folder), _Exports()
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters |= {"slug": _slug, "kind": lambda block: type(block).__name__}
    template = environment.from_string(_asset("page.html"))
    with figure_style():
        html = template.render(
            study=study,
            facts=_facts(study),
            sections=list(build_sections(study)),
            export=exports.add,
            style=_asset("page.css"),
        )
    replace_files(folder / EXPORTS, exports.files)
    write_text(page := folder.absolute() / PAGE, html)
    return page


class _Exports:
    def __init__(self) -> None:
        self.files: Files = {}

    def add(self, block: Table | Picture, dataset: str | None) -> dict[str, str]:
        """Export the block, and return a data URL for each of its files, by file name."""
        stem = block.name if dataset is None else f"{block.name}-{_file_name(dataset)}"
        if isinstance(block, Table):
            if dataset is not None:  # an exported table has no heading that names its data set
                block = replace(block, caption=f"{dataset}: {block.caption}")
            contents = {"csv": _as_csv(block), "tex": _as_latex(block, stem).encode()}
        else:
            contents = block.files
        own = {f"{stem}.{suffix}": content for suffix, content in contents.items()}
        self.files |= own
        return {
            name: f"data:{_MEDIA_TYPES[Path(name).suffix]};base64,{b64encode(content).decode()}"
            for name, content in own.items()
        }


def _facts(study: Study) -> list[str]:
    results, searches = study.results, study.searches
    beta = results["settings"]["metric"].get("beta", 1)
    facts = [
        f"{results['metric']}{'' if beta == 1 else f' at β = {beta:g}'}, in percent",
        searches[0].problem.get("matching", ""),
        counted(len(study.datasets), "data set") if len(study.datasets) > 1 else "",
        counted(len({search.learner for search in searches}), "learner"),
        describe_repetitions(study.datasets[0]),
        counted(sum(len(search.trials) for search in searches), "trial"),
    ]
    return [fact for fact in facts if fact]


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:40]


def _file_name(name: str) -> str:
    """Add a digest to a name that had to be changed, so that file names stay distinct."""
    return name if _slug(name) == name else f"{_slug(name)}-{digest(name)[:6]}".lstrip("-")


def _asset(name: str) -> str:
    return files("metaopt.report.study").joinpath(name).read_text(encoding="utf-8")


def _as_csv(table: Table) -> bytes:
    """Mark optimistic scores in the heading, so that the cells remain numbers."""
    mark = " (optimistic after a search)"
    names = {h: h + (mark if table.is_optimistic(h) else "") for h in table.headings}
    return csv_file([{name: _value(row[h]) for h, name in names.items()} for row in table.rows])


def _as_latex(table: Table, label: str) -> str:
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
