"""A pipeline's syntax for a corpus's own tokens."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

from metaopt._utils.progress import progress_bar
from metaopt.coreference.annotation import cache
from metaopt.coreference.annotation.parses import Parse, Tokens, parse
from metaopt.coreference.annotation.pipelines import load_pipeline, pipeline_version
from metaopt.corpus.document import Chain, Document

# The Penn Treebank's escapes, which pipelines have not seen.
ESCAPES = {
    "-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}",
    "/.": ".", "/?": "?", "``": '"', "''": '"',
}  # fmt: skip
JOINS_LEFT = re.compile(r"[-.,;:!?%)\]}”’']|n['’]t|['’](s|m|d|re|ve|ll)", re.IGNORECASE)
JOINS_RIGHT = re.compile(r"[-(\[{“‘$£]")


def annotate(documents: Iterable[Document], pipeline: str) -> list[Document]:
    """The documents with all their syntax replaced by a spaCy pipeline's.

    Words, chains, speakers and source stay. So do the sentences, unless a document is one run of
    words without a tree. The pipeline sees nothing of the chains or of the former syntax.
    The mentions' heads are still the key's: they serve scoring, and no feature may read them.
    """
    version = pipeline_version(pipeline)
    documents = list(documents)
    total = sum(len(document.words) for document in documents)
    annotated = []
    with progress_bar(f"Parsing with {pipeline}", total, unit="word", unit_scale=True) as bar:
        for document in documents:
            tokens = _tokens(document)
            entry = cache.entry_for(tokens, pipeline, version)
            if found := cache.load(entry):
                bar.update(len(tokens.words))
            else:
                found = parse(tokens, load_pipeline(pipeline), bar.update)
                cache.store(entry, found)
            annotated.append(_with_parse(document, found))
    return annotated


def _tokens(document: Document) -> Tokens:
    words = tuple(ESCAPES.get(word, word) or "_" for word in document.words)
    if document.offsets:
        spaces = [left[1] < right[0] for left, right in pairwise(document.offsets)]
    else:
        spaces = [_is_spaced(left, right) for left, right in pairwise(words)]
    syntax = document.syntax
    has_sentences = len(document.sentence_starts) > 1 or bool(syntax.heads or syntax.parse_bits)
    breaks = document.sentence_starts if has_sentences else document.paragraph_starts
    return Tokens(words, (*spaces, False), breaks, find_sentences=not has_sentences)


def _is_spaced(left: str, right: str) -> bool:
    """A guess at the lost white space, which the pipelines use as evidence."""
    return not (JOINS_RIGHT.fullmatch(left) or JOINS_LEFT.fullmatch(right))


def _with_parse(document: Document, found: Parse) -> Document:
    former = [bisect_right(document.sentence_starts, start) - 1 for start in found.sentence_starts]

    def by_sentence(people: tuple[str, ...] | None) -> tuple[str, ...] | None:
        return people and tuple(people[sentence] for sentence in former)

    return replace(
        document,
        chains=_with_heads_marked(document),
        syntax=found.syntax,
        sentence_starts=found.sentence_starts,
        speakers=by_sentence(document.speakers),
        addressees=by_sentence(document.addressees),
    )


def _with_heads_marked(document: Document) -> tuple[Chain, ...]:
    """Unmarked heads would move with the tree, and head match would then score another key."""
    if not document.syntax.heads:
        return document.chains
    return tuple(
        tuple(replace(mention, head=document.head_of(mention)) for mention in chain)
        for chain in document.chains
    )
