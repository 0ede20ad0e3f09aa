"""`Space`: the named dimensions that a search may vary."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from metaopt._utils import notebook
from metaopt._utils.formatting import counted
from metaopt.errors import UserError, unknown_name
from metaopt.space.candidate import Candidate, Values
from metaopt.space.conversion import as_dimension
from metaopt.space.dimensions import Dimension, Value

GROUPS = ("mentions", "features", "learner", "sampling", "decoding")


class Space(Mapping[str, Dimension]):
    """The dimensions of a search, as a read-only mapping from names to dimensions.

    Parameters
    ----------
    dimensions : mapping of str to Dimension, list or distribution, optional
        A list stands for a `Choice`, and a distribution of SciPy or Optuna keeps its shape.
        Names have the form `group.name`. The groups are mentions, features, learner, sampling and
        decoding. A conditional dimension must come after those that it depends on.

    Examples
    --------
    >>> from metaopt import Choice, Real
    >>> space = Space({"learner.pruned": Choice([True, False], default=True)})
    >>> space |= {"learner.rate": Real(0, 1, default=0.2, when={"learner.pruned": [True]})}
    >>> space.complete({})
    {'learner.pruned': True, 'learner.rate': 0.2}
    >>> space.complete({"learner.pruned": False})
    {'learner.pruned': False}
    """

    def __init__(self, dimensions: Mapping[str, Any] | None = None) -> None:
        self._dimensions: dict[str, Dimension] = {}
        for name, values in (dimensions or {}).items():
            _check_group(name.partition(".")[0])
            dimension = as_dimension(values, name)
            for needed in dimension.when:
                if needed not in self._dimensions:
                    raise UserError(f"{name} depends on {needed}, which must be listed before it")
            self._dimensions[name] = dimension

    def __getitem__(self, name: str) -> Dimension:
        return self._dimensions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._dimensions)

    def __len__(self) -> int:
        return len(self._dimensions)

    def __or__(self, other: Mapping[str, Any]) -> "Space":
        """Return a space with the `other` dimensions added, replacing any of the same name."""
        added = {name: as_dimension(values, name) for name, values in other.items()}
        for name in added.keys() & self.keys():
            added[name] = added[name].preferring(self[name].default)
        return Space({**self, **added})

    def __repr__(self) -> str:
        sizes = [f"{len(names)} in {group}" for group in GROUPS if (names := self.names(group))]
        return f"<Space: {', '.join([counted(len(self), 'dimension'), *sizes])}>"

    def _repr_html_(self) -> str:
        def table(names: list[str]) -> str:
            rows = [(name, self[name].default, self[name].describe()) for name in names]
            return notebook.table(["Dimension", "Start", "Values"], rows) if rows else ""

        features = self.names("features")  # too many to show at once
        return notebook.card(
            f"Space of {counted(len(self), 'dimension')}",
            table([name for name in self if name not in features]),
            notebook.folded(counted(len(features), "feature"), table(features)) if features else "",
        )

    def spelled_out(self) -> str:
        """Return a text that lists every dimension."""
        return f"Space({self._dimensions!r})"

    def names(self, *groups: str) -> list[str]:
        """Return the names of the dimensions in the given `groups`."""
        for group in groups:
            _check_group(group)
        return [name for name in self if name.partition(".")[0] in groups]

    def with_defaults(self, values: Mapping[str, Value]) -> "Space":
        """Return a copy of the space in which the given `values` are the defaults."""
        self._check_names(values)
        return self | {name: replace(self[name], default=value) for name, value in values.items()}

    def complete(self, values: Mapping[str, Value]) -> Values:
        """Return a value for each active dimension: the one in `values`, or else its default."""
        self._check_names(values)
        active: dict[str, Value] = {}
        given = dict(values.items())
        for name, dimension in self._dimensions.items():
            if not dimension.when or dimension.is_active(active):
                active[name] = given.get(name, dimension.default)
        return Values(active)

    def sample(self, rng: np.random.Generator) -> Candidate:
        """Return a random candidate with at least one feature, drawn with the generator `rng`."""
        values = {name: dimension.sample(rng) for name, dimension in self.items()}
        return Candidate(self.complete(self.with_a_feature(values, rng)))

    def with_a_feature(
        self, values: Mapping[str, Value], rng: np.random.Generator
    ) -> dict[str, Value]:
        """Return `values`, with one feature chosen by `rng` switched on if all are off."""
        features = [name for name in self.names("features") if True in self[name]]
        if features and not any(values.get(name, True) for name in features):
            return {**values, features[rng.integers(len(features))]: True}
        return dict(values)

    def _check_names(self, values: Mapping[str, Value]) -> None:
        for name in values:
            if name not in self._dimensions:
                raise unknown_name("dimension", name, self)


def _check_group(group: str) -> None:
    if group not in GROUPS:
        raise unknown_name("group of dimensions", group, GROUPS)
