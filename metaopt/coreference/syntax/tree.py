"""A document's words with Universal Dependencies tags and arcs."""

from collections.abc import Sequence
from itertools import pairwise

from metaopt.coreference.languages import Language
from metaopt.coreference.syntax.brackets import Converter
from metaopt.coreference.syntax.tags import from_fine_tag, from_words
from metaopt.corpus.document import Document, Mention


class Tree:
    """Every layer is filled, by a guess where the document lacks it. It holds no chains."""

    def __init__(self, document: Document, language: Language) -> None:
        syntax, size = document.syntax, len(document.words)
        self.language = language
        self.words = document.words
        self.lower = [word.lower() for word in document.words]
        self.sentences = list(pairwise((*document.sentence_starts, size)))
        self.sentence = [n for n, (a, b) in enumerate(self.sentences) for _ in range(a, b)]
        self.tags, self.features = _tags(document, language)
        self.fine_tags: Sequence[str] = syntax.xpos or self.tags
        self.names: Sequence[str] = syntax.names or ("O",) * size
        self.lemmas = [
            lower if lemma in ("", "_", "-") else lemma.lower()
            for lower, lemma in zip(self.lower, syntax.lemmas or self.lower, strict=True)
        ]
        self.heads: Sequence[int] = syntax.heads or (-1,) * size
        self.relations: Sequence[str] = syntax.relations or ("dep",) * size
        self.parsed = syntax.heads is not None or syntax.parse_bits is not None
        if syntax.heads is None and syntax.parse_bits is not None:
            converter = Converter(self.lower, self.tags, self.features, language.copulas)
            self.heads, self.relations = converter.convert(syntax.parse_bits, self.sentences)
        self.children: list[list[int]] = [[] for _ in range(size)]
        for word, head in enumerate(self.heads):
            if head >= 0:
                self.children[head].append(word)
        self._measure()

    def _measure(self) -> None:
        """Find each word's depth, and its subtree's extent without outer punctuation."""
        size = len(self.words)
        self.depth = [0] * size
        self.first, self.last = list(range(size)), list(range(size))
        top_down = [word for word, head in enumerate(self.heads) if head < 0]
        for word in top_down:
            for child in self.children[word]:
                self.depth[child] = self.depth[word] + 1
                top_down.append(child)
        for word in reversed(top_down):
            head = self.heads[word]
            if head >= 0 and self.tags[word] != "PUNCT":
                if self.first[word] < self.first[head]:
                    self.first[head] = self.first[word]
                if self.last[word] > self.last[head]:
                    self.last[head] = self.last[word]

    def child(self, word: int, relation: str) -> int:
        """The first dependent whose relation starts so, or -1."""
        for child in self.children[word]:
            if self.relations[child].startswith(relation):
                return child
        return -1

    def head_of(self, mention: Mention) -> int:
        """The highest word of a span; for a zero mention, the word before it."""
        if mention.end - mention.start <= 1:
            return mention.start if mention.end > mention.start else max(mention.start - 1, 0)
        words = [word for word in range(mention.start, mention.end) if word not in mention.gaps]
        words = [word for word in words if self.tags[word] != "PUNCT"] or words
        if self.parsed:
            return min(words, key=self.depth.__getitem__)
        for word in words[:-1]:  # the last noun before whatever modifies it from the right
            ends = self.tags[word + 1] in ("ADP", "CCONJ", "PRON") or self.lower[word + 1] == ","
            if ends and self.tags[word] in ("NOUN", "PROPN"):
                return word
        return words[-2] if len(words) > 1 and self.tags[words[-1]] == "PART" else words[-1]


def _tags(document: Document, language: Language) -> tuple[Sequence[str], Sequence[str]]:
    syntax = document.syntax
    if syntax.upos and syntax.features:
        return syntax.upos, syntax.features
    tagged = [from_fine_tag(tag) for tag in syntax.xpos or ()]
    if 2 * sum(tag != "X" for tag, _ in tagged) <= len(tagged):  # no tags, or an unknown set
        tagged = from_words(document.words, language)
    return syntax.upos or [tag for tag, _ in tagged], [features for _, features in tagged]
