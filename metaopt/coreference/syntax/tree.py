"""A document's Universal Dependencies tags and tree, converted or guessed where it lacks them."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from metaopt.coreference.languages import Language
from metaopt.coreference.syntax.brackets import DependencyConverter
from metaopt.corpus.document import Document, Mention

Tagged = tuple[str, str]  # the tag and its features

# Unlike UD, the schemes of ParZu, TIGER and Stanford make a preposition the head of its phrase.
_OBJECT_OF_PREPOSITION = ("pn", "nk", "pobj")
_PENN = {
    tag: universal
    for universal, tags in {
        "NOUN": "NN NNS FW",
        "PROPN": "NNP NNPS",
        "PRON": "PRP PRP$ WP WP$ WDT EX",
        "DET": "DT PDT",
        "ADJ": "JJ JJR JJS AFX",
        "NUM": "CD",
        "VERB": "VB VBD VBG VBN VBP VBZ",
        "AUX": "MD",
        "ADP": "IN TO RP",
        "ADV": "RB RBR RBS WRB",
        "CCONJ": "CC",
        "PART": "POS",
        "INTJ": "UH",
        "SYM": "$ # SYM",
        "PUNCT": ". , : `` '' -LRB- -RRB- HYPH NFP",
    }.items()
    for tag in tags.split()
}
_PENN_FEATURES = {
    "NN": "Number=Sing",
    "NNP": "Number=Sing",
    "NNS": "Number=Plur",
    "NNPS": "Number=Plur",
    "PRP$": "Poss=Yes",
    "WP$": "Poss=Yes|PronType=Rel",
    "WP": "PronType=Rel",
    "WDT": "PronType=Rel",
}
_CGN = {
    "N": "NOUN", "VNW": "PRON", "LID": "DET", "ADJ": "ADJ", "TW": "NUM", "WW": "VERB", "VZ": "ADP",
    "BW": "ADV", "VG": "SCONJ", "TSW": "INTJ", "LET": "PUNCT", "SPEC": "X",
}  # fmt: skip
_CGN_REFINED = {
    "eigen": "PROPN", "deeleigen": "PROPN", "neven": "CCONJ", "adv-pron": "ADV", "rang": "ADJ",
}  # fmt: skip
_CGN_FEATURES = {
    "ev": "Number=Sing", "mv": "Number=Plur", "mv-n": "Number=Plur", "onz": "Gender=Neut",
    "zijd": "Gender=Com", "bez": "Poss=Yes", "nomin": "Case=Nom", "obl": "Case=Acc",
    "betr": "PronType=Rel", "refl": "Reflex=Yes",
}  # fmt: skip


class Tree:
    """The syntax of a whole document, as lists indexed by word. It contains no chains."""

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
            converter = DependencyConverter(self.lower, self.tags, self.features, language.copulas)
            self.heads, self.relations = converter.convert(syntax.parse_bits, self.sentences)
        self.children: list[list[int]] = [[] for _ in range(size)]
        for word, head in enumerate(self.heads):
            if head >= 0:
                self.children[head].append(word)
        self._find_depths_and_extents()

    def _find_depths_and_extents(self) -> None:
        """The extent of a subtree excludes the punctuation at its edges."""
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
        """Return the first dependent whose relation starts with this prefix, or -1."""
        for child in self.children[word]:
            if self.relations[child].startswith(relation):
                return child
        return -1

    def head_of(self, mention: Mention) -> int:
        """Return the highest word of a span, or the preceding word for a zero mention."""
        if mention.end - mention.start <= 1:
            return mention.start if mention.end > mention.start else max(mention.start - 1, 0)
        words = [word for word in range(mention.start, mention.end) if word not in mention.gaps]
        words = [word for word in words if self.tags[word] != "PUNCT"] or words
        if self.parsed:
            head = min(words, key=self.depth.__getitem__)
            if self.tags[head] != "ADP":
                return head
            return next((w for w in words if self.relations[w] in _OBJECT_OF_PREPOSITION), head)
        for word in words[:-1]:  # the last noun before a postmodifier
            ends = self.tags[word + 1] in ("ADP", "CCONJ", "PRON") or self.lower[word + 1] == ","
            if ends and self.tags[word] in ("NOUN", "PROPN"):
                return word
        return words[-2] if len(words) > 1 and self.tags[words[-1]] == "PART" else words[-1]


def _tags(document: Document, language: Language) -> tuple[Sequence[str], Sequence[str]]:
    syntax = document.syntax
    if syntax.upos and syntax.features:
        return syntax.upos, syntax.features
    tagged = [_from_fine_tag(tag) for tag in syntax.xpos or ()]
    if 2 * sum(tag != "X" for tag, _ in tagged) <= len(tagged):  # no tags, or an unknown set
        tagged = _from_words(document.words, language)
    return syntax.upos or [tag for tag, _ in tagged], [features for _, features in tagged]


@lru_cache(maxsize=4096)
def _from_fine_tag(tag: str) -> Tagged:
    """Convert a Penn or CGN tag to a universal tag and features."""
    if tag in _PENN:
        return _PENN[tag], _PENN_FEATURES.get(tag, "")
    category, *details = re.split(r"[][(),|]", tag)
    universal = next((_CGN_REFINED[d] for d in details if d in _CGN_REFINED), None)
    if category == "VNW" and "prenom" in details and "bez" not in details:
        universal = "DET"
    if category in ("ADJ", "WW") and "nom" in details:
        universal = "NOUN"
    features = "|".join(_CGN_FEATURES[d] for d in details if d in _CGN_FEATURES)
    return universal or _CGN.get(category, "X"), features


def _from_words(words: Sequence[str], language: Language) -> list[Tagged]:
    """Guess tags from word lists and capitalisation. All other words are tagged as nouns."""
    uncapitalised = set(filter(str.islower, words))

    def guess(word: str) -> Tagged:
        lower = word.lower()
        if lower in language.conjunctions:
            return "CCONJ", ""
        if not any(map(str.isalnum, word)):
            return "PUNCT", ""
        if lower in ("'s", "’s"):
            return "PART", ""
        for tag, listed in (
            ("PRON", language.pronouns),
            ("DET", language.determiners),
            ("ADP", language.prepositions),
            ("AUX", language.copulas),
        ):
            if lower in listed:
                return tag, ""
        if word[0].isdigit():
            return "NUM", ""
        if word[0].isupper() and lower not in uncapitalised:
            return "PROPN", ""
        plural = re.search(language.plural_pattern, lower)
        return "NOUN", "Number=Plur" if plural else "Number=Sing"

    guesses = {word: guess(word) for word in set(words)}
    return [guesses[word] for word in words]
