"""Extract the strings that matching features compare. Each is hashed, with 0 for a missing one."""

from typing import NamedTuple

from metaopt.coreference.categories import Modification, text_id
from metaopt.coreference.syntax.tree import Tree

SET_SIZE = 6  # how many content words, and how many modifiers, are kept for a mention
STEM_LENGTH = 5

_CONTENT = ("NOUN", "PROPN", "ADJ", "NUM", "VERB", "X", "SYM")


class Strings(NamedTuple):
    text: int  # without determiners, punctuation and case markers
    core: int  # like `text`, but only up to the head or the end of the name
    lemma: int  # of the head
    stem: int
    synonyms: int
    name: int  # without titles
    first_name: int
    last_name: int
    title: int
    initials: int
    acronym: int
    numeral: int
    modification: int
    possessor: int  # the index of its head word, or -1


def proper_name(tree: Tree, start: int, end: int, head: int) -> list[int]:
    """Return the capitalised words around the head, if the head is a proper noun."""
    if tree.tags[head] != "PROPN":
        return []

    def belongs(word: int) -> bool:
        titled = tree.lower[word].rstrip(".") in tree.language.titles
        named = tree.tags[word] == "PROPN" or tree.relations[word] == "flat"
        capital = tree.words[word][:1].isupper() and tree.tags[word] in ("NOUN", "ADJ", "VERB")
        return (titled or named or capital) and tree.relations[word] != "appos"

    first = last = head
    while first > start and belongs(first - 1):
        first -= 1
    while last + 1 < end and belongs(last + 1):
        last += 1
    return list(range(first, last + 1))


def without_titles(tree: Tree, name: list[int]) -> list[int]:
    return [word for word in name if tree.lower[word].rstrip(".") not in tree.language.titles]


def mention_strings(
    tree: Tree, start: int, end: int, head: int, name: list[int]
) -> tuple[Strings, list[int], list[int]]:
    """Return the strings, the set of content words and the set of modifiers, padded with 0."""
    language, lower, tags = tree.language, tree.lower, tree.tags
    kept = [w for w in range(start, end) if w == head or tags[w] not in ("DET", "PUNCT", "PART")]
    core_end = name[-1] if name else head
    lemma = tree.lemmas[head]
    parts = [lower[word] for word in without_titles(tree, name)]
    title = lower[name[0]].rstrip(".") if len(parts) < len(name) else ""
    parts = parts or [lower[word] for word in name]
    full_name = " ".join(parts)
    content = [word for word in kept if tags[word] in _CONTENT]
    capitals = [tree.words[word][0] for word in content if tree.words[word][:1].isupper()]
    initials = capitals if len(capitals) > 1 else [lower[w][:1] for w in content if w <= core_end]
    abbreviated = tree.words[head].removesuffix("s")
    modifiers = [word for word in content if word != head and word not in name]
    strings = Strings(
        text=text_id(" ".join([lower[word] for word in kept])),
        core=text_id(" ".join([lower[word] for word in kept if word <= core_end])),
        lemma=text_id(lemma),
        stem=text_id(lemma[:STEM_LENGTH]),
        synonyms=text_id(language.synonyms.get(lemma, "")),
        name=text_id(language.aliases.get(full_name, full_name)),
        first_name=text_id(language.aliases.get(parts[0], parts[0])) if parts else 0,
        last_name=text_id(language.aliases.get(parts[-1], parts[-1])) if parts else 0,
        title=text_id(title),
        initials=text_id("".join(initials).lower()) if len(initials) > 1 else 0,
        acronym=text_id(abbreviated.replace(".", "").lower()) if abbreviated.isupper() else 0,
        numeral=text_id(" ".join([lower[word] for word in content if tags[word] == "NUM"])),
        modification=_modification(tree, start, end, head, modifiers),
        possessor=next((w for w in kept if tree.heads[w] == head and _possesses(tree, w)), -1),
    )
    return strings, _lemma_set(tree, content), _lemma_set(tree, modifiers)


def _possesses(tree: Tree, word: int) -> bool:
    return tree.relations[word].endswith(":poss")


def _modification(tree: Tree, start: int, end: int, head: int, modifiers: list[int]) -> int:
    before = tree.lower[start:head]
    if not tree.language.contrasting.isdisjoint(before):
        return Modification.CONTRASTING
    if not tree.language.anaphoric.isdisjoint(before):
        return Modification.ANAPHORIC
    if not modifiers:
        return Modification.NONE
    after = [tree.relations[word] for word in tree.children[head] if head < word < end]
    if "appos" in after:
        return Modification.APPOSITION
    if "acl" in after or "acl:relcl" in after:
        return Modification.CLAUSE_AFTER
    return Modification.PHRASE_AFTER if modifiers[-1] > head else Modification.BEFORE


def _lemma_set(tree: Tree, words: list[int]) -> list[int]:
    aliases = tree.language.aliases
    lemmas = dict.fromkeys([aliases.get(tree.lemmas[word], tree.lemmas[word]) for word in words])
    ids = [text_id(lemma) for lemma in lemmas][:SET_SIZE]
    return ids + [0] * (SET_SIZE - len(ids))
