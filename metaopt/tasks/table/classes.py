"""A table's label column, and the classes in it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from metaopt.errors import UserError, notify, unknown_name
from metaopt.tasks.sheets import Sheet
from metaopt.tasks.sheets.sheet import builtin_name, recoded

_USUAL_NAMES = ("class", "label", "target", "y")
_ALSO_OF_FEATURES = ("class", "y")  # a passenger's class, a coordinate
_USUAL_POSITIVES = ("1", "true", "yes", "y", "positive", "pos", "+")
_USUAL_NEGATIVES = ("0", "-1", "false", "no", "n", "negative", "neg", "-")
_MANY = 20


@dataclass(frozen=True)
class Classes:
    """Of two classes, the positive one is the second. More go from the commonest to the rarest."""

    label: str
    names: tuple[str, ...]
    merges: bool = False  # the first class stands for all but the second

    @classmethod
    def of(cls, sheet: Sheet, label: str, positive: object = None) -> "Classes":
        codes, names = sheet.names(label)
        sizes = dict(zip(names, np.bincount(codes[codes >= 0]).tolist(), strict=True))
        _check(sheet, label, sizes)
        names = sorted(names, key=lambda name: (-sizes[name], name))
        if positive is None:
            first, second = (name.lower() for name in names[:2])
            is_usual = first in _USUAL_POSITIVES and second in _USUAL_NEGATIVES
            return cls(label, tuple(names[::-1] if is_usual and len(names) == 2 else names))
        if (chosen := builtin_name(positive)) not in names:
            raise UserError(f"{sheet.source}: {unknown_name('positive class', chosen, names)}")
        others = [name for name in names if name != chosen]
        rest = others[0] if len(others) == 1 else f"not {chosen}"
        return cls(label, (rest, chosen), merges=len(others) > 1)

    @property
    def are_two(self) -> bool:
        return len(self.names) == 2

    def encode(self, sheet: Sheet) -> tuple[NDArray[np.intp], tuple[str, ...]]:
        """Each row's class, and the names: these, then any that training lacked."""
        codes, found = sheet.names(self.label)
        if self.merges:
            if self.names[1] not in found:
                notify(
                    f"{sheet.source}: no row has the class {self.names[1]!r}, so all count as "
                    f"{self.names[0]!r}. Check that it is spelled as in training."
                )
            return recoded(codes, found, list(self.names), 0), self.names
        if not set(found) & set(self.names):
            raise UserError(
                f"{sheet.source}: {self.label!r} holds none of the training classes "
                f"({', '.join(self.names[:_MANY])}). Spell the classes the same in both."
            )
        names = list(dict.fromkeys([*self.names, *found]))
        return recoded(codes, found, names), tuple(names)


def find_label(sheet: Sheet, label: str | None) -> str:
    if label is not None:
        return str(sheet.column(str(label) if np.isscalar(label) else label).name)
    if len(usual := [name for name in sheet.columns if name.lower() in _USUAL_NAMES]) == 1:
        if usual[0].lower() in _ALSO_OF_FEATURES and usual[0] in sheet.columns[1:-1]:
            notify(
                f"{sheet.source}: {usual[0]!r} was taken for the column of the classes, though it "
                f'is neither the first nor the last. Set label = "{usual[0]}" to agree.'
            )
        return usual[0]
    if sheet.suffix == ".arff":
        return sheet.columns[-1]
    raise UserError(
        f'{sheet.source}: name the column of the classes, as in label = "{sheet.columns[-1]}".'
    )


def labelled(sheet: Sheet, label: str) -> Sheet:
    """Without the rows that have no class."""
    known = sheet.names(label)[0] >= 0
    if not known.any():
        raise UserError(f"{sheet.source}: the column {label!r} is empty. Give each row its class.")
    if not known.all():
        notify(
            f"{sheet.place(known.argmin())}: {np.count_nonzero(~known)} row(s) without a class in "
            f"{label!r} are neither learned from nor scored."
        )
    return sheet.only(known)


def _check(sheet: Sheet, label: str, sizes: dict[str, int]) -> None:
    if len(sizes) < 2 or len(sizes) > max(_MANY, len(sheet) / 2):
        raise UserError(
            f"{sheet.source}: the column {label!r} has {len(sizes)} value(s) in {len(sheet)} rows. "
            "Name a label that holds two classes or more, and no id or quantity."
        )
    sheet.warn_of_spellings(label)
