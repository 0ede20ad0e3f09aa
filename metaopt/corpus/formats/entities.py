"""Convert between chains and the values of CorefUD's `Entity=` attribute."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from metaopt.corpus.document import (
    Chain,
    Document,
    EmptyNode,
    Mention,
    Node,
    all_nodes,
    in_order,
    nodes_of,
)
from metaopt.corpus.formats.brackets import Brackets, Span, format_brackets, unwritable_error
from metaopt.corpus.formats.reading import ReadContext, parse_int, quoted

DEFAULT_LAYOUT = "eid-etype-head-other"
_BRACKET = re.compile(r"(\(?)([^()]+)(\)?)")
_PIECE = re.compile(r"(.+)\[(\d{1,9})/(\d{1,9})\]")  # e1[1/2]


class Layout:
    """The positions of the chain id and the head among the fields of `# global.Entity`."""

    def __init__(self, declaration: str) -> None:
        names = declaration.split("-")
        self.chain = next((names.index(name) for name in ("eid", "GRP") if name in names), None)
        self.head = names.index("head") if "head" in names else None


def read_chains(
    values: Iterable[tuple[int, str, int]],
    nodes: Sequence[Node],
    layout: Layout,
    context: ReadContext,
) -> tuple[Chain, ...]:
    """Build chains from (position in `nodes`, attribute value, line number) triples."""
    brackets = Brackets(context)
    for position, value, line in values:
        _read_value(value, position, line, layout.chain or 0, brackets, context)
    groups: dict[str, list[tuple[Mention, int]]] = {_piece(x)[0]: [] for x in brackets.labels}
    for chain, pieces in _join_pieces(brackets.spans(), context):
        members = [node for piece in pieces for node in nodes[piece.first : piece.last + 1]]
        if len(pieces) > 1:
            members = in_order(list(dict.fromkeys(members)))
        marked = [text for piece in pieces if (text := _attribute(piece.attributes, layout.head))]
        head = parse_int(marked[-1]) if marked else None
        if marked and not 1 <= (head or 0) <= len(members):
            cause = f"the head {quoted(marked[-1])} is not a number from 1 to {len(members)}"
            context.report_broken(pieces[0].line, f"{cause}, the mention's length")
            continue
        groups[chain].append(
            (mention_of(members, members[head - 1] if head else None), pieces[0].line)
        )
    return context.chains(groups.values())


def _read_value(
    value: str, position: int, line: int, chain: int, brackets: Brackets, context: ReadContext
) -> None:
    found = _BRACKET.findall(value)
    if sum(len(a) + len(b) + len(c) for a, b, c in found) != len(value):
        context.report_broken(line, f"Entity={quoted(value)} has a bracket without a chain")
    for opens, inside, closes in found:
        # A closing bracket holds the id alone; before GUM 2.9 it repeated the attributes.
        label = _attribute(inside, chain) if opens or (chain and "-" in inside) else inside
        if not label or not (opens or closes):
            context.report_broken(
                line, f"Entity={quoted(value)} is not brackets such as (e1, e1) or (e1)"
            )
            continue
        if opens:
            brackets.open(label, position, line, inside)
        if closes:
            brackets.close(label, position, line)


def _attribute(attributes: str, index: int | None) -> str:
    values = attributes.split("-")
    return values[index] if index is not None and index < len(values) else ""


def _piece(label: str) -> tuple[str, int, int]:
    """Split the label `e1[1/2]` into the chain, the piece's number and the number of pieces."""
    match = _PIECE.fullmatch(label) if label[-1] == "]" else None
    return (match[1], int(match[2]), int(match[3])) if match else (label, 1, 1)


def _join_pieces(spans: list[Span], context: ReadContext) -> Iterator[tuple[str, list[Span]]]:
    """Yield each mention's chain and pieces. A piece joins the latest mention that lacks it."""
    waiting: dict[tuple[str, int, int], list[list[Span]]] = {}
    for span in sorted(spans, key=lambda span: (span.first, -span.last)):
        chain, index, total = _piece(span.label)
        if index == 1:
            pieces = [span]
        elif awaiting := waiting.get((chain, index, total)):
            pieces = awaiting.pop()
            pieces.append(span)
        else:
            context.report_broken(span.line, f"{quoted(span.label)} follows no piece {index - 1}")
            continue
        if index == total:
            yield chain, pieces
        else:
            waiting.setdefault((chain, index + 1, total), []).append(pieces)
    for (_, index, _), unfinished in waiting.items():
        for pieces in unfinished:
            context.report_broken(
                pieces[0].line, f"{quoted(pieces[0].label)} lacks its piece {index}"
            )


def mention_of(members: list[Node], head: Node | None) -> Mention:
    words = [node for node in members if isinstance(node, int)]
    if words and len(words) == len(members) == words[-1] + 1 - words[0]:
        return Mention(words[0], words[-1] + 1, head=head)
    inside = set(words)
    nodes = [node for node in members if isinstance(node, EmptyNode)]
    empty = tuple(node for node in nodes if not {node.after - 1, node.after} <= inside)
    start, end = (words[0], words[-1] + 1) if words else (empty[0].after, empty[0].after)
    return Mention(start, end, tuple(w for w in range(start, end) if w not in inside), empty, head)


def format_chains(document: Document, ids: Iterator[int]) -> dict[Node, str]:
    """Map nodes to attribute values. Chain ids come from `ids`, which the whole file shares."""
    nodes = all_nodes(document)
    positions = {node: position for position, node in enumerate(nodes)}
    spans = []
    for chain, id in zip(document.chains, ids, strict=False):
        for mention in chain:
            members = nodes_of(document, mention)
            # A guessed head is left out, so that no reader takes it for a marked one.
            head = document.head_of(mention) if document.knows_head(mention) else None
            attributes = (
                f"--{members.index(head) + 1}" if head is not None and head in members else ""
            )
            runs = _runs([positions[node] for node in members])
            for index, (first, last) in enumerate(runs, 1):
                label = f"e{id}[{index}/{len(runs)}]" if len(runs) > 1 else f"e{id}"
                spans.append(Span(first, last, label, attributes))
    values = {
        position: "".join(brackets) for position, brackets in sorted(format_brackets(spans).items())
    }
    _check_reads_back(document, values, nodes)
    return {nodes[position]: value for position, value in values.items()}


def _runs(positions: list[int]) -> list[tuple[int, int]]:
    if positions[-1] - positions[0] + 1 == len(positions):
        return [(positions[0], positions[-1])]
    present = set(positions)
    firsts = [position for position in positions if position - 1 not in present]
    lasts = [position for position in positions if position + 1 not in present]
    return list(zip(firsts, lasts, strict=True))


def _check_reads_back(document: Document, values: dict[int, str], nodes: list[Node]) -> None:
    """Refuse interleaved mentions of one chain, which would be read back as other mentions."""
    context = ReadContext(Path(document.name), skip_broken=True)
    lines = ((position, value, 0) for position, value in values.items())
    chains = read_chains(lines, nodes, Layout(DEFAULT_LAYOUT), context)
    found = {mention for chain in chains for mention in chain}
    for mention in document.mentions:
        if mention not in found:
            cause = "crosses another of its chain, which brackets cannot express"
            raise unwritable_error(document, mention, cause, "Write a .jsonlines file")
