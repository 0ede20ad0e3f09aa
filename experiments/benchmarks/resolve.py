"""Resolving parsed text against parsing it with spaCy, for one document of growing length.

    python experiments/benchmarks/resolve.py MODEL [--corpus FOLDER] [--words N ...]

The text is that of GUM's training documents, joined. spaCy's time is that of its own
`nlp.pipe` over the paragraphs, without metaopt's conversion of the trees.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import spacy
from common import GUM, peak_megabytes
from threadpoolctl import threadpool_limits

import metaopt
from metaopt._utils.formatting import text_table
from metaopt.coreference.annotation import parse_text

PIPELINE = "en_core_web_sm"


def paragraphs(corpus: Path, words: int) -> Iterator[str]:
    """Running text, from the `# text` lines of CoNLL-U files."""
    for path in sorted(corpus.glob("*.conllu")):
        sentences: list[str] = []
        for line in [*path.read_text("utf-8").split("\n"), "# newpar"]:
            words -= line.partition("\t")[0].isdecimal()
            if line.startswith("# text = "):
                sentences.append(line.removeprefix("# text = "))
            elif sentences and (line.startswith("# newpar") or words <= 0):
                yield " ".join(sentences)
                sentences = []
                if words <= 0:
                    return


def cpu_seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an English model with predicted mentions")
    parser.add_argument("--corpus", type=Path, default=GUM / "train")
    parser.add_argument("--words", type=int, nargs="+", default=[1000, 10_000, 30_000, 100_000])
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()

    model, nlp = without_parsing(metaopt.load_model(arguments.model)), spacy.load(PIPELINE)
    model.resolve(parse_text("Anna met her aunt. She waved.", PIPELINE))  # loads the kernels
    rows = []
    for words in arguments.words:
        texts = list(paragraphs(arguments.corpus, words))
        document = parse_text("\n\n".join(texts), PIPELINE)
        parsing = cpu_seconds(partial(parse, nlp, texts), arguments.repeats)
        resolving = cpu_seconds(partial(model.resolve, document), arguments.repeats)
        megabytes = peak_megabytes(partial(model.resolve, document))
        size = len(document.words)
        figures = (parsing, resolving, resolving / parsing, 1e6 * resolving / size, megabytes)
        rows.append([f"{size:,}", *(f"{figure:.2f}" for figure in figures)])
    print(f"{model}, window {model.reader.settings.window}; CPU seconds on one thread")
    print(text_table(["Words", "spaCy", "Resolve", "Resolve / spaCy", "µs a word", "MB"], rows))


def parse(nlp: spacy.Language, texts: list[str]) -> None:
    for _ in nlp.pipe(texts):
        pass


def without_parsing(model: metaopt.Model) -> metaopt.Model:
    """A model trained with `annotate` would parse the parsed document again."""
    settings = replace(model.reader.settings, pipeline=None)
    return replace(model, reader=replace(model.reader, settings=settings))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
