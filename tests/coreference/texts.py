"""Small documents for the tests."""

from metaopt.coreference import BUILT_IN_FEATURES
from metaopt.corpus import Document, Mention, Syntax

NAMES = [feature.name for feature in BUILT_IN_FEATURES]


def parsed(*sentences, chains=(), **fields):
    """Each word is written word/TAG/head/relation[/features], with heads counted from 1."""
    rows, starts = [], []
    for sentence in sentences:
        starts.append(len(rows))
        for token in sentence.split():
            word, tag, head, relation, *features = token.split("/")
            head = starts[-1] + int(head) - 1 if int(head) else -1
            rows.append((word, tag, head, relation, "".join(features)))
    words, upos, heads, relations, features = zip(*rows, strict=True)
    syntax = Syntax(upos=upos, heads=heads, relations=relations, features=features)
    return Document("test", words, tuple(starts), _chains(chains), syntax=syntax, **fields)


def bracketed(text):
    """One sentence, each word written word/TAG/parse-bit."""
    words, xpos, bits = zip(*(token.split("/") for token in text.split()), strict=True)
    return Document("test", words, (0,), syntax=Syntax(xpos=xpos, parse_bits=bits))


def bare(*sentences, **fields):
    """Words alone. Mentions stand between [ and ], and each is a chain of its own."""
    words, starts, opened, spans = [], [], [], []
    for sentence in sentences:
        starts.append(len(words))
        for token in sentence.split():
            if token == "[":
                opened.append(len(words))
            elif token == "]":
                spans.append([(opened.pop(), len(words))])
            else:
                words.append(token)
    return Document("test", tuple(words), tuple(starts), _chains(spans), **fields)


def _chains(chains):
    return tuple(tuple(Mention(*span) for span in chain) for chain in chains)


def texts_of(table, document):
    return [" ".join(document.words[m.start : m.end]) for m in table.mentions[0]]


def value(table, document, feature, anaphor, antecedent):
    """A feature's value for the last mention with one text and the first with the other."""
    texts = texts_of(table, document)
    later = len(texts) - 1 - texts[::-1].index(anaphor)
    (row,) = ((table.anaphor == later) & (table.antecedent == texts.index(antecedent))).nonzero()[0]
    column = [each.name for each in table.features].index(feature)
    code, values = table.codes[row, column], table.features[column].values
    return values[code] if values else code
