"""The `Feature` class, and the two decorators that turn a function into one."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metaopt.coreference.features.pairs import MentionView, Pairs
from metaopt.coreference.mentions.columns import Array
from metaopt.errors import UserError, unknown_name

FAMILIES = ("positional", "lexical", "syntactic", "string", "semantic")

PairFunction = Callable[[MentionView, MentionView], bool | int | str]


@dataclass(frozen=True)
class Feature:
    """A column of the pair table. Create one with `pair_feature` or `array_feature`.

    Parameters
    ----------
    name : str
        Letters, digits and underscores.
    family : {"positional", "lexical", "syntactic", "string", "semantic"}
    compute : callable
        Maps `Pairs` to an array with one integer code per pair.
    values : tuple of str
        The names of a nominal feature's codes. Empty for a numeric one, with codes from 0 to 254.
    description : str
        One line, shown in lists of features.
    path : str
        Where the feature is defined, as "module:name".
    """

    name: str
    family: str
    compute: Callable[[Pairs], Array] = field(compare=False, repr=False)
    values: tuple[str, ...] = ()
    description: str = field(default="", compare=False, repr=False)
    path: str = field(default="", compare=False, repr=False)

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
        """Whether the codes stand for categories rather than numbers."""
        return bool(self.values)

    def codes(self, pairs: Pairs) -> NDArray[np.uint8]:
        """Compute the feature, and check that its codes are in range.

        Parameters
        ----------
        pairs : Pairs

        Returns
        -------
        ndarray of uint8, one code per pair
        """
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
        # The decorator rebinds the function's name to this object, so plain pickle would fail.
        import cloudpickle

        return _restore, (cloudpickle.dumps(vars(self)),)


def _restore(fields: bytes) -> Feature:  # stored models name this function by its path
    import cloudpickle

    return Feature(**cloudpickle.loads(fields))


def array_feature(
    *, family: str, values: Sequence[str] = ()
) -> Callable[[Callable[[Pairs], Array]], Feature]:
    """Make a feature from a function of many pairs at once. It is faster than `pair_feature`.

    Parameters
    ----------
    family : {"positional", "lexical", "syntactic", "string", "semantic"}
    values : sequence of str
        The names of the codes, if the feature is nominal.

    Returns
    -------
    callable
        A decorator that returns a `Feature`. The decorated function takes `Pairs`, and returns an
        array of bools, integers from 0 to 254, or indices into `values`.

    Examples
    --------
    >>> @array_feature(family="positional")
    ... def same_sentence(pairs):
    ...     return pairs.anaphor.sentence == pairs.antecedent.sentence
    >>> same_sentence
    Feature(name='same_sentence', family='positional', values=())
    """
    return lambda function: _named_after(function, family, function, values)


def pair_feature(*, family: str, values: Sequence[str] = ()) -> Callable[[PairFunction], Feature]:
    """Make a feature from a function of one pair of mentions.

    Parameters
    ----------
    family : {"positional", "lexical", "syntactic", "string", "semantic"}
    values : sequence of str
        The strings that the function may return, if the feature is nominal.

    Returns
    -------
    callable
        A decorator that returns a `Feature`. The decorated function takes the anaphor and the
        antecedent as `MentionView`s, and returns a bool, an integer from 0 to 254, or one of
        `values`.

    Examples
    --------
    >>> import metaopt
    >>> @metaopt.pair_feature(family="string")
    ... def same_first_word(anaphor, antecedent):
    ...     return anaphor.words[:1] == antecedent.words[:1]
    >>> train, _ = metaopt.sample_corpus()
    >>> metaopt.Coreference(train[:2], extra_features=[same_first_word]).table.features[-1].name
    'same_first_word'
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
