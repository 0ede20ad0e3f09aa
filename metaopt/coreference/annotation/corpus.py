"""Parse documents that are already tokenised, and cache the parses on disk."""

import gzip
import hashlib
import json
import re
import sys
import zlib
from bisect import bisect_right
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from metaopt._utils.files import write_bytes
from metaopt._utils.folders import cache_folder
from metaopt._utils.progress import progress_bar
from metaopt.coreference.annotation.pipelines import (
    CONVERTER_VERSION,
    Parse,
    Pipeline,
    Tokens,
    load_pipeline,
    parse,
    pipeline_name,
    pipeline_version,
)
from metaopt.corpus.document import Chain, Document, Syntax
from metaopt.errors import UserError

# The pipelines were not trained on the Penn Treebank's escapes.
ESCAPES = {
    "-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}",
    "/.": ".", "/?": "?", "``": '"', "''": '"',
}  # fmt: skip
JOINS_LEFT = re.compile(r"[-.,;:!?%)\]}”’']|n['’]t|['’](s|m|d|re|ve|ll)", re.IGNORECASE)
JOINS_RIGHT = re.compile(r"[-(\[{“‘$£]")
_CACHE_FORMAT = 1


def annotate(
    documents: Iterable[Document], pipeline: Pipeline, cache: bool = True
) -> list[Document]:
    """Return the documents with their syntax replaced by that of a spaCy pipeline.

    Words, chains, speakers and source are kept. So are sentence boundaries, unless a document has
    neither boundaries nor a tree. The pipeline sees neither the chains nor the former syntax.
    Mentions keep the heads of the key, which are for scoring only: no feature may read them.
    A parse reveals its text, so texts that a user resolves are parsed without the `cache`.
    """
    name = pipeline_name(pipeline)
    version = pipeline_version(pipeline) if cache and isinstance(pipeline, str) else None
    documents = list(documents)
    total = sum(len(document.words) for document in documents)
    annotated = []
    with progress_bar(f"Parsing with {name}", total, unit="word", unit_scale=True) as bar:
        for document in documents:
            tokens = _tokens(document)
            entry = version and _cache_entry(tokens, name, version)
            if entry and (found := _load(entry)):
                bar.update(len(tokens.words))
            else:
                found = parse(tokens, load_pipeline(pipeline), bar.update)
                if entry:
                    _store(entry, found)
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
    """Guess whether the original text had a space here. The pipelines use spaces as evidence."""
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
    """Record the key's heads, so that the new tree cannot change scores under head matching."""
    if not document.syntax.heads:
        return document.chains
    return tuple(
        tuple(replace(mention, head=document.head_of(mention)) for mention in chain)
        for chain in document.chains
    )


def _cache_entry(tokens: Tokens, pipeline: str, version: str) -> Path:
    key = json.dumps([CONVERTER_VERSION, pipeline, version, vars(tokens)])
    name = hashlib.sha256(key.encode()).hexdigest()
    return cache_folder() / f"annotations-{_CACHE_FORMAT}" / f"{name}.json.gz"


def _load(entry: Path) -> Parse | None:
    """Return the cached parse, or None if it is missing or damaged."""
    try:
        stored = json.loads(gzip.decompress(entry.read_bytes()))
        layers = {name: tuple(map(sys.intern, words)) for name, words in stored["layers"].items()}
        syntax = Syntax(heads=tuple(stored["heads"]), **layers)
        return Parse(tuple(stored["sentence_starts"]), syntax)
    except (OSError, EOFError, zlib.error, ValueError, KeyError, TypeError):
        return None


def _store(entry: Path, parse: Parse) -> None:
    names = ("lemmas", "upos", "xpos", "features", "relations", "names")
    stored = {
        "sentence_starts": parse.sentence_starts,
        "heads": parse.syntax.heads,
        "layers": {name: getattr(parse.syntax, name) for name in names},
    }
    with suppress(UserError):
        write_bytes(entry, gzip.compress(json.dumps(stored).encode(), compresslevel=3))
