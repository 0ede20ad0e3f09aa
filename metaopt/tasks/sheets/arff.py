"""Read and write Weka's ARFF format.

SciPy's and liac-arff's readers are not used: both refuse files that Weka reads.
"""

import codecs
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from metaopt._utils.files import read_text
from metaopt._utils.progress import track
from metaopt.errors import UserError
from metaopt.tasks.sheets.sheet import TEXT, Sheet, check_size

Line = tuple[int, list[str]]  # its number, and its tokens with their quotation marks

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# For Weka, any run of commas and spaces separates two tokens. Other tools leave spaces unquoted.
_WORDS = re.compile(rf"%.*|[{{}}]|{_QUOTED}|[^\0- ,%{{}}]+")
_PHRASES = re.compile(rf"%.*|[{{}}]|{_QUOTED}|[^\0- ,%{{}}](?:[^\t,%{{}}]*[^\0- ,%{{}}])?")
_NUMERIC = ("numeric", "real", "integer")


def read(path: Path, encoding: str) -> Sheet:
    lines = read_text(path, encoding).split("\n")
    try:
        return _parse(_tokenize(lines, _WORDS, path), path)
    except UserError:
        with suppress(UserError):
            return _parse(_tokenize(lines, _PHRASES, path), path)
        raise


def to_text(frame: pd.DataFrame) -> str:
    header, columns = ["@relation response"], []
    for name, cells in frame.items():
        is_numeric = cells.dtype.kind in "iuf"
        texts = cells.astype(object).map(str if is_numeric else _quote, na_action="ignore")
        kind = "numeric" if is_numeric else f"{{{','.join(texts.dropna().unique())}}}"
        header.append(f"@attribute {_quote(name)} {kind}")
        columns.append(texts.where(cells.notna(), "?"))
    return "\n".join([*header, "@data", *map(",".join, zip(*columns, strict=True)), ""])


def _tokenize(lines: list[str], pattern: re.Pattern[str], path: Path) -> Iterator[Line]:
    for number, line in enumerate(track(lines, f"Reading {path.name}", "line"), 1):
        tokens = (_WORDS if line.startswith("{") else pattern).findall(line)
        if tokens := [token for token in tokens if token[0] != "%"]:
            yield number, tokens


def _parse(lines: Iterator[Line], path: Path) -> Sheet:
    names, kinds = _parse_header(lines, path)
    if not (rows := dict(lines)):
        raise UserError(f"{path}: has no rows. They follow a line that says @data.")
    check_size(str(path), len(rows), len(names))
    # A sparse row leaves out zeros, and the first value of a nominal attribute.
    zeros = [kind[1] if kind[0] == "{" else "0" if kind[0] in _NUMERIC else "?" for kind in kinds]
    cells, weights = np.tile(np.array(zeros, object), (len(rows), 1)), np.ones(len(rows))
    for i, (number, tokens) in enumerate(rows.items()):
        if len(tokens) > 3 and (tokens[-3], tokens[-1]) == ("{", "}"):
            tokens, weights[i] = tokens[:-3], _number(tokens[-2])
        if not 0 <= weights[i] < math.inf:
            raise UserError(f"{path}, line {number}: its weight must be a number of 0 or more.")
        columns, values = _parse_row(tokens, len(names), f"{path}, line {number}")
        cells[i, columns] = values
    frame = pd.DataFrame(cells, list(rows), dtype=object)
    typed = {j: _convert_column(frame[j], kinds[j], names[j], path) for j in frame}
    frame = pd.DataFrame(typed).set_axis(names, axis=1)
    given = weights if (weights != 1).any() else None
    return Sheet(frame, str(path), ".arff", index_unit="line", missing=frozenset(), weights=given)


def _parse_header(lines: Iterator[Line], path: Path) -> tuple[list[str], list[list[str]]]:
    """Return each attribute's name, and the tokens of its type."""
    names, kinds = [], []
    for number, tokens in lines:
        keyword, *rest = _WORDS.findall(tokens[0]) + tokens[1:]  # it may be a phrase
        if keyword.lower() == "@data" and not rest:
            break
        kind = [rest[1].lower(), *rest[2:]] if len(rest) > 1 else [""]
        is_known = kind[0].startswith((*_NUMERIC, "string", "date")) or "}" in kind
        if keyword.lower() == "@attribute" and is_known:
            names.append(_unquote(rest[0]))
            kinds.append(kind)
        elif keyword.lower() != "@relation":
            raise UserError(
                f"{path}, line {number}: should be @relation, @data, or an @attribute with a name "
                "and a type: numeric, string, date or {a, b}."
            )
    return names, kinds


def _parse_row(tokens: list[str], width: int, place: str) -> tuple[list[int] | slice, list[str]]:
    if tokens[0] != "{":
        if len(tokens) != width:
            raise UserError(
                f"{place}: has {len(tokens)} values for {width} attributes. Give one each."
            )
        return slice(None), tokens
    columns = [int(index) for index in tokens[1:-1:2] if re.fullmatch(r"\d{1,9}", index)]
    if tokens[-1] != "}" or 2 * len(set(columns)) != len(tokens) - 2 or max([0, *columns]) >= width:
        raise UserError(
            f"{place}: is no sparse row. Write pairs of an index below {width} and a value, as in "
            "{0 1.5, 3 red}."
        )
    return columns, tokens[2:-1:2]


def _convert_column(tokens: pd.Series, kind: list[str], name: str, path: Path) -> pd.Series:
    """Only a bare ? is missing, and NaN among numbers."""
    is_numeric = kind[0].startswith(_NUMERIC)
    given = ~tokens.isin(["?", "NaN"] if is_numeric else ["?"])
    convert = _number if is_numeric else _unquote
    typed = tokens.map({token: convert(token) for token in tokens[given].unique()})
    if kind[0] == "{":
        values = list(dict.fromkeys(map(_unquote, kind[1 : kind.index("}")])))
        typed = typed.where(typed.isin(values)).astype(pd.CategoricalDtype(values))
    if (wrong := typed.isna() & given).any():
        raise UserError(
            f"{path}, line {wrong.idxmax()}: {tokens[wrong].iloc[0]!r:.80} does not fit the "
            f"attribute {name!r}, which is {' '.join(kind):.80}. Correct the value, or write ? "
            "where it is missing."
        )
    return typed.astype(float if is_numeric else TEXT if kind[0] == "date" else "category")


def _number(token: str) -> float:
    try:
        return float(token.strip("'\"").rstrip("dDfF"))  # Java allows a suffix for the type
    except ValueError:
        return math.nan


def _unquote(token: str) -> str:
    def unescape(match: re.Match[str]) -> str:
        return match[2] or codecs.decode(match[0], "unicode_escape")

    if not re.fullmatch(_QUOTED, token):
        return token
    return re.sub(r"\\(?:([abfnrtv]|[0-3]?[0-7]{1,2})|(.))", unescape, token[1:-1])


def _quote(value: object) -> str:
    escaped = re.sub(r"(['\\])", r"\\\1", str(value))
    return "'" + escaped.replace("\n", r"\n").replace("\r", r"\r") + "'"
