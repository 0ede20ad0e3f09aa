"""Resolving raw text against parsing it with spaCy, for one document of growing length.

    python experiments/benchmarks/resolve.py MODEL [--corpus NAME] [--words N ...]

The text is the corpus's words, joined. The resolver's time includes its own parse and any
encoder, with an empty cache. spaCy's time is that of its own `nlp.pipe` over the paragraphs.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import spacy
from common import peak_megabytes
from threadpoolctl import threadpool_limits

import metaopt
from metaopt._utils.formatting import text_table
from metaopt.corpus import locate

SENTENCES = 5  # in a paragraph


def paragraphs(documents: list[metaopt.Document], words: int) -> list[str]:
    texts = []
    for document in documents:
        for first in range(0, len(sentences := document.sentences), SENTENCES):
            some = sentences[first : first + SENTENCES]
            own = document.words[some[0].start : some[-1].stop][:words]
            texts.append(" ".join(own))
            if not (words := words - len(own)):
                return texts
    raise SystemExit("The corpus has too few words.")


def measure(work: Callable[[], object]) -> tuple[float, float]:
    """Return CPU seconds and megabytes."""
    with tempfile.TemporaryDirectory() as os.environ["METAOPT_CACHE"]:
        start = time.process_time()
        megabytes = peak_megabytes(work)
        return time.process_time() - start, megabytes


def parse(nlp: spacy.Language, texts: list[str]) -> None:
    for _ in nlp.pipe(texts):
        pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a model that was trained with `annotate`, such as en")
    parser.add_argument("--corpus", default="gum/train")
    parser.add_argument("--words", type=int, nargs="+", default=[1000, 10_000, 100_000])
    arguments = parser.parse_args()

    documents = metaopt.read_corpus(locate(arguments.corpus, Path()))
    model = metaopt.load_model(arguments.model)
    nlp = spacy.load(model.reader.settings.pipeline)
    rows = []
    with threadpool_limits(1):
        measure(partial(model.resolve, "\n\n".join(paragraphs(documents, 100))))  # loads all parts
        for words in arguments.words:
            texts = paragraphs(documents, words)
            parsing, _ = measure(partial(parse, nlp, texts))
            resolving, megabytes = measure(partial(model.resolve, "\n\n".join(texts)))
            figures = (words, words / parsing, words / resolving, megabytes)
            rows.append([*(f"{each:,.0f}" for each in figures), f"{resolving / parsing:.1f}"])
    print(f"{arguments.model}; CPU time on one thread")
    print(text_table(["Words", "spaCy, words/s", "metaopt, words/s", "MB", "Time / spaCy's"], rows))


if __name__ == "__main__":
    main()
