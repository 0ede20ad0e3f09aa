"""Bring the numbers of a column to its usual unit, so that 500 g is less than 2 kg."""

import re
from collections import Counter
from collections.abc import Sequence

_FAMILIES: tuple[dict[str, float], ...] = (
    {"": 1, "k": 1e3, "m": 1e6, "mn": 1e6, "million": 1e6, "b": 1e9, "bn": 1e9, "billion": 1e9},
    {"mg": 1e-3, "g": 1, "kg": 1e3, "t": 1e6, "oz": 28.35, "lb": 453.6, "lbs": 453.6},
    {"mm": 1e-3, "cm": 1e-2, "m": 1, "km": 1e3, "in": 0.0254, "ft": 0.3048, "mi": 1609},
    {"ml": 1e-3, "cl": 1e-2, "dl": 0.1, "l": 1},
    {"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12},
    {"day": 1, "days": 1, "week": 7, "weeks": 7, "month": 30.44, "months": 30.44}
    | {"year": 365.25, "years": 365.25},
)
_LAST_WORD = re.compile(r"\D*[\d.,\s–-]*\d\s*([^\W\d]*)\W*")


def factors_for(texts: Sequence[str]) -> tuple[tuple[str, float], ...]:
    """Each unit of the family that most texts use, with its size in their most frequent unit."""
    counts = Counter(map(unit_of, texts))
    # Of two families that fit equally, such as millions and metres, the later is the likelier.
    family = max(_FAMILIES[::-1], key=lambda each: sum(counts[unit] for unit in each if unit))
    usual = max(family, key=counts.__getitem__)
    if not any(counts[unit] for unit in family if unit):
        return ()
    return tuple((unit, size / family[usual]) for unit, size in family.items())


def unit_of(text: str) -> str:
    """The word that ends a number or a range. It is empty if there is none."""
    found = _LAST_WORD.fullmatch(text) if len(text) < 40 else None
    return found[1].lower() if found else ""
