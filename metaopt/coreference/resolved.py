"""A resolved document, and its text with each pronoun replaced."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace

from metaopt.coreference.categories import Form, Role, Type
from metaopt.coreference.languages import UNDETERMINED, WITH_WORD_LISTS, get_language
from metaopt.coreference.mentions.agreement import agreement
from metaopt.coreference.mentions.grammar import grammar
from metaopt.coreference.mentions.wording import proper_name
from metaopt.coreference.syntax.tree import Tree
from metaopt.corpus import Chain, Document, Mention
from metaopt.corpus.document import text_and_offsets

_PERSONAL = (Form.FIRST, Form.FIRST_PLURAL, Form.SECOND, Form.HE, Form.SHE, Form.IT, Form.THEY)
_ASIDES = (",", "(", "—", "–", ":")
_MAX_NESTING = 3  # as in "her brother's wife"


@dataclass(frozen=True, eq=False, repr=False)
class Resolved(Document):
    """What `Model.resolve` returns: a `Document` with the predicted chains."""

    language: str = UNDETERMINED

    @classmethod
    def of(cls, document: Document, chains: tuple[Chain, ...], language: str) -> "Resolved":
        parts = {field.name: getattr(document, field.name) for field in fields(Document)}
        return replace(cls(**parts), chains=chains, language=language)

    @property
    def resolved_text(self) -> str:
        """The text, with each personal or possessive pronoun replaced by its chain's main mention.

        That is the chain's first name, or else its first noun phrase. Reflexives stay.
        """
        return _Replacer(self).replaced_text()


class _Replacer:
    def __init__(self, document: Resolved) -> None:
        self._tree = Tree(document, get_language(document.language))
        self._text, self._offsets = text_and_offsets(document)
        self._main_of = dict(each for chain in document.chains for each in self._pronouns(chain))

    def replaced_text(self) -> str:
        parts, done = [], 0
        for word in sorted(self._main_of):
            start, end = self._offsets[word]
            parts += [self._text[done:start], self._replacement(word)]
            done = end
        return "".join([*parts, self._text[done:]])

    def _replacement(self, pronoun: int, depth: int = 0) -> str:
        tree, main, text = self._tree, self._main_of[pronoun], ""
        for word in main:
            gap = self._text[self._offsets[word - 1][1] : self._offsets[word][0]]
            is_nested = word in self._main_of and depth < _MAX_NESTING
            text += " " * (word > main[0] and any(map(str.isspace, gap)))
            text += self._replacement(word, depth + 1) if is_nested else tree.words[word]
        if self._opens_sentence(pronoun):
            text = text[0].upper() + text[1:]
        elif self._opens_sentence(main[0]) and self._is_common_word(main[0]):
            text = text[0].lower() + text[1:]
        if tree.language.code in WITH_WORD_LISTS and self._is_possessive(pronoun):
            text += "'" if text.endswith("s") and "Plur" in tree.features[main[-1]] else "'s"
        return text

    def _pronouns(self, chain: Chain) -> Iterator[tuple[int, range]]:
        """Yield each pronoun to replace, with the words of the main mention."""
        tree, pronouns, others = self._tree, [], []
        for mention in chain:
            start, end, head = mention.start, mention.end, tree.head_of(mention)
            if start == end:
                continue
            found = agreement(tree, start, end, head, proper_name(tree, start, end, head))
            if found.type != Type.PRONOUN and found.form != Form.CLAUSE:
                others.append((found.type != Type.PROPER, mention, head, found.form))
            elif found.form in _PERSONAL and end - start == 1 and tree.words[start][0].isalpha():
                pronouns.append(start)
        if others:
            main = self._core(*min(others)[1:])
            for word in pronouns:
                if word not in main and grammar(tree, word, word + 1, word).role != Role.REFLEXIVE:
                    yield word, main

    def _core(self, mention: Mention, head: int, form: int) -> range:
        """Leave out an aside or a relative clause after the head, and a final "'s"."""
        tree, end = self._tree, mention.end
        if form != Form.COORDINATION:
            clauses = [tree.first[w] for w in tree.children[head] if "relcl" in tree.relations[w]]
            cuts = (w for w in range(head + 1, end) if w in clauses or tree.words[w] in _ASIDES)
            end = next(cuts, end)
        return range(mention.start, end - (end - 1 > head and tree.tags[end - 1] == "PART"))

    def _opens_sentence(self, word: int) -> bool:
        tree = self._tree
        if tree.words[word] != "I":
            return tree.words[word][0].isupper()
        start = tree.sentences[tree.sentence[word]][0]
        return word == start or tree.words[word - 1] in ('"', "“")

    def _is_common_word(self, word: int) -> bool:
        is_plain = word not in self._main_of and not any(
            map(str.isupper, self._tree.words[word][1:])
        )
        return is_plain and self._tree.tags[word] in ("DET", "PRON", "NOUN", "NUM")

    def _is_possessive(self, word: int) -> bool:
        tree = self._tree
        is_free = tree.lower[word] in ("mine", "yours", "hers", "ours", "theirs")
        return is_free or grammar(tree, word, word + 1, word).role == Role.POSSESSOR
