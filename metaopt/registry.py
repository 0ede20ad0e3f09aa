"""From a name to the thing that it names: built in, an entry point, or an import path."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from metaopt.errors import UserError, unknown_name


@dataclass(frozen=True)
class Registry:
    """The names of one kind of part. Nothing is imported until it is asked for."""

    kind: str
    entry_point_group: str
    built_in: Mapping[str, str] = field(default_factory=dict)  # name to "module:attribute"

    def names(self) -> list[str]:
        return list({**self.built_in, **self._installed()})

    def load(self, name: str) -> Any:
        path = self.built_in.get(name) or self._installed().get(name)
        if path is None and "." not in name and ":" not in name:
            raise unknown_name(self.kind, name, self.names())
        try:
            return pkgutil.resolve_name(path or name)
        except (ImportError, AttributeError, ValueError) as error:
            if path is not None:
                raise UserError(
                    f"cannot load the {self.kind} {name!r} from {path}: {error}. Reinstall its "
                    f"package, or rename any file of yours called {path.split('.')[0]}.py."
                ) from error
            raise UserError(
                f"cannot import the {self.kind} {name!r}: {error}. Write it as package.module:Name "
                f"and install the package, or choose from: {', '.join(self.names())}."
            ) from error

    def _installed(self) -> dict[str, str]:
        from importlib.metadata import entry_points  # slow, and built-in names do without it

        return {point.name: point.value for point in entry_points(group=self.entry_point_group)}
