"""Parse numbers with a decimal point or comma, thousands separators, percent or currency signs."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice

import numpy as np
from numpy.typing import NDArray

_PLAIN = {
    mark: re.compile(rf"[-+]?(\d+([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?") for mark in ".,"
}
_THOUSANDS = {".": r"[,\s'’]", ",": r"[.\s'’]"}
_UNIT = re.compile(r"\s*[$¢-¥฿\u20a0-\u20c0%]\s*")  # percent, and the currency signs
_ACCOUNTING_NEGATIVE = re.compile(r"\((.*)\)|(.*\d)-")  # (3) or 3-
AMBIGUOUS = re.compile(r"\W*[1-9]\d{0,2}([.,])\d{3}\W*")  # a number with either mark
_MAX_LENGTH = 100  # of a number with a unit or separators; the patterns are slow on long text
_VOTES = 100


def parse(texts: Iterable[object], decimal: str) -> NDArray[np.float64]:
    """Parse each text with this decimal mark. A text that is not a number gives NaN."""
    known: dict[str, float] = {}
    numbers = [
        known[text] if text in known else known.setdefault(text, _number(text, decimal))
        for text in map(str, texts)
    ]
    return np.array(numbers, np.float64)


def is_number(text: str) -> bool:
    return any(math.isfinite(_number(text, mark)) for mark in ".,")


def is_money(text: str) -> bool:
    return "%" not in text and bool(_UNIT.search(text))


def shown_mark(texts: Iterable[str]) -> str | None:
    """Return the decimal mark that most texts need to be numbers, or None if they do not tell."""
    marked = (text for text in texts if "." in text or "," in text)
    fitting = ([mark for mark in ".," if not math.isnan(_number(text, mark))] for text in marked)
    votes = Counter(islice((marks[0] for marks in fitting if len(marks) == 1), _VOTES))
    return None if votes["."] == votes[","] else max(votes, key=votes.__getitem__)


def _number(text: str, decimal: str) -> float:
    if _PLAIN[decimal].fullmatch(text):
        return float(text.replace(",", "."))
    if len(text) > _MAX_LENGTH:
        return math.nan
    bare = _UNIT.sub("", text.strip().replace("．", ".")).replace("−", "-")
    if negative := _ACCOUNTING_NEGATIVE.fullmatch(bare):
        bare = f"-{negative[1] or negative[2]}"
    mark = _THOUSANDS[decimal]
    if whole := re.match(rf"[-+]?[1-9]\d{{0,2}}({mark}\d{{3}})+(?!\d)", bare):
        bare = re.sub(mark, "", whole[0]) + bare[whole.end() :]
    if not _PLAIN[decimal].fullmatch(bare):
        return math.nan
    return float(bare.replace(",", ".")) / (100 if "%" in text else 1)
