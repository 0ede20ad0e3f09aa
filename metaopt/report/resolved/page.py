"""Write a self-contained HTML page that colours the chains and, given a key, marks the errors."""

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
from metaopt.report.resolved.offsets import character_span, text_and_offsets


class ErrorKind(StrEnum):
    MISSED = "missed"
    SPURIOUS = "spurious"
    WRONG_LINK = "wrong-link"
    MISSING_LINK = "missing-link"


@dataclass(frozen=True)
class MarkedMention:
    mention: Mention
    chain: int | None  # in the response, from 1; None for a missed mention
    key_chain: int | None = None
    error: ErrorKind | None = None
    partner: Mention | None = None  # the other end of a wrong or a missing link


_LEGEND = {
    ErrorKind.MISSED: ("missed", "in the key, not in the response"),
    ErrorKind.SPURIOUS: ("spurious", "in the response, not in the key"),
    ErrorKind.WRONG_LINK: ("wrong link", "follows a mention of another entity in its chain"),
    ErrorKind.MISSING_LINK: ("missing link", "starts a second chain for an entity"),
}
_RESOURCES = ("page.css", "page.js")
_GOLDEN_ANGLE = 137.5  # gives consecutive chains very different hues


def to_html(
    responses: Sequence[Document],
    key: Sequence[Document] | None = None,
    matching: Matching = Matching(),  # noqa: B008
    caption: str = "",
) -> str:
    if key is None:
        marks = [mark_chains(response) for response in responses]
    else:
        responses = responses_in_order(key, responses)
        marks = [mark_errors(*pair, matching) for pair in zip(responses, key, strict=True)]
    style, script = (files(__package__).joinpath(n).read_text("utf-8") for n in _RESOURCES)
    checksum = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{checksum}'"
    title = responses[0].name if len(responses) == 1 else f"{len(responses)} documents"
    parts = [
        '<!doctype html>\n<html>\n<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        f"<title>Chains in {escape(title)}</title>\n<style>\n{style}</style>\n</head>\n<body>",
        "<header>\n<p>Point at a mention to see its chain, and click to keep it highlighted.</p>",
        caption and f"<p>{escape(caption)}</p>",
        "" if key is None else _legend([mark for own in marks for mark in own]),
        "</header>\n<main>",
        *map(_article, responses, marks),
        f"</main>\n<script>{script}</script>\n</body>\n</html>\n",
    ]
    return "\n".join(parts)


def mark_chains(response: Document) -> list[MarkedMention]:
    chains = enumerate(distinct_chains(response), 1)
    return [MarkedMention(mention, number) for number, chain in chains for mention in chain]


def mark_errors(response: Document, key: Document, matching: Matching) -> list[MarkedMention]:
    """Return the response's mentions and the missed ones, each with its error, if any.

    Mentions are matched as in scoring. A link joins a mention to the closest earlier mention in its
    chain that is not spurious.
    """
    min_size = 2 if matching.singletons == "drop" else 1
    sizes = [0, *map(len, distinct_chains(response))]
    marks = sorted(mark_chains(response), key=lambda mark: mark.mention)
    scored = [mark for mark in marks if sizes[mark.chain or 0] >= min_size]
    result = [mark for mark in marks if sizes[mark.chain or 0] < min_size]

    key_chain_of: dict[Mention, int] = {}
    for mention, number, match in _matches(
        key, [mark.mention for mark in scored], matching, min_size
    ):
        if match is None:
            result.append(MarkedMention(mention, None, number, ErrorKind.MISSED))
        else:
            key_chain_of[match] = number

    earlier: dict[int | None, list[MarkedMention]] = defaultdict(list)  # by response chain
    last_in_key: dict[int, Mention] = {}
    for mark in scored:
        if (key_chain := key_chain_of.get(mark.mention)) is None:
            result.append(replace(mark, error=ErrorKind.SPURIOUS))
            continue
        mark, before = replace(mark, key_chain=key_chain), earlier[mark.chain]
        if before and before[-1].key_chain != key_chain:
            mark = replace(mark, error=ErrorKind.WRONG_LINK, partner=before[-1].mention)
        elif not before and key_chain in last_in_key:
            mark = replace(mark, error=ErrorKind.MISSING_LINK, partner=last_in_key[key_chain])
        before.append(mark)
        last_in_key[key_chain] = mark.mention
        result.append(mark)
    return result


def _matches(
    key: Document, candidates: list[Mention], matching: Matching, min_size: int
) -> list[tuple[Mention, int, Mention | None]]:
    """Return each scored key mention, its chain's number, and the candidate that it matches."""
    chains = tuple(tuple(chain) for chain in distinct_chains(key) if len(chain) >= min_size)
    keeping = replace(matching, singletons="keep")
    prepared = PreparedKey([key.with_chains(chains)], [candidates], keeping)
    # Each candidate gets its own chain, so a chain number in the result identifies a candidate.
    matches = prepared.compare(np.arange(len(candidates))).response
    assert matches is not None
    mentions = [(mention, number) for number, chain in enumerate(chains, 1) for mention in chain]
    return [
        (mention, number, candidates[match] if match >= 0 else None)
        for (mention, number), match in zip(mentions, matches.tolist(), strict=False)
    ]


def _legend(marks: list[MarkedMention]) -> str:
    counts = Counter(mark.error for mark in marks)
    items = [
        f'<li><span class="mention {error}">{name}</span> <b>{counts[error]}</b> {meaning}</li>'
        for error, (name, meaning) in _LEGEND.items()
    ]
    sample = '<span class="mention same-entity">underlined</span>'
    items.append(f"<li>{sample} the key's chain for the mention pointed at</li>")
    return f"<ul>{''.join(items)}</ul>"


def _article(document: Document, marks: list[MarkedMention]) -> str:
    text = "".join(_marked_text(document, marks))
    return f'<article><h2>{escape(document.name)}</h2><div dir="auto">{text}</div></article>'


def _marked_text(document: Document, marks: list[MarkedMention]) -> Iterator[str]:
    """HTML spans must nest, so a mention that crosses the end of another is split there."""
    text, offsets = text_and_offsets(document)
    sizes = Counter(mark.chain for mark in marks)
    starting = defaultdict(list)
    for mark in marks:
        start, end = character_span(mark.mention, offsets)
        starting[start].append((end, _opening_tag(document, mark, alone=sizes[mark.chain] == 1)))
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


def _opening_tag(document: Document, mark: MarkedMention, alone: bool) -> str:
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
    if mark.error:
        classes.append(mark.error)
        partner = f" to “{_words(document, mark.partner)}”" if mark.partner else ""
        notes.append(_LEGEND[mark.error][0] + partner)
    attributes |= {"class": " ".join(classes), "title": ": ".join(notes)}
    return "<span" + "".join(f' {name}="{escape(v)}"' for name, v in attributes.items()) + ">"


def _words(document: Document, mention: Mention) -> str:
    return " ".join(document.words[word] for word in mention.words[:12]) or "∅"
