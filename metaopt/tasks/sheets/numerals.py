"""Numbers as spreadsheets write them: either decimal mark, thousands, percent and currency."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

TEXT = "string[pyarrow]"
_SPACES = " \u00a0\u202f'’"


def parse(texts: pd.Series, decimal: str) -> NDArray[np.float64]:
    """Each text's number under this decimal mark, or NaN where it is none."""
    thousands = f"[{',' if decimal == '.' else '.'}{_SPACES}]"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{thousands}[0-9]{{3}})+)"
    number = rf"[-+]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    texts = texts.astype(TEXT).str.replace("−", "-")
    bare = texts.str.replace("[ \u00a0\u202f]*[$€£¥%][ \u00a0\u202f]*", "", regex=True)
    bare = bare.where(bare.str.fullmatch(number, na=False))
    plain = bare.str.replace(thousands, "", regex=True).str.replace(decimal, ".")
    numbers = plain.to_numpy(object, na_value=np.nan).astype(np.float64)
    return np.where(texts.str.endswith("%", na=False).to_numpy(bool), numbers / 100, numbers)


def evident_mark(frame: pd.DataFrame) -> str | None:
    """The decimal mark under which more of the first rows' cells are numbers."""
    cells = pd.Series(pd.unique(frame.head(1000).to_numpy(object).ravel()))
    points, commas = (np.isfinite(parse(cells, mark)).sum() for mark in ".,")
    return None if points == commas else "." if points > commas else ","
