"""Score resolvers from raw text, with metaopt's own tokens and sentences.

    python experiments/resolver_raw_text.py ontogum/test MODEL ...

The text comes from the `# text` and `# newpar` lines of the key. Mentions are compared by their
characters, so a span is right whichever way it is divided into tokens.
"""

import re
import sys

import metaopt
from metaopt import Document, Mention


def raw_text(key: Document) -> str:
    paragraphs = re.split(r"^# newpar$", key.source.text, flags=re.MULTILINE)
    sentences = (re.findall(r"^# text = (.*)", each, re.MULTILINE) for each in paragraphs)
    return "\n\n".join(" ".join(each) for each in sentences if each)


def by_characters(document: Document, text: str) -> Document:
    """Return the document with one word for each character of the text."""
    offsets, end = list(document.offsets or ()), 0
    for word in () if offsets else document.words:
        if not (found := re.compile(r"\s*".join(map(re.escape, word))).search(text, end)):
            sys.exit(f"{document.name}: the `# text` lines differ from the words.")
        offsets.append(found.span())
        end = found.end()
    chains = tuple(
        tuple(Mention(offsets[each.start][0], offsets[each.end - 1][1]) for each in chain)
        for chain in document.chains
    )
    return Document(document.id, tuple(text), (0,), chains)


def main() -> None:
    keys = metaopt.read_corpus(sys.argv[1])
    texts = {key.id: raw_text(key) for key in keys}
    for name in sys.argv[2:]:
        responses = metaopt.load_model(name).resolve(texts)
        both = [list(map(by_characters, side, texts.values())) for side in (keys, responses)]
        scores = metaopt.score(*both, "conll", metaopt.Matching(singletons="drop"))
        print(f"{name}: CoNLL F1 {100 * scores['conll']['f1']:.2f}")


if __name__ == "__main__":
    main()
