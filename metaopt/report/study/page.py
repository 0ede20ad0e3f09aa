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
from metaopt.errors import unknown_name
from metaopt.report.files import Files, csv_file, replace_files
from metaopt.report.plotting import figure_style
from metaopt.report.study import latex
from metaopt.report.study.blocks import Cell, Number, Paragraph, Picture, Table
from metaopt.report.study.conditions import context, corpus, metric, scoring
from metaopt.report.study.drawing import is_narrow, saved
from metaopt.report.study.sections import MOST_DRAWN, build_sections
from metaopt.results.storage import load_study
from metaopt.results.study import Study

_MEDIA_TYPES = {
    ".svg": "image/svg+xml",
    ".pdf": "application/pdf",
    ".csv": "text/csv;charset=utf-8",
    ".txt": "text/plain;charset=utf-8",
    ".tex": "application/x-tex",
}


def write_report(folder: Path, dataset: str | None = None) -> Path:
    """Write the page and its exports into an experiment's output folder.

    With a `dataset`, they cover only that one, and have its name.
    """
    study, name = load_study(folder), "report"
    if dataset is not None:
        if not (own := [search for search in study.searches if search.dataset == dataset]):
            raise unknown_name("data set", dataset, filter(None, (d.name for d in study.datasets)))
        study, name = replace(study, searches=own), f"report-{_file_name(dataset)}"
    exports = _Exports(study)
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters |= {"slug": _slug, "kind": lambda block: type(block).__name__}
    template = environment.from_string(_asset("page.html"))
    with figure_style():
        html = template.render(
            study=study,
            facts=_facts(study),
            sections=list(build_sections(study)),
            exports=exports,
            folder=name,
            is_undrawn=len(study.datasets) > MOST_DRAWN,
            style=_asset("page.css"),
        )
    replace_files(folder / name, exports.files)
    write_text(page := folder.absolute() / f"{name}.html", html)
    return page


class _Exports:
    def __init__(self, study: Study) -> None:
        self.files: Files = {}
        self.narrow: set[str] = set()  # the figures that are made for one column of a paper
        self._contexts = {each.name: context([each]) for each in study.datasets}
        self._contexts[None] = context(study.datasets)

    def context(self, dataset: str | None) -> str:
        return self._contexts[dataset]

    def add(self, block: Table | Picture | Paragraph, dataset: str | None) -> dict[str, str]:
        """Export the block, and return a data URL for each of its files, by file name."""
        stem = block.name if dataset is None else f"{block.name}-{_file_name(dataset)}"

        def standing_alone(caption: str) -> str:
            return f"{caption} {self.context(dataset)}"

        if isinstance(block, Table):
            source = latex.table(block, standing_alone(block.full_caption), stem)
            own = {f"{stem}.csv": _as_csv(block), f"{stem}.tex": source.encode()}
        elif isinstance(block, Picture):
            figure = block.draw()
            self.narrow |= {block.name} if is_narrow(figure) else set()
            own = {f"{stem}.{suffix}": content for suffix, content in saved(figure).items()}
            source = latex.figure(standing_alone(block.caption), stem)
            own[f"{stem}-figure.tex"] = source.encode()  # a table may have the same name
        else:
            texts = {"txt": block.text, "tex": latex.escaped(block.text)}
            own = {f"{stem}.{suffix}": f"{text}\n".encode() for suffix, text in texts.items()}
        self.files |= own
        return {
            name: f"data:{_MEDIA_TYPES[Path(name).suffix]};base64,{b64encode(content).decode()}"
            for name, content in own.items()
        }


def _facts(study: Study) -> list[str]:
    first, searches = study.datasets[0], study.searches
    facts = [
        metric(first),
        *scoring(first),
        corpus(study.datasets),
        counted(len(first.learners), "learner") * (len(first.learners) > 1),
        counted(len(first.seeds), "seed") * (len(first.seeds) > 1),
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


def _value(cell: Cell) -> str | float | None:
    return cell.value if isinstance(cell, Number) else cell
