"""Look up learners, metrics and the like by built-in name, entry point or import path."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from metaopt._utils.shadowing import check_import
from metaopt.errors import UserError, notify, unknown_name


@dataclass(frozen=True)
class Registry:
    """The names of one kind of component. Nothing is imported until it is asked for."""

    kind: str
    entry_point_group: str
    built_in: Mapping[str, str] = field(default_factory=dict)  # name to "module:attribute"

    def names(self) -> list[str]:
        installed = self._installed()
        for name in sorted(installed.keys() & self.built_in.keys()):
            notify(
                f"the {self.kind} {name!r} is built in, so the entry point of that name is unused. "
                f"Write {min(installed[name])}, or rename it in its package."
            )
        return list({**self.built_in, **installed})

    def load(self, name: str) -> Any:
        path = self.built_in.get(name) or self._entry_point(name)
        if path is None and "." not in name and ":" not in name:
            raise unknown_name(self.kind, name, self.names())
        check_import(path or name, is_typed=path is None)
        try:
            return pkgutil.resolve_name(path or name)
        except (ImportError, AttributeError, ValueError) as error:
            if path is not None:
                module = path.replace(":", ".").partition(".")[0]
                raise UserError(
                    f"cannot load the {self.kind} {name!r} from {path}: {error}. Reinstall its "
                    f"package, or rename any file of yours called {module}.py."
                ) from error
            raise UserError(
                f"cannot import the {self.kind} {name!r}: {error}. Write it as package.module:Name "
                f"and install the package, or choose from: {', '.join(self.names())}."
            ) from error

    def _entry_point(self, name: str) -> str | None:
        paths = sorted(self._installed().get(name, ()))
        if len(paths) > 1:
            raise UserError(
                f"several packages have a {self.kind} called {name!r}. Write the one that you "
                f"mean: {' or '.join(paths)}."
            )
        return paths[0] if paths else None

    def _installed(self) -> dict[str, set[str]]:
        from importlib.metadata import entry_points  # slow, and built-in names do without it

        paths: dict[str, set[str]] = {}
        for point in entry_points(group=self.entry_point_group):
            paths.setdefault(point.name, set()).add(point.value)
        return paths
