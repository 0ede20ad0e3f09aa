"""Read and write Weka's ARFF format.

SciPy's reader is not used: it rejects strings and non-ASCII text, and ignores surplus values.
"""

import re
from pathlib import Path

import pandas as pd

from metaopt._utils.files import read_text
from metaopt.errors import UserError
from metaopt.tasks.sheets import numerals
from metaopt.tasks.sheets.sheet import TEXT, Sheet

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_CELL = re.compile(rf" *({_QUOTED}|[^,\t]*?) *(?:,\t*|\t+ *,?|(%.*|$))")
_NUMERIC = ("numeric", "real", "integer")


def read(path: Path) -> Sheet:
    lines = ((n, line.strip()) for n, line in enumerate(read_text(path).split("\n"), 1))
    content = ((n, line) for n, line in lines if line and not line.startswith("%"))
    names, kinds = [], []
    for number, line in content:
        if line.lower().startswith("@data"):
            break
        if match := _ATTRIBUTE.fullmatch(line):
            names.append(_unquote(match[1]))
            kinds.append(match[2])
        elif not line.lower().startswith("@relation"):
            raise UserError(f"{path}, line {number}: should be @relation, @attribute or @data.")
    rows = {
        number: _parse_row(line, len(names), f"{path}, line {number}") for number, line in content
    }
    if not rows:
        raise UserError(f"{path}: has no rows. They follow a line that says @data.")
    frame = pd.DataFrame(list(rows.values()), list(rows), dtype=TEXT)
    typed = {
        j: _convert_column(frame[j].mask(frame[j] == "?"), kinds[j], names[j], path) for j in frame
    }
    return Sheet(pd.DataFrame(typed).set_axis(names, axis=1), str(path), ".arff", index_unit="line")


def to_text(frame: pd.DataFrame) -> str:
    header, columns = ["@relation response"], []
    for name, cells in frame.items():
        is_numeric = cells.dtype.kind in "iuf"
        texts = cells.astype(object).map(str if is_numeric else _quote, na_action="ignore")
        kind = "numeric" if is_numeric else f"{{{','.join(texts.dropna().unique())}}}"
        header.append(f"@attribute {_quote(name)} {kind}")
        columns.append(texts.where(cells.notna(), "?"))
    return "\n".join([*header, "@data", *map(",".join, zip(*columns, strict=True)), ""])


def _parse_row(line: str, width: int, place: str) -> list[str]:
    if line.startswith("{"):
        raise UserError(f"{place}: is a sparse row. Convert it with Weka's SparseToNonSparse.")
    if len(cells := _split_cells(line)) != width:
        raise UserError(f"{place}: has {len(cells)} values for {width} attributes. Give one each.")
    return cells


def _split_cells(line: str) -> list[str]:
    cells = []
    for match in _CELL.finditer(line):
        cells.append(_unquote(match[1]))
        if match[2] is not None:
            break
    return cells


def _convert_column(cells: pd.Series, kind: str, name: str, path: Path) -> pd.Series:
    if kind.startswith("{"):
        values = list(dict.fromkeys(_split_cells(kind[1:].rpartition("}")[0].strip())))
        typed = cells.where(cells.isin(values)).astype(pd.CategoricalDtype(values))
    elif kind.lower().startswith(_NUMERIC):
        typed = pd.Series(numerals.parse(cells, "."), cells.index)
    else:
        return cells.astype("category")
    if (wrong := typed.isna() & cells.notna()).any():
        raise UserError(
            f"{path}, line {wrong.idxmax()}: {cells[wrong].iloc[0]!r} does not fit the attribute "
            f"{name!r}, which is {kind:.80}. Correct the value, or write ? where it is missing."
        )
    return typed


def _unquote(text: str) -> str:
    if not re.fullmatch(_QUOTED, text):
        return text
    return re.sub(r"\\(.)", lambda m: {"n": "\n", "t": "\t"}.get(m[1], m[1]), text[1:-1])


def _quote(value: object) -> str:
    return "'" + re.sub(r"(['\\])", r"\\\1", str(value)).replace("\n", r"\n") + "'"
