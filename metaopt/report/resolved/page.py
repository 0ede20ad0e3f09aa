"""One self-contained page with the chains coloured and, against a key, the faults marked."""

import base64
import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from html import escape
from importlib.resources import files

from metaopt.corpus import Document, Mention
from metaopt.metrics import Matching
from metaopt.metrics.documents import responses_in_order
from metaopt.report.resolved.faults import Fault, Marked, judged, unjudged
from metaopt.report.resolved.offsets import characters, laid_out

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
