"""Portfolios: short lists of candidates that complement each other on many data sets.

`experiments/auto/portfolios.py` learns the files in this folder.
"""

import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files

from metaopt import Candidate, Integer, Real, Search, Value

Entry = Mapping[str, Value]

_NAME = "learner.name"
_MOST_SMALL_ROWS = {False: 3000, True: 500_000}  # by `has_pairs`


def candidates(run: Search, entries: Sequence[Entry] | None = None) -> list[Candidate]:
    """The entries whose learner this search has, moved into its space."""
    names = _learners(run)
    entries = _built_in(_kind(run)) if entries is None else entries
    return [_fitted_in(run, entry) for entry in entries if entry.get(_NAME, names[0]) in names]


def openers(run: Search, count: int) -> list[Candidate]:
    """What a search should try after its start: the history's best, and then the portfolio's."""
    return [*(trial.candidate for trial in run.history[1:]), *candidates(run)][:count]


def other_learners(run: Search, known: Sequence[Candidate]) -> list[Candidate]:
    """Each learner that `known` lacks, at its starting values and with the portfolio's sampling."""
    sampling = {k: v for k, v in _built_in(_kind(run))[0].items() if k.startswith("sampling.")}
    has = {each.values.get(_NAME, run.facts.learner) for each in known}
    return [_fitted_in(run, sampling | {_NAME: name}) for name in _learners(run) if name not in has]


def _learners(run: Search) -> Sequence[Value]:
    return run.space[_NAME].extremes() if _NAME in run.space else [run.facts.learner]


def size(run: Search) -> str:
    return "large" if run.facts.rows > _MOST_SMALL_ROWS[run.facts.has_pairs] else "small"


def _kind(run: Search) -> str:
    facts = run.facts
    if facts.has_pairs:
        return "pairs"
    return f"{size(run)}-" + {0: "numbers", 2: "two-classes"}.get(facts.classes, "many-classes")


@cache
def _built_in(kind: str) -> list[Entry]:
    text = (files(__name__) / f"{kind}.toml").read_text("utf-8")
    return list(tomllib.loads(text)["candidates"])


def _fitted_in(run: Search, entry: Entry) -> Candidate:
    """Numbers are clipped to their ranges. Other values that the space lacks are left out."""
    values: dict[str, Value] = {}
    for name, value in entry.items():
        if _NAME not in run.space:
            name = name.replace(f"learner.{entry.get(_NAME)}.", "learner.", 1)
        dimension = run.space.get(name)
        if dimension is not None and value in dimension:
            values[name] = value
        elif isinstance(dimension, Integer | Real) and isinstance(value, int | float):
            values[name] = dimension.at(dimension.position(value))
    return run.start.replace(values)
