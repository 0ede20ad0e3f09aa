"""Running a pipeline over given words, a window at a time."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from metaopt.coreference.annotation.english import to_universal
from metaopt.coreference.annotation.tree import Node, Tree
from metaopt.corpus.document import Syntax

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Span

# Part of the cache's key: raise it whenever the same pipeline would give other annotations.
CONVERTER_VERSION = 1
WINDOW = 2000  # words parsed at once, which bounds the parser's memory
# The pipelines were trained on typewriter marks, and mistake "It’s" and "[1]".
PLAIN = str.maketrans("‘’“”[]", "''\"\"()")


@dataclass(frozen=True)
class Tokens:
    """All that a pipeline is shown."""

    words: tuple[str, ...]
    spaces: tuple[bool, ...]  # whether white space follows the word
    breaks: tuple[int, ...]  # the words that are known to start a sentence
    find_sentences: bool  # whether the pipeline may add to those


@dataclass(frozen=True)
class Parse:
    sentence_starts: tuple[int, ...]
    syntax: Syntax


def parse(tokens: Tokens, nlp: "Language", advance: Callable[[int], object]) -> Parse:
    """The words' sentences and syntax. `advance` is told how many more words are done."""
    is_clearnlp = "pobj" in nlp.pipe_labels["parser"]
    starts: list[int] = []
    heads: list[int] = []
    layers: list[list[str]] = [[] for _ in range(6)]
    for sentence in _sentences(tokens, nlp):
        tree = _tree(sentence)
        if is_clearnlp:
            to_universal(tree)
        starts.append(len(heads))
        for node in tree:
            heads.append(starts[-1] + node.head.index if node.head else -1)
            for layer, value in zip(layers, _labels(node), strict=True):
                layer.append(sys.intern(value))
        advance(len(tree))
    lemmas, upos, xpos, features, relations, names = map(tuple, layers)
    syntax = Syntax(lemmas, upos, xpos, features, tuple(heads), relations, names=names)
    return Parse(tuple(starts), syntax)


def _sentences(tokens: Tokens, nlp: "Language") -> "Iterator[Span]":
    from spacy.tokens import Doc

    breaks = {0, *tokens.breaks, len(tokens.words)}
    otherwise = None if tokens.find_sentences else False
    start = 0
    while start < len(tokens.words):
        end = min(start + WINDOW, len(tokens.words))
        while not tokens.find_sentences and end not in breaks:
            end += 1
        doc = Doc(
            nlp.vocab,
            words=[word.translate(PLAIN) for word in tokens.words[start:end]],
            spaces=list(tokens.spaces[start:end]),
            sent_starts=[index in breaks or otherwise for index in range(start, end)],
        )
        sentences = list(nlp(doc).sents)
        if end not in breaks and len(sentences) > 1:
            sentences.pop()  # the window cut it short, so the next one begins with it
        yield from sentences
        start += sentences[-1].end


def _tree(sentence: "Span") -> Tree:
    tree = [
        Node(
            index=index,
            word=token.lower_,
            lemma=token.lemma_ or token.text,
            upos=token.pos_,
            xpos=token.tag_,
            features=dict(token.morph.to_dict()),
            relation="root" if token.dep_ == "ROOT" else token.dep_,
            name=f"{token.ent_iob_ if index else 'B'}-{token.ent_type_}" if token.ent_type else "O",
        )
        for index, token in enumerate(sentence)
    ]
    for node, token in zip(tree, sentence, strict=True):
        if token.head.i != token.i:
            node.attach(tree[token.head.i - sentence.start])
    return tree


def _labels(node: Node) -> Sequence[str]:
    names = sorted(node.features, key=str.lower)
    features = "|".join(f"{name}={node.features[name]}" for name in names)
    return node.lemma, node.upos, node.xpos, features, node.relation, node.name
