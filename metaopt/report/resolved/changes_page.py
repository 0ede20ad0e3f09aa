"""Write a self-contained HTML page of what one response fixes and breaks, with examples."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from itertools import pairwise
from typing import Any

from jinja2 import Environment, StrictUndefined

from metaopt._utils.formatting import counted
from metaopt.corpus import Document, Mention
from metaopt.corpus.document import Offsets, text_and_offsets
from metaopt.report.resolved.changes import LINKS, RIGHT, Case, Verdict
from metaopt.report.resolved.offsets import character_span

_SHOWN, _FOLDED = 2, 18  # examples of each kind of link and change
_CONTEXT = 10  # words on each side of a mention
_QUOTED = 60  # characters


def changes_to_html(cases: Sequence[Case], summary: Mapping[str, Any], names: Sequence[str]) -> str:
    """`names` are those of the key, the response and the other response."""
    template, style = (
        files(__package__).joinpath(name).read_text("utf-8")
        for name in ("changes.html", "changes.css")
    )
    texts = {each: text_and_offsets(each) for each in {case.document for case in cases}}

    def examples(link: str, change: str) -> dict[str, Any]:
        group = [case for case in cases if case.link == link and case.change == change]
        chosen = _evenly(group, _SHOWN + _FOLDED)
        shown = _evenly(chosen, _SHOWN)
        ordered = shown + [case for case in chosen if case not in shown]
        return {"count": len(group), "examples": [_example(case, texts) for case in ordered]}

    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["zip"] = lambda *columns: list(zip(*columns, strict=True))
    return environment.from_string(template).render(
        summary=summary,
        names=names,
        style=style,
        links=LINKS,
        groups={link: {c: examples(link, c) for c in ("fixed", "broken")} for link in LINKS},
        documents=sorted(
            summary["by_document"].items(), key=lambda d: d[1]["broken"] - d[1]["fixed"]
        ),
        shown=_SHOWN,
        counted=counted,
    )


def _evenly(cases: list[Case], most: int) -> list[Case]:
    """Choose at equal steps through the corpus, so that the examples are not picked for effect."""
    count = min(most, len(cases))
    return [cases[(2 * step + 1) * len(cases) // (2 * count)] for step in range(count)]


def _example(case: Case, texts: Mapping[Document, tuple[str, Offsets]]) -> dict[str, Any]:
    verdicts = {"Response": case.response, "Other": case.other}
    roles = {v.partner: "right" if v.outcome == RIGHT else "wrong" for v in verdicts.values()}
    roles |= {case.antecedent: "right", case.mention: "mention"}
    marked = {mention: role for mention, role in roles.items() if mention}
    return {
        "place": f"{case.document.name}, sentence {case.sentence_of(case.mention) + 1}",
        "context": list(_context(*texts[case.document], marked)),
        "verdicts": [(name, v.outcome == RIGHT, _said(case, v)) for name, v in verdicts.items()],
    }


def _said(case: Case, verdict: Verdict) -> str:
    if partner := case.text_of(verdict.partner):
        link = f"“{partner if len(partner) <= _QUOTED else partner[:_QUOTED] + '…'}”"
        start = {RIGHT: "linked", "spurious": "spurious, linked"}.get(verdict.outcome)
        return f"{start or verdict.outcome} to {link}"
    if verdict.outcome == RIGHT:
        return "in no chain" if case.link == "not in key" else "starts a chain"
    return verdict.outcome


def _context(
    text: str, offsets: Offsets, roles: Mapping[Mention, str]
) -> Iterator[tuple[str, str]]:
    """Yield the text around the mentions in pieces, each with the roles that it has."""
    windows: list[list[int]] = []
    for mention in sorted(roles):
        first, stop = max(mention.start - _CONTEXT, 0), min(mention.end + _CONTEXT, len(offsets))
        if windows and first <= windows[-1][1] + _CONTEXT:
            windows[-1][1] = max(windows[-1][1], stop)
        else:
            windows.append([first, stop])
    spans = [(*character_span(mention, offsets), role) for mention, role in roles.items()]
    for first, stop in windows:
        if first:
            yield " […] ", "gap"
        low, high = offsets[first][0] if first else 0, offsets[stop - 1][1]
        cuts = sorted({low, high, *(c for *ends, _ in spans for c in ends if low < c < high)})
        for start, end in pairwise([*cuts, high]):
            yield from (("∅", role) for a, b, role in spans if a == b == start)
            if start < end:
                yield text[start:end], " ".join(role for a, b, role in spans if a <= start < b)
    if windows[-1][1] < len(offsets):
        yield " […]", "gap"
