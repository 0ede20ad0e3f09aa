"""Numbers and tables as plain text."""

import re
import unicodedata
from collections.abc import Sequence


def percent(fraction: float | None) -> str:
    return "" if fraction is None else f"{100 * fraction:.2f}"


def canonical_text(value: object) -> str:
    """Return the same text for 1, 1.0 and "1.0", or for True and "TRUE". Programs differ here."""
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    text = unicodedata.normalize("NFC", text.replace("\u00a0", " ").strip())
    if text.lower() in ("true", "false"):
        return text.lower()
    is_whole = text.endswith((".0", ",0")) and re.fullmatch(r"-?\d+[.,]0", text)
    return text[:-2] if is_whole else text


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def text_table(headings: Sequence[str], rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """Plain text that never wraps or cuts a cell, for people and for `grep` alike.

    The first `left` columns are aligned to the left, and the others to the right.
    """
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if column < left else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in [headings, *rows]
    )
