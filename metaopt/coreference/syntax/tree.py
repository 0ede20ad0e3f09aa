"""A document's words with Universal Dependencies tags and arcs."""

from collections.abc import Sequence
from itertools import pairwise

from metaopt.coreference.languages import Language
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
        self.tags: Sequence[str] = syntax.upos or ("NOUN",) * size
        self.fine_tags: Sequence[str] = syntax.xpos or self.tags
        self.features: Sequence[str] = syntax.features or ("",) * size
        self.names: Sequence[str] = syntax.names or ("O",) * size
        self.lemmas = [x.lower() for x in syntax.lemmas] if syntax.lemmas else self.lower
        self.heads: Sequence[int] = syntax.heads or (-1,) * size
        self.relations: Sequence[str] = syntax.relations or ("dep",) * size
        self.parsed = syntax.heads is not None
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
        return min(words, key=lambda word: (self.tags[word] == "PUNCT", self.depth[word]))
