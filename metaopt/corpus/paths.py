"""From files, folders and globs to the files that they name."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

from metaopt.errors import UserError

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def find_files(paths: Paths) -> dict[Path, bool]:
    """Each file once, and whether it was named itself rather than found in a folder or by a glob.

    Entries keep their order, and what each one finds is sorted.
    """
    entries = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not entries:
        raise UserError("no corpus was given. Name a file, a folder or a glob.")
    files: dict[str, tuple[Path, bool]] = {}
    for entry in entries:
        path = Path(os.path.expanduser(entry))  # noqa: PTH111 (Path's raises for an unknown user)
        found = matches(os.fspath(entry), Path()) if os.fspath(entry) else []
        if not found:
            raise UserError(f"{entry}: {why_missing(path)}")
        for file in found:
            files.setdefault(os.path.realpath(file), (file, file == path))
    return dict(files.values())


def matches(pattern: str, base: Path) -> list[Path]:
    """The files that a path, folder or glob names from `base`, which is never read as a glob."""
    pattern = os.path.expanduser(pattern)  # noqa: PTH111
    if os.path.exists(base / pattern):  # noqa: PTH110 (Path's raises for a name too long)
        return _files_in(base / pattern)
    names = glob.glob(pattern, root_dir=base, recursive=True)  # noqa: PTH207 (may be absolute)
    paths = [base / name for name in names if not _is_litter(Path(name).name)]
    return sorted({file for path in paths for file in _files_in(path)})


def why_missing(path: Path) -> str:
    if os.path.isdir(path):  # noqa: PTH112
        return "the folder holds no files."
    if any(mark in str(path) for mark in "*?["):
        return "no file matches this pattern."
    import difflib

    names = [Path(name).name for name in glob.glob("*", root_dir=path.parent)]  # noqa: PTH207
    nearest = difflib.get_close_matches(path.name, names, n=1)
    advice = f" Did you mean {path.parent / nearest[0]}?" if nearest else ""
    return f"no such file or folder.{advice}"


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files: list[Path] = []
    visited = set()
    for folder, folders, names in os.walk(path, onerror=_unreadable, followlinks=True):
        visited.add(os.path.realpath(folder))
        folders[:] = [
            name
            for name in sorted(folders)
            if not _is_litter(name) and os.path.realpath(Path(folder, name)) not in visited
        ]
        files += [Path(folder, name) for name in names if not _is_litter(name)]
    return sorted(files)


def _unreadable(error: OSError) -> None:
    raise UserError(f"{error.filename}: cannot be read: {error.strerror}.") from error


def _is_litter(name: str) -> bool:
    """What systems and editors leave in folders."""
    return (
        name.startswith((".", "~$"))
        or name.endswith(("~", ".bak", ".swp", ":Zone.Identifier"))
        or name.lower() in ("thumbs.db", "desktop.ini", "__macosx", "__pycache__", "icon\r")
    )
