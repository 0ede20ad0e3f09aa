"""Parse numbers with a decimal point or comma, thousands separators, percent or currency signs."""

import math
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_PLAIN = {
    mark: re.compile(rf"[-+]?(\d+([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?") for mark in ".,"
}
_THOUSANDS = {".": r"[,\s'’]", ",": r"[.\s'’]"}
_UNIT = re.compile(r"\s*[$€£¥%]\s*")
_ACCOUNTING_NEGATIVE = re.compile(r"\((.*)\)|(.*\d)-")  # (3) or 3-


def parse(texts: Iterable[object], decimal: str) -> NDArray[np.float64]:
    """Parse each text with this decimal mark. A text that is not a number gives NaN."""
    return np.array([_number(str(text), decimal) for text in texts], np.float64)


def detect_decimal_mark(frame: pd.DataFrame) -> str | None:
    """Return the mark with which more cells of the first rows parse, or None on a tie."""
    cells = pd.unique(frame.head(1000).to_numpy(object).ravel())
    points, commas = (np.isfinite(parse(cells, mark)).sum() for mark in ".,")
    return None if points == commas else "." if points > commas else ","


def _number(text: str, decimal: str) -> float:
    if _PLAIN[decimal].fullmatch(text):
        return float(text.replace(",", "."))
    bare = _UNIT.sub("", text.strip()).replace("−", "-")
    if negative := _ACCOUNTING_NEGATIVE.fullmatch(bare):
        bare = f"-{negative[1] or negative[2]}"
    mark = _THOUSANDS[decimal]
    if whole := re.match(rf"[-+]?[1-9]\d{{0,2}}({mark}\d{{3}})+(?!\d)", bare):
        bare = re.sub(mark, "", whole[0]) + bare[whole.end() :]
    if not _PLAIN[decimal].fullmatch(bare):
        return math.nan
    return float(bare.replace(",", ".")) / (100 if "%" in text else 1)
