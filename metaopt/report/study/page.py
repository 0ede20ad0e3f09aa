"""The HTML page, which holds all its figures and downloads, and the same as files beside it."""

import re
from base64 import b64encode
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from metaopt._utils.digests import digest
from metaopt._utils.files import write_text
from metaopt._utils.formatting import counted
from metaopt.report.files import Files, replace_files
from metaopt.report.plotting import figure_style
from metaopt.report.study.blocks import Picture, Table
from metaopt.report.study.exports import as_csv, as_latex
from metaopt.report.study.model import Study
from metaopt.report.study.outline import outline
from metaopt.report.study.storage import load_study
from metaopt.report.study.wording import rounds_of

PAGE, EXPORTS = "report.html", "report"
_MEDIA = {
    ".svg": "image/svg+xml",
    ".pdf": "application/pdf",
    ".csv": "text/csv;charset=utf-8",
    ".tex": "application/x-tex",
}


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
            sections=list(outline(study)),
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
        """The block's files by name, each as an address that holds its content."""
        stem = block.name if dataset is None else f"{block.name}-{_file_name(dataset)}"
        if isinstance(block, Table):
            if dataset is not None:  # out of the page, no heading names it
                block = replace(block, caption=f"{dataset}: {block.caption}")
            contents = {"csv": as_csv(block), "tex": as_latex(block, stem).encode()}
        else:
            contents = block.files
        own = {f"{stem}.{suffix}": content for suffix, content in contents.items()}
        self.files |= own
        return {
            name: f"data:{_MEDIA[Path(name).suffix]};base64,{b64encode(content).decode()}"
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
        rounds_of(study.datasets[0]),
        counted(sum(len(search.trials) for search in searches), "trial"),
    ]
    return [fact for fact in facts if fact]


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:40]


def _file_name(name: str) -> str:
    """Two names never share one."""
    return name if _slug(name) == name else f"{_slug(name)}-{digest(name)[:6]}".lstrip("-")


def _asset(name: str) -> str:
    return files("metaopt.report.study").joinpath(name).read_text(encoding="utf-8")
