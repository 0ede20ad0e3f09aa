"""`strategies` is what anyone would call a module of their own, and Python imports only one."""

import sys
from importlib.util import find_spec
from pathlib import Path

from metaopt.errors import UserError, notify

_PACKAGE = "strategies"


def warn_of_shadow() -> None:
    """On `import metaopt`: the last chance before a script's `from strategies import …` fails."""
    is_command = [Path(program).stem for program in sys.argv[:1]] == ["metaopt"]
    if is_command:  # it says so where it matters
        return
    if message := _shadow():
        notify(message)
    else:
        _tell_of_namesakes()


def check_import(path: str, *, is_typed: bool) -> None:
    """Refuse an import path that could lead to the wrong one of the two, before either runs."""
    if path.replace(":", ".").partition(".")[0] != _PACKAGE:
        return
    if message := _shadow():
        raise UserError(message)
    _tell_of_namesakes(path if is_typed else None)


def is_shadow(package: str) -> bool:
    """Whether this name leads to a user's module, in place of the package."""
    return package == _PACKAGE and _shadow() is not None


def _tell_of_namesakes(typed_path: str | None = None) -> None:
    for place in _namesakes():
        message = (
            f"{place} has the name of metaopt's package {_PACKAGE!r}, and one shadows the other: "
            f"here yours cannot be imported. Rename it, for example to my_{place.name}"
        )
        if typed_path:
            raise UserError(f"{message}, and write my_{typed_path}.")
        notify(f"{message}.")


def _shadow() -> str | None:
    """What to tell a user whose module Python takes in place of the package."""
    try:
        spec = find_spec(_PACKAGE)
    except ValueError:  # a stand-in, made in memory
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


def _namesakes() -> list[Path]:
    """The user's files and folders of code with that name, on the path or in the current folder."""
    places: list[Path] = []
    for folder in map(Path, [*sys.path, ""]):
        places += folder.glob(f"{_PACKAGE}.py")
        if any(folder.glob(f"{_PACKAGE}/*.py")) and not _is_the_package(folder / _PACKAGE):
            places.append(folder / _PACKAGE)
    return list(dict.fromkeys(place.absolute() for place in places))


def _is_the_package(place: Path) -> bool:
    """It lies beside metaopt, whether installed or in a checkout."""
    return place.is_dir() and (place.parent / "metaopt" / "__init__.py").is_file()
