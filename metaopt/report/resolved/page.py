"""Where a response departs from its key, mention by mention."""

import base64
import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from html import escape
from importlib.resources import files

import numpy as np

from metaopt.corpus import Document, Mention
from metaopt.metrics import Matching, PreparedKey
from metaopt.metrics.documents import responses_in_order
from metaopt.metrics.prepared import distinct_chains
from metaopt.report.resolved.offsets import characters, laid_out


class Fault(StrEnum):
    MISSED = "missed"
    SPURIOUS = "spurious"
    WRONG_LINK = "wrong-link"
    MISSING_LINK = "missing-link"


@dataclass(frozen=True)
class Marked:
    mention: Mention
    chain: int | None  # in the response, from 1; None for a missed mention
    key_chain: int | None = None
    fault: Fault | None = None
    partner: Mention | None = None  # the other end of a wrong or a missing link


def unjudged(response: Document) -> list[Marked]:
    chains = enumerate(distinct_chains(response), 1)
    return [Marked(mention, number) for number, chain in chains for mention in chain]


def judged(response: Document, key: Document, matching: Matching) -> list[Marked]:
    """The response's mentions and the missed ones. Mentions match as they do for the scores.

    A link runs from a mention to the last one before it in its chain that is not spurious.
    """
    least = 2 if matching.singletons == "drop" else 1
    sizes = [0, *map(len, distinct_chains(response))]
    marks = sorted(unjudged(response), key=lambda mark: mark.mention)
    scored = [mark for mark in marks if sizes[mark.chain or 0] >= least]
    result = [mark for mark in marks if sizes[mark.chain or 0] < least]

    key_chain_of: dict[Mention, int] = {}
    for mention, number, twin in _twins(key, [mark.mention for mark in scored], matching, least):
        if twin is None:
            result.append(Marked(mention, None, number, Fault.MISSED))
        else:
            key_chain_of[twin] = number

    earlier: dict[int | None, list[Marked]] = defaultdict(list)  # by response chain
    last_in_key: dict[int, Mention] = {}
    for mark in scored:
        if (key_chain := key_chain_of.get(mark.mention)) is None:
            result.append(replace(mark, fault=Fault.SPURIOUS))
            continue
        mark, before = replace(mark, key_chain=key_chain), earlier[mark.chain]
        if before and before[-1].key_chain != key_chain:
            mark = replace(mark, fault=Fault.WRONG_LINK, partner=before[-1].mention)
        elif not before and key_chain in last_in_key:
            mark = replace(mark, fault=Fault.MISSING_LINK, partner=last_in_key[key_chain])
        before.append(mark)
        last_in_key[key_chain] = mark.mention
        result.append(mark)
    return result


def _twins(
    key: Document, candidates: list[Mention], matching: Matching, least: int
) -> list[tuple[Mention, int, Mention | None]]:
    """Each scored mention of the key, its chain's number, and the candidate that it matches."""
    chains = tuple(tuple(chain) for chain in distinct_chains(key) if len(chain) >= least)
    keeping = replace(matching, singletons="keep")
    prepared = PreparedKey([key.with_chains(chains)], [candidates], keeping)
    # With a chain for each candidate, the comparison names the candidates themselves.
    twins = prepared.compare(np.arange(len(candidates))).response
    assert twins is not None
    mentions = [(mention, number) for number, chain in enumerate(chains, 1) for mention in chain]
    return [
        (mention, number, candidates[twin] if twin >= 0 else None)
        for (mention, number), twin in zip(mentions, twins.tolist(), strict=False)
    ]


# MERGED: One self-contained page with the chains coloured and, against a key, the faults marked.


_LEGEND = {
    Fault.MISSED: ("missed", "in the key, not in the response"),
    Fault.SPURIOUS: ("spurious", "in the response, not in the key"),
    Fault.WRONG_LINK: ("wrong link", "follows a mention of another entity in its chain"),
    Fault.MISSING_LINK: ("missing link", "starts a chain for an entity that has one"),
}
_RESOURCES = ("page.css", "page.js")
_GOLDEN_ANGLE = 137.5  # chains that follow each other get distant hues


def to_html(
    responses: Sequence[Document],
    key: Sequence[Document] | None = None,
    matching: Matching = Matching(),  # noqa: B008
    caption: str = "",
) -> str:
    if key is None:
        marks = [unjudged(response) for response in responses]
    else:
        responses = responses_in_order(key, responses)
        marks = [judged(*pair, matching) for pair in zip(responses, key, strict=True)]
    style, script = (files(__package__).joinpath(n).read_text("utf-8") for n in _RESOURCES)
    checksum = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{checksum}'"
    title = responses[0].name if len(responses) == 1 else f"{len(responses)} documents"
    parts = [
        '<!doctype html>\n<html>\n<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        f"<title>Chains in {escape(title)}</title>\n<style>\n{style}</style>\n</head>\n<body>",
        "<header>\n<p>Point at a mention to see its chain, and click to hold it.</p>",
        caption and f"<p>{escape(caption)}</p>",
        "" if key is None else _legend([mark for own in marks for mark in own]),
        "</header>\n<main>",
        *map(_article, responses, marks),
        f"</main>\n<script>{script}</script>\n</body>\n</html>\n",
    ]
    return "\n".join(parts)


def _legend(marks: list[Marked]) -> str:
    counts = Counter(mark.fault for mark in marks)
    items = [
        f'<li><span class="mention {fault}">{name}</span> <b>{counts[fault]}</b> {meaning}</li>'
        for fault, (name, meaning) in _LEGEND.items()
    ]
    sample = '<span class="mention same-entity">underlined</span>'
    items.append(f"<li>{sample} the key's chain for the mention pointed at</li>")
    return f"<ul>{''.join(items)}</ul>"


def _article(document: Document, marks: list[Marked]) -> str:
    text = "".join(_marked_text(document, marks))
    return f'<article><h2>{escape(document.name)}</h2><div dir="auto">{text}</div></article>'


def _marked_text(document: Document, marks: list[Marked]) -> Iterator[str]:
    """Spans nest. One that crosses the end of another is cut there, and goes on behind it."""
    text, offsets = laid_out(document)
    sizes = Counter(mark.chain for mark in marks)
    starting = defaultdict(list)
    for mark in marks:
        start, end = characters(mark.mention, offsets)
        starting[start].append((end, _opening(document, mark, alone=sizes[mark.chain] == 1)))
    ends = {end for spans in starting.values() for end, _ in spans}
    open_spans: list[tuple[int, str]] = []
    done = 0
    for place in sorted({*starting, *ends}):
        yield escape(text[done:place], quote=False)
        done, waiting = place, starting[place]
        while any(end == place for end, _ in open_spans):
            end, opening = open_spans.pop()
            yield "</span>"
            if end > place:
                waiting.append((end, opening))
        for end, opening in sorted(waiting, key=lambda span: -span[0]):
            yield opening
            if end == place:
                yield "∅</span>"
            else:
                open_spans.append((end, opening))
    yield escape(text[done:], quote=False)


def _opening(document: Document, mark: Marked, alone: bool) -> str:
    classes, attributes, notes = ["mention"], {}, []
    if mark.chain is not None:
        attributes["data-chain"] = str(mark.chain)
        notes.append(f"chain {mark.chain}")
        if alone:
            classes.append("alone")
        else:
            attributes["style"] = f"--hue:{mark.chain * _GOLDEN_ANGLE % 360:.0f}"
    if mark.key_chain is not None:
        attributes["data-key"] = str(mark.key_chain)
    if mark.fault:
        classes.append(mark.fault)
        partner = f" to “{_words(document, mark.partner)}”" if mark.partner else ""
        notes.append(_LEGEND[mark.fault][0] + partner)
    attributes |= {"class": " ".join(classes), "title": ": ".join(notes)}
    return "<span" + "".join(f' {name}="{escape(v)}"' for name, v in attributes.items()) + ">"


def _words(document: Document, mention: Mention) -> str:
    return " ".join(document.words[word] for word in mention.words[:12]) or "∅"
