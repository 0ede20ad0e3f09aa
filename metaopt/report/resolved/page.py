"""Write a self-contained HTML page that colours the chains and, given a key, marks the errors."""

import base64
import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from html import escape
from importlib.resources import files

from metaopt.corpus import Document, Mention
from metaopt.corpus.document import text_and_offsets
from metaopt.metrics import Matching
from metaopt.metrics.documents import responses_in_order
from metaopt.metrics.prepared import distinct_chains
from metaopt.report.resolved.errors import ErrorKind, MarkedMention, mark_errors
from metaopt.report.resolved.offsets import character_span

_LEGEND = {
    ErrorKind.MISSED: ("missed", "in the key, not in the response"),
    ErrorKind.SPURIOUS: ("spurious", "in the response, not in the key"),
    ErrorKind.WRONG_LINK: ("wrong link", "is linked to a mention of another entity"),
    ErrorKind.MISSING_LINK: ("missing link", "is found, but not linked to its entity"),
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
        name = _LEGEND[mark.error][0]
        if mark.partner and mark.error != ErrorKind.SPURIOUS:
            name += f" to “{_words(document, mark.partner)}”"
        notes.append(name)
    attributes |= {"class": " ".join(classes), "title": ": ".join(notes)}
    return "<span" + "".join(f' {name}="{escape(v)}"' for name, v in attributes.items()) + ">"


def _words(document: Document, mention: Mention) -> str:
    return " ".join(document.words[word] for word in mention.words[:12]) or "∅"
