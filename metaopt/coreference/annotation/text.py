"""Turn raw text, or a spaCy `Doc`, into a document with syntax."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise
from typing import TYPE_CHECKING

from metaopt._utils.progress import progress_bar
from metaopt.coreference.annotation.pipelines import (
    Pipeline,
    Tokens,
    converted,
    load_pipeline,
    parse,
    pipeline_name,
)
from metaopt.coreference.annotation.turns import Turn, find_turns
from metaopt.coreference.languages import get_language
from metaopt.corpus.document import Document, Syntax

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Doc, Token

# A run of visible characters. The length limit keeps the time of spaCy's tokeniser linear.
RUN = re.compile(r"[^\s\x00-\x1f\ufeff\u200b\ud800-\udfff]{1,500}")
LINE = re.compile(r"\S(?:[^\r\n\f\u2028\u2029]*\S)?")
BLANK_LINE = re.compile(r"(?:(?>\r*\n|\r)[^\r\n]*){2}|[\f\u2029]")
SENTENCE_END = re.compile(r"""[.!?…:]["'”’»)\]]*$""")
WIDEST_WRAP = 160  # characters; in text with longer lines, each line is a paragraph


def parse_text(text: str, pipeline: Pipeline, id: str = "text") -> Document:
    """Return a document of the plain words, whose offsets point into the unchanged `text`."""
    from metaopt.coreference.annotation.markup import plain_text

    nlp, plain = load_pipeline(pipeline), plain_text(text)
    turns = find_turns(plain.text, get_language(nlp.lang or ""))
    cuts = sorted({0, *(turn.start for turn in turns), *_paragraphs(plain.text), len(plain.text)})
    offsets = [each for span in pairwise(cuts) for each in _offsets(plain.text, *span, nlp)]
    starts = [start for start, _ in offsets]
    words = tuple(plain.text[start:end] for start, end in offsets)
    spaces = (*(left[1] < right[0] for left, right in pairwise(offsets)), False)
    breaks = _words_at([*cuts, *(turn.speech for turn in turns)], starts)
    title = f"Parsing with {pipeline_name(pipeline)}"
    with progress_bar(title, len(words), unit="word", unit_scale=True) as bar:
        found = parse(Tokens(words, spaces, breaks, find_sentences=True), nlp, bar.update)
    return Document(
        id=id,
        words=words,
        sentence_starts=found.sentence_starts,
        syntax=_with_names(found.syntax, turns, starts),
        speakers=_speakers(turns, [starts[word] for word in found.sentence_starts]),
        paragraph_starts=_words_at(cuts, starts),
        text=text,
        offsets=tuple((plain.starts[start], plain.ends[end - 1]) for start, end in offsets),
    )


def reuse_parse(doc: "Doc", id: str = "text") -> Document | None:
    """Return None if the doc has no parse, or one that markup or speakers' names have misled."""
    from metaopt.coreference.annotation.markup import plain_text

    text, layers = doc.text, ("DEP", "POS")
    if not all(map(doc.has_annotation, layers)) or plain_text(text).text.split() != text.split():
        return None
    if find_turns(text, get_language(doc.lang_)):
        return None
    tokens = [token for token in doc if not token.is_space]
    starts = [token.idx for token in tokens]
    # Only the labels show that an English tree is in the ClearNLP scheme of spaCy's pipelines.
    is_clearnlp = doc.lang_ == "en" and not any(map(_is_only_universal, tokens))
    found = converted(doc.sents, is_clearnlp, lambda _: None)
    return Document(
        id=id,
        words=tuple(token.text for token in tokens),
        sentence_starts=found.sentence_starts,
        syntax=found.syntax,
        paragraph_starts=_words_at([0, *_paragraphs(text)], starts),
        text=text,
        offsets=tuple((token.idx, token.idx + len(token)) for token in tokens),
    )


def _is_only_universal(token: "Token") -> bool:
    return ":" in token.dep_ or token.dep_ in ("obj", "obl", "cop", "flat")


def _words_at(places: Sequence[int], starts: Sequence[int]) -> tuple[int, ...]:
    """Return the words that come first after these characters."""
    return tuple(sorted({bisect_left(starts, place) for place in places} - {len(starts)}))


def _with_names(syntax: Syntax, turns: Sequence[Turn], starts: Sequence[int]) -> Syntax:
    """Tag the speakers' labels as names. Without a sentence around them, a tagger guesses."""
    upos, xpos = list(syntax.upos or ()), list(syntax.xpos or ())
    for turn in turns:
        for word in range(*(bisect_left(starts, turn.name + n) for n in (0, len(turn.speaker)))):
            if upos[word] not in ("PROPN", "NUM", "PUNCT"):
                upos[word], xpos[word] = "PROPN", "NNP"
    return replace(syntax, upos=tuple(upos), xpos=tuple(xpos))


def _speakers(turns: Sequence[Turn], places: Sequence[int]) -> tuple[str, ...] | None:
    names, starts = ["", *(turn.speaker for turn in turns)], [turn.start for turn in turns]
    return tuple(names[bisect_right(starts, place)] for place in places) if turns else None


def _paragraphs(text: str) -> Iterator[int]:
    """A paragraph starts after a blank line, or a line break that is not due to line wrapping."""
    lines = list(LINE.finditer(text))
    widths = sorted(len(line[0]) for line in lines)
    for line, following in pairwise(lines):
        width = widths[len(widths) * 9 // 10]  # the 90th percentile ignores a few long URLs
        is_blank = BLANK_LINE.search(text, line.end(), following.start())
        if is_blank or _ends_paragraph(line[0], following[0], width):
            yield following.start()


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
            # spaCy takes the end of "so am I." for an initial.
            is_pronoun = token.text == "I." and token.i > 0 and token.nbor(-1).is_lower
            for word in ("I", ".") if is_pronoun else token.text.split():
                start = text.index(word, start) + len(word)
                yield start - len(word), start
