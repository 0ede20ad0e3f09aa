"""Find the turns of a transcript, whose lines start with a speaker's name and a colon."""

import re
from typing import NamedTuple

from metaopt.coreference.languages import Language

# Up to four words at the start of a line, with an optional time before or after them.
_TIME = r"[\[(]?\d+(?::\d\d)+[\])]?"
_LABEL = re.compile(
    rf"(?m)^[ \t]*(?:{_TIME}[ \t]+)?([^\W\d_][\w.'’-]*(?: [\w.'’-]+){{0,3}}?)(?: {_TIME})?:(?=\s)"
)


class Turn(NamedTuple):
    speaker: str
    start: int  # of the line
    name: int  # where the speaker's name starts
    speech: int  # just after the colon


def find_turns(text: str, language: Language) -> list[Turn]:
    """A single label is a speaker only if it opens a text of one paragraph."""
    turns = [
        Turn(label[1], label.start(), label.start(1), label.end())
        for label in _LABEL.finditer(text)
        if _is_speaker(label[1].split(), language)
    ]
    if len({turn.speaker for turn in turns}) > 1:
        return turns
    opens = turns and not text[: turns[0].start].strip()
    return turns if opens and not re.search(r"\n\s*\n", text.strip()) else []


def _is_speaker(words: list[str], language: Language) -> bool:
    """Only a word inside a name, such as "van", may be in lower case."""
    is_name = not (words[0][0].islower() or words[-1][0].islower())
    return is_name and language.headings.isdisjoint(map(str.lower, words))
