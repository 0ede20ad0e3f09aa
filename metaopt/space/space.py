"""A set of named dimensions."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from metaopt._utils import notebook
from metaopt._utils.formatting import counted
from metaopt.errors import UserError, unknown_name
from metaopt.space.candidate import Candidate, Values
from metaopt.space.dimensions import Dimension, Value

GROUPS = ("mentions", "features", "learner", "sampling", "decoding")


class Space(Mapping[str, Dimension]):
    """Dimensions named `group.name`, such as `learner.confidence` or `decoding.threshold`."""

    def __init__(self, dimensions: Mapping[str, Dimension] | None = None) -> None:
        self._dimensions: dict[str, Dimension] = {}
        for name, dimension in (dimensions or {}).items():
            _check_group(name.partition(".")[0])
            if not isinstance(dimension, Dimension):
                raise UserError(
                    f"{name} is {dimension!r}, which is no dimension. Write a metaopt.Choice, "
                    "Integer or Real, such as Choice([1, 2], default=1)."
                )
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

    def __or__(self, other: Mapping[str, Dimension]) -> "Space":
        """This space with further dimensions; those of the same name are replaced."""
        return Space({**self, **other})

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

    def names(self, *groups: str) -> list[str]:
        """The dimensions in some groups."""
        for group in groups:
            _check_group(group)
        return [name for name in self if name.partition(".")[0] in groups]

    def with_defaults(self, values: Mapping[str, Value]) -> "Space":
        """The same space, starting from other values."""
        self._check_names(values)
        return self | {name: replace(self[name], default=value) for name, value in values.items()}

    def complete(self, values: Mapping[str, Value]) -> Values:
        """The active dimensions only, at their defaults where `values` is silent."""
        self._check_names(values)
        active: dict[str, Value] = {}
        for name, dimension in self.items():
            if dimension.is_active(active):
                active[name] = values.get(name, dimension.default)
        return Values(active)

    def sample(self, rng: np.random.Generator) -> Candidate:
        """A uniformly random candidate, with at least one feature."""
        values = {name: dimension.sample(rng) for name, dimension in self.items()}
        return Candidate(self.complete(self.with_a_feature(values, rng)))

    def with_a_feature(
        self, values: Mapping[str, Value], rng: np.random.Generator
    ) -> dict[str, Value]:
        """The values, with one feature switched on at random if they switch off all."""
        features = [name for name in self.names("features") if True in self[name]]
        if features and not any(values.get(name, True) for name in features):
            return {**values, features[rng.integers(len(features))]: True}
        return dict(values)

    def _check_names(self, values: Mapping[str, Value]) -> None:
        for name in values:
            if name not in self._dimensions:
                raise unknown_name("dimension", name, self)


class SpelledOut(Space):
    """A space whose repr says all, for digests. Stored journals are known by this text."""

    def __repr__(self) -> str:
        return f"Space({self._dimensions!r})"


def _check_group(group: str) -> None:
    if group not in GROUPS:
        raise unknown_name("group of dimensions", group, GROUPS)
