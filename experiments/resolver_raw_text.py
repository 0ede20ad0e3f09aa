"""Score resolvers from raw text, with metaopt's own tokens and sentences.

    python experiments/resolver_raw_text.py ontogum/test MODEL ...

The text comes from the `# text` and `# newpar` lines of the key. Mentions are compared by their
characters, so a span is right whichever way it is divided into tokens.
"""

import re
import sys
from itertools import accumulate
from pathlib import Path

import metaopt
from metaopt import Document, Mention
from metaopt.corpus import locate


def raw_text(key: Document) -> str:
    paragraphs = re.split(r"^# newpar$", key.source.text, flags=re.MULTILINE)
    sentences = (re.findall(r"^# text = (.*)", each, re.MULTILINE) for each in paragraphs)
    return "\n\n".join(" ".join(each) for each in sentences if each)


def by_characters(document: Document) -> Document:
    """Return the document with one word for each character that is not white space."""
    words = ["".join(word.split()) for word in document.words]
    starts = [0, *accumulate(map(len, words))]
    chains = tuple(
        tuple(Mention(starts[each.start], starts[each.end]) for each in chain)
        for chain in document.chains
    )
    return Document(document.id, tuple("".join(words)), (0,), chains)


def main() -> None:
    keys = metaopt.read_corpus(locate(sys.argv[1], Path()))
    for name in sys.argv[2:]:
        responses = metaopt.load_model(name).resolve({key.id: raw_text(key) for key in keys})
        both = [list(map(by_characters, documents)) for documents in (keys, responses)]
        if any(key.words != response.words for key, response in zip(*both, strict=True)):
            sys.exit("The `# text` lines of the key differ from its words.")
        scores = metaopt.score(*both, "conll", metaopt.Matching(singletons="drop"))
        print(f"{name}: CoNLL F1 {100 * scores['conll']['f1']:.2f}")


if __name__ == "__main__":
    main()
