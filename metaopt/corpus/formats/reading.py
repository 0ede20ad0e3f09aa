"""What all readers share: the file in hand, its faults, and the rules for repeated mentions."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from metaopt._utils.files import without_compression_suffix
from metaopt.corpus.document import Chain, Mention
from metaopt.errors import UserError, notify

MAX_NESTING = 1000  # mentions open at one word
_PLACES_SHOWN = 10


@dataclass
class Notes:
    """Warnings, gathered so that one fault in many places is told once."""

    places: dict[str, list[str]] = field(default_factory=dict)

    def add(self, message: str, place: str) -> None:
        self.places.setdefault(message, []).append(place)

    def tell(self) -> None:
        for message, places in self.places.items():
            notify(f"{message}: {listing(list(dict.fromkeys(places)))}")


def listing(places: list[str]) -> str:
    more = len(places) - _PLACES_SHOWN
    return "; ".join(places[:_PLACES_SHOWN]) + (f"; and {more} more" if more > 0 else "")


@dataclass
class Reading:
    """One file being read."""

    path: Path
    skip_broken: bool = False
    notes: Notes = field(default_factory=Notes)
    document: str = ""  # the name of the one in hand

    @property
    def stem(self) -> str:
        """The id of a document that has none."""
        return Path(without_compression_suffix(self.path.name)).stem

    def place(self, line: int) -> str:
        document = f", document {self.document[:200]}" if self.document else ""
        return f"{self.path}, line {line}{document}"

    def error(self, line: int, message: str) -> UserError:
        return UserError(f"{self.place(line)}: {message}")

    def broken(self, line: int, cause: str) -> None:
        """Refuse a broken mention, or note that it is skipped."""
        if not self.skip_broken:
            raise self.error(
                line,
                f"{cause}. Mend it, or skip broken mentions with --skip-broken (`skip_broken = "
                "true` under [data] in an experiment file, `skip_broken=True` in Python).",
            )
        self.notes.add("broken mentions were skipped", f"{self.place(line)} ({cause})")

    def too_deep(self, line: int) -> UserError:
        return self.error(
            line,
            f"more than the limit of {MAX_NESTING} mentions are open at once. Check that "
            "mentions are closed.",
        )

    def chains(self, groups: Iterable[Iterable[tuple[Mention, int]]]) -> tuple[Chain, ...]:
        """Sorted chains, from mentions with their lines. A span stays in the first that has it."""
        owners: dict[Hashable, int] = {}
        chains = []
        for number, group in enumerate(groups):
            chain = []
            for mention, line in group:
                span = _span(mention)
                if span not in owners:
                    owners[span] = number
                    chain.append(mention)
                elif owners[span] == number:
                    self.notes.add("a mention listed more than once counts once", self.place(line))
                else:
                    message = "a span listed in two chains stays in the chain that appears first"
                    self.notes.add(message, self.place(line))
            if chain:
                chains.append(tuple(sorted(chain, key=_span)))
        return tuple(sorted(chains, key=lambda chain: _span(chain[0])))


def _span(mention: Mention) -> tuple[int, int, tuple[int, ...], tuple[object, ...]]:
    """What mentions compare by, as a tuple, which is quicker."""
    return mention.start, mention.end, mention.gaps, mention.empty


def number(text: str) -> int | None:
    """The value of a plain whole number of a sane length."""
    return int(text) if text.isdecimal() and len(text) < 19 else None


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:60] + "…")


def layer(cells: Iterable[str], blank: str = "_") -> tuple[str, ...] | None:
    """A column with "" for its blank cells, or None if all are."""
    values = tuple(["" if cell == blank else cell for cell in cells])
    return values if any(values) else None
