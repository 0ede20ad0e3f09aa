"""Split raw text into paragraphs and words, and parse it into a document."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import TYPE_CHECKING

from metaopt._utils.progress import progress_bar
from metaopt.coreference.annotation.pipelines import Tokens, load_pipeline, parse
from metaopt.corpus.document import Document

if TYPE_CHECKING:
    from spacy.language import Language

# A run of visible characters. The length limit keeps the time of spaCy's tokeniser linear.
RUN = re.compile(r"[^\s\x00-\x1f\ufeff\u200b\ud800-\udfff]{1,500}")
LINE = re.compile(r"\S(?:[^\r\n\f\u2028\u2029]*\S)?")
BLANK_LINE = re.compile(r"(?:(?>\r*\n|\r)[^\r\n]*){2}|[\f\u2029]")
SENTENCE_END = re.compile(r"""[.!?…:]["'”’»)\]]*$""")
WIDEST_WRAP = 160  # characters; in text with longer lines, each line is a paragraph


def parse_text(text: str, pipeline: str, id: str = "text") -> Document:
    """Return a document without chains, whose offsets point into the unchanged `text`."""
    nlp = load_pipeline(pipeline)
    offsets: list[tuple[int, int]] = []
    paragraph_starts = []
    for start, end in _paragraphs(text):
        if paragraph := list(_offsets(text, start, end, nlp)):
            paragraph_starts.append(len(offsets))
            offsets += paragraph
    words = tuple(text[start:end] for start, end in offsets)
    spaces = (*(left[1] < right[0] for left, right in pairwise(offsets)), False)
    tokens = Tokens(words, spaces, tuple(paragraph_starts), find_sentences=True)
    with progress_bar(f"Parsing with {pipeline}", len(words), unit="word", unit_scale=True) as bar:
        found = parse(tokens, nlp, bar.update)
    return Document(
        id=id,
        words=words,
        sentence_starts=found.sentence_starts,
        syntax=found.syntax,
        paragraph_starts=tokens.breaks,
        text=text,
        offsets=tuple(offsets),
    )


def _paragraphs(text: str) -> Iterator[tuple[int, int]]:
    """A paragraph ends at a blank line, or at a line break that is not due to line wrapping."""
    lines = list(LINE.finditer(text))
    widths = sorted(len(line[0]) for line in lines)
    start = 0
    for line, following in pairwise(lines):
        width = widths[len(widths) * 9 // 10]  # the 90th percentile ignores a few long URLs
        is_blank = BLANK_LINE.search(text, line.end(), following.start())
        if is_blank or _ends_paragraph(line[0], following[0], width):
            yield start, line.end()
            start = following.start()
    yield start, len(text)


def _ends_paragraph(line: str, following: str, width: int) -> bool:
    if following[0].islower():
        return False
    if width > WIDEST_WRAP:
        return True
    had_room = len(line) + len(following.split()[0]) < 0.8 * width
    return had_room and SENTENCE_END.search(line) is not None


def _offsets(text: str, start: int, end: int, nlp: "Language") -> Iterator[tuple[int, int]]:
    """Yield the character offsets of the words. The text is tokenised in batches."""
    runs = RUN.finditer(text, start, end)
    while batch := [run[0] for run in islice(runs, 1000)]:
        for token in nlp.tokenizer(" ".join(batch)):
            for word in token.text.split():
                start = text.index(word, start) + len(word)
                yield start - len(word), start
