"""Helpers for all readers: errors and warnings with their location, and building chains."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeGuard

from metaopt.corpus.document import Chain, Mention
from metaopt.corpus.formats.names import stem_of
from metaopt.errors import UserError, notify

MAX_NESTING = 1000  # mentions open at one word
_PLACES_SHOWN = 10


@dataclass
class Warnings:
    """Collects warnings, so that each message is emitted once with all of its locations."""

    places: dict[str, list[str]] = field(default_factory=dict)

    def add(self, message: str, place: str) -> None:
        self.places.setdefault(message, []).append(place)

    def emit(self) -> None:
        for message, places in self.places.items():
            notify(f"{message}: {join_places(list(dict.fromkeys(places)))}")


def join_places(places: list[str]) -> str:
    more = len(places) - _PLACES_SHOWN
    return "; ".join(places[:_PLACES_SHOWN]) + (f"; and {more} more" if more > 0 else "")


@dataclass
class ReadContext:
    """The file that is being read, and how to report problems in it."""

    path: Path
    skip_broken: bool = False
    warnings: Warnings = field(default_factory=Warnings)
    document: str = ""  # the name of the current document
    encoding: str = "utf-8"

    def default_id(self, number: int, total: int) -> str:
        """The id of a document that has none, and is `number` of `total` in its file."""
        return stem_of(self.path) + (f"-{number}" if total != 1 else "")

    def place(self, line: int) -> str:
        document = f", document {self.document[:200]}" if self.document else ""
        return f"{self.path}, line {line}{document}"

    def error(self, line: int, message: str) -> UserError:
        return UserError(f"{self.place(line)}: {message}")

    def report_broken(self, line: int, cause: str) -> None:
        """Raise an error for a broken mention, or record a warning if such mentions are skipped."""
        if not self.skip_broken:
            raise self.error(
                line,
                f"{cause}. Fix it, or skip broken mentions with --skip-broken (`skip_broken = "
                "true` under [data] in an experiment file, `skip_broken=True` in Python).",
            )
        self.warnings.add("broken mentions were skipped", f"{self.place(line)} ({cause})")

    def nesting_error(self, line: int) -> UserError:
        return self.error(
            line,
            f"more than the limit of {MAX_NESTING} mentions are open at once. Check that "
            "mentions are closed.",
        )

    def chains(self, groups: Iterable[Iterable[tuple[Mention, int]]]) -> tuple[Chain, ...]:
        """Build sorted chains from (mention, line) pairs. A repeated span joins its first chain."""
        chain_of: dict[Hashable, int] = {}
        chains = []
        for number, group in enumerate(groups):
            chain = []
            for mention, line in group:
                span = _span(mention)
                if span not in chain_of:
                    chain_of[span] = number
                    chain.append(mention)
                elif chain_of[span] == number:
                    self.warnings.add(
                        "a mention listed more than once counts once", self.place(line)
                    )
                else:
                    message = "a span listed in two chains stays in the chain that appears first"
                    self.warnings.add(message, self.place(line))
            if chain:
                chains.append(tuple(sorted(chain, key=_span)))
        return tuple(sorted(chains, key=lambda chain: _span(chain[0])))


def _span(mention: Mention) -> tuple[int, int, tuple[int, ...], tuple[object, ...]]:
    """Return the fields that mentions are compared by. Tuples compare faster than mentions."""
    return mention.start, mention.end, mention.gaps, mention.empty


def parse_int(text: str) -> int | None:
    """Parse an unsigned integer of at most 18 digits, or return None."""
    return int(text) if text.isdecimal() and len(text) < 19 else None


def is_list_of(kind: type, value: Any) -> TypeGuard[list[Any]]:
    return isinstance(value, list) and all(type(item) is kind for item in value)


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:60] + "…")


def layer(cells: Iterable[str], blank: str = "_") -> tuple[str, ...] | None:
    """Return a column with "" for its blank cells, or None if all cells are blank."""
    values = tuple(["" if cell == blank else cell for cell in cells])
    return values if any(values) else None
