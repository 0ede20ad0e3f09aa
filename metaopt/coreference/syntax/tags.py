"""Universal tags and features, from Penn tags, from CGN tags, or from the bare words."""

import re
from collections.abc import Sequence
from functools import lru_cache

from metaopt.coreference.languages import Language

Tagged = tuple[str, str]  # the tag and its features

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


@lru_cache(maxsize=4096)
def from_fine_tag(tag: str) -> Tagged:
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


def from_words(words: Sequence[str], language: Language) -> list[Tagged]:
    """Closed classes come from the word lists, names from capitals. The rest count as nouns."""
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
