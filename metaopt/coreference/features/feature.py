"""A named column of the pair table, and the two ways to write one."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt.coreference.features.pairs import MentionView, Pairs
from metaopt.coreference.mentions.described import Array
from metaopt.errors import UserError, unknown_name

FAMILIES = ("positional", "lexical", "syntactic", "string", "semantic")

PairFunction = Callable[[MentionView, MentionView], bool | int | str]


@dataclass(frozen=True)
class Feature:
    """A nominal feature has `values`, which name its codes. A numeric one runs from 0 to 254."""

    name: str
    family: str
    compute: Callable[[Pairs], Array] = field(compare=False, repr=False)
    values: tuple[str, ...] = ()
    description: str = field(default="", compare=False, repr=False)
    path: str = field(default="", compare=False, repr=False)  # "module:name", where it was defined

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w+", self.name, re.ASCII):
            raise UserError(
                f"a feature is called {self.name!r}. Use letters, digits and underscores only."
            )
        if self.family not in FAMILIES:
            raise unknown_name("feature family", self.family, FAMILIES)
        if len(self.values) > 255:
            raise UserError(f"the feature {self.name} has more than 255 values. Merge some.")

    @property
    def nominal(self) -> bool:
        return bool(self.values)

    def codes(self, pairs: Pairs) -> NDArray[np.uint8]:
        result = np.asarray(self.compute(pairs))
        highest = len(self.values) - 1 if self.values else 254
        if result.shape != (len(pairs),) or result.dtype.kind not in "biu":
            problem = f"{result.dtype} values of shape {result.shape} for {len(pairs)} pairs"
        elif result.min() < 0 or result.max() > highest:
            problem = f"values from {result.min()} to {result.max()}"
        else:
            return result.astype(np.uint8, copy=False)
        raise UserError(
            f"the feature {self.name} gave {problem} in document {pairs.document.name}. Give each "
            f"pair a whole number from 0 to {highest}, or a string listed in values=[...]."
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # The decorated function's name now means this object, so pickle cannot find the function.
        import cloudpickle

        return _restore, (cloudpickle.dumps(vars(self)),)


def _restore(fields: bytes) -> Feature:
    import cloudpickle

    return Feature(**cloudpickle.loads(fields))


def array_feature(
    *, family: str, values: Sequence[str] = ()
) -> Callable[[Callable[[Pairs], Array]], Feature]:
    """Make a feature of a function from a block of pairs to an array of their codes."""
    return lambda function: _named_after(function, family, function, values)


def pair_feature(*, family: str, values: Sequence[str] = ()) -> Callable[[PairFunction], Feature]:
    """Make a feature of a function of the anaphor and the antecedent.

    It returns a bool, a whole number from 0 to 254, or one of `values`.
    """
    code_of: dict[object, int] = {value: code for code, value in enumerate(values)}

    def decorate(function: PairFunction) -> Feature:
        def compute(pairs: Pairs) -> Array:
            anaphors, antecedents = pairs.anaphor.index.tolist(), pairs.antecedent.index.tolist()
            views = {index: MentionView(pairs, index) for index in {*anaphors, *antecedents}}
            rows = zip(anaphors, antecedents, strict=True)
            results = [function(views[later], views[earlier]) for later, earlier in rows]
            for result in results:
                if isinstance(result, str) and result not in code_of:
                    raise UserError(
                        f"the feature {function.__name__} gave {result!r} in document "
                        f"{pairs.document.name}. Add it to the feature's values=[...]."
                    )
            return np.array([code_of.get(result, result) for result in results])

        return _named_after(function, family, compute, values)

    return decorate


def _named_after(
    function: Callable[..., Any],
    family: str,
    compute: Callable[[Pairs], Array],
    values: Sequence[str],
) -> Feature:
    description = (function.__doc__ or "").strip().partition("\n")[0]
    path = f"{function.__module__}:{function.__qualname__}"
    return Feature(function.__name__, family, compute, tuple(values), description, path)
