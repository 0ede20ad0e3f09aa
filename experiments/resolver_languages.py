"""Write the training, dev and test documents of five languages.

    python experiments/resolver_languages.py

Training and dev sets are cut to a size that a CPU encodes in minutes.
"""

from pathlib import Path

import numpy as np

import metaopt
from metaopt import Document
from metaopt._utils.folders import corpora_folder

OUT = Path(__file__).with_name("samples")
TRAIN_WORDS, DEV_WORDS, TEST_WORDS = 40_000, 6_000, 25_000
WITH_SPLITS = {"german": "de_potsdamcc", "norwegian": "no_bokmaalnarc", "spanish": "es_ancora"}


def read(corpus: str, part: str) -> list[Document]:
    return metaopt.read_corpus(corpora_folder() / "languages" / corpus / f"{part}.conllu.xz")


def draw(documents: list[Document], words: int) -> tuple[list[Document], list[Document]]:
    """Return random documents with at least this many words, and the other documents."""
    shuffled = [documents[i] for i in np.random.default_rng(0).permutation(len(documents))]
    count = np.searchsorted(np.cumsum([len(each.words) for each in shuffled]), words) + 1
    return shuffled[:count], shuffled[count:]


def write(language: str, train: list[Document], dev: list[Document], test: list[Document]) -> None:
    parts = {"train": draw(train, TRAIN_WORDS)[0], "dev": draw(dev, DEV_WORDS)[0], "test": test}
    suffix = "conll" if train[0].syntax.parse_bits else "conllu"  # CoNLL-U holds no phrases
    for part, documents in parts.items():
        metaopt.write_corpus(documents, OUT / f"{language}-{part}.{suffix}")
        words = sum(len(each.words) for each in documents)
        print(f"{language} {part}: {len(documents)} documents, {words:,} words")


def main() -> None:
    OUT.mkdir(exist_ok=True)
    for language, corpus in WITH_SPLITS.items():
        write(language, *(read(corpus, part) for part in ("train", "dev", "test")))
    dev, train = draw(read("fr_democrat", "dev"), DEV_WORDS)
    write("french", train, dev, read("fr_democrat", "test"))
    test, rest = draw(metaopt.read_corpus(corpora_folder() / "openboek"), TEST_WORDS)
    dev, train = draw(rest, DEV_WORDS)
    write("dutch", train, dev, test)


if __name__ == "__main__":
    main()
