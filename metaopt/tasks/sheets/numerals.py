"""Numbers as spreadsheets write them: either decimal mark, thousands, percent and currency."""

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
_OWED = re.compile(r"\((.*)\)|(.*\d)-")  # negative, as accountants write it


def parse(texts: Iterable[object], decimal: str) -> NDArray[np.float64]:
    """Each text's number under this decimal mark, or NaN where it is none."""
    return np.array([_number(str(text), decimal) for text in texts], np.float64)


def evident_mark(frame: pd.DataFrame) -> str | None:
    """The decimal mark under which more of the first rows' cells are numbers."""
    cells = pd.unique(frame.head(1000).to_numpy(object).ravel())
    points, commas = (np.isfinite(parse(cells, mark)).sum() for mark in ".,")
    return None if points == commas else "." if points > commas else ","


def _number(text: str, decimal: str) -> float:
    if _PLAIN[decimal].fullmatch(text):
        return float(text.replace(",", "."))
    bare = _UNIT.sub("", text.strip()).replace("−", "-")
    if owed := _OWED.fullmatch(bare):
        bare = f"-{owed[1] or owed[2]}"
    mark = _THOUSANDS[decimal]
    if whole := re.match(rf"[-+]?[1-9]\d{{0,2}}({mark}\d{{3}})+(?!\d)", bare):
        bare = re.sub(mark, "", whole[0]) + bare[whole.end() :]
    if not _PLAIN[decimal].fullmatch(bare):
        return math.nan
    return float(bare.replace(",", ".")) / (100 if "%" in text else 1)
