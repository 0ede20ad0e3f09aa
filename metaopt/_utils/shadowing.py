"""Detect a user's module called `strategies`, which clashes with this project's package."""

import sys
from importlib.util import find_spec
from pathlib import Path

from metaopt.errors import UserError, notify

_PACKAGE = "strategies"


def warn_of_shadow() -> None:
    """Called on `import metaopt`, before a script's `from strategies import …` can fail."""
    is_command = [Path(program).stem for program in sys.argv[:1]] == ["metaopt"]
    if is_command:  # the command reports it when it loads a strategy
        return
    if message := _shadow():
        notify(message)
    else:
        _report_clashes()


def check_import(path: str, *, is_typed: bool) -> None:
    """Refuse an import path that could mean either the user's module or the package."""
    if path.replace(":", ".").partition(".")[0] != _PACKAGE:
        return
    if message := _shadow():
        raise UserError(message)
    _report_clashes(path if is_typed else None)


def is_shadow(package: str) -> bool:
    """Whether this name leads to a user's module, in place of the package."""
    return package == _PACKAGE and _shadow() is not None


def _report_clashes(typed_path: str | None = None) -> None:
    for place in _clashing_paths():
        message = (
            f"{place} has the name of metaopt's package {_PACKAGE!r}, and one shadows the other: "
            f"here yours cannot be imported. Rename it, for example to my_{place.name}"
        )
        if typed_path:
            raise UserError(f"{message}, and write my_{typed_path}.")
        notify(f"{message}.")


def _shadow() -> str | None:
    """The message to show if Python imports a user's module in place of the package."""
    try:
        spec = find_spec(_PACKAGE)
    except ValueError:  # a module made in memory has no spec
        return None
    if spec is None or spec.origin is None:
        return None
    file = Path(spec.origin)
    place = file.parent if spec.submodule_search_locations else file
    if _is_the_package(place):
        return None
    return (
        f"{place} shadows metaopt's package {_PACKAGE!r}, so the built-in strategies cannot be "
        f"imported. Rename it, for example to my_{place.name}."
    )


def _clashing_paths() -> list[Path]:
    """The user's files and folders of code with that name, on the path or in the current folder."""
    places: list[Path] = []
    for folder in map(Path, [*sys.path, ""]):
        places += folder.glob(f"{_PACKAGE}.py")
        if any(folder.glob(f"{_PACKAGE}/*.py")) and not _is_the_package(folder / _PACKAGE):
            places.append(folder / _PACKAGE)
    return list(dict.fromkeys(place.absolute() for place in places))


def _is_the_package(place: Path) -> bool:
    """The package lies beside metaopt, whether installed or in a checkout."""
    return place.is_dir() and (place.parent / "metaopt" / "__init__.py").is_file()
