"""Writes CoNLL-U: a document's own lines, or new ones, with its chains in `Entity=`."""

from collections.abc import Iterator, Sequence
from itertools import count

from metaopt.corpus.document import Document, EmptyNode, all_nodes, in_order
from metaopt.corpus.formats.conllu import NEWDOC, cells, comment
from metaopt.corpus.formats.entities import LAYOUT, spell_chains

# Bridging and split antecedents point at the ids of the chains that are being replaced.
_COREFERENCE = ("Entity=", "Bridge=", "SplitAnte=", "Split=")
_HEADER = ("global.Entity", "meta::part")


def write(documents: Sequence[Document]) -> Iterator[str]:
    ids = count(1)
    for document in documents:
        entities = spell_chains(document, ids)
        nodes = iter(all_nodes(document))
        if document.source and document.source.format == "conllu":
            lines = document.source.text.strip("\n").split("\n")
        else:
            lines = list(_new_lines(document))[:-1]
        yield f"# newdoc id = {_one_line(document.id)}"
        yield f"# global.Entity = {LAYOUT}"
        if document.part:
            yield f"# meta::part = {document.part}"
        for line in lines:
            if line.startswith("#"):
                if not NEWDOC.match(line) and comment(line)[0] not in _HEADER:
                    yield line
            elif line.strip():
                row = cells(line)
                entity = None if "-" in row[0] else entities.get(next(nodes))
                yield "\t".join([*row[:9], _with_entity(row[9], entity)])
            else:
                yield ""
        yield ""


def _with_entity(misc: str, entity: str | None) -> str:
    if misc == "_" and not entity:
        return misc
    kept = [item for item in misc.split("|") if item != "_" and not item.startswith(_COREFERENCE)]
    if entity:
        place = next((index for index, item in enumerate(kept) if item > "Entity"), len(kept))
        kept.insert(place, f"Entity={entity}")
    return "|".join(kept) or "_"


def _new_lines(document: Document) -> Iterator[str]:
    paragraphs = set(document.paragraph_starts)
    empty: dict[int, list[EmptyNode]] = {}
    for node in document.empty_nodes:
        empty.setdefault(node.sentence, []).append(node)
    for index, sentence in enumerate(document.sentences):
        if sentence.start in paragraphs:
            yield "# newpar"
        yield f"# sent_id = {'_'.join(document.name.replace('/', ' ').split())}-{index + 1}"
        for key, values in (("speaker", document.speakers), ("addressee", document.addressees)):
            if values and values[index]:
                yield f"# {key} = {_one_line(values[index])}"
        text = "".join(document.words[w] + " " * _space_after(document, w) for w in sentence)
        yield f"# text = {_one_line(text)}"
        for member in in_order([*sentence, *empty.get(index, ())]):
            row = (
                _word_row(document, member, sentence.start)
                if isinstance(member, int)
                else _empty_row(member)
            )
            yield "\t".join(_one_line(cell) or "_" for cell in row)
        yield ""


def _word_row(document: Document, word: int, sentence_start: int) -> list[str]:
    syntax = document.syntax
    layers = (syntax.lemmas, syntax.upos, syntax.xpos, syntax.features)
    head = str(max(syntax.heads[word] - sentence_start + 1, 0)) if syntax.heads else ""
    return [
        str(word - sentence_start + 1),
        document.words[word],
        *(layer[word] if layer else "" for layer in layers),
        head,
        *(layer[word] if layer else "" for layer in (syntax.relations, syntax.enhanced)),
        "" if _space_after(document, word) else "SpaceAfter=No",
    ]


def _empty_row(node: EmptyNode) -> list[str]:
    parents = "|".join(f"{parent}:{relation}" for parent, relation in node.parents)
    return [f"{node.label[0]}.{node.label[1]}", *[""] * 7, parents, ""]


def _space_after(document: Document, word: int) -> bool:
    offsets = document.offsets
    return not offsets or word + 1 == len(offsets) or offsets[word][1] < offsets[word + 1][0]


def _one_line(text: str) -> str:
    return " ".join(text.split())
