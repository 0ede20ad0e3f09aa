"""Expand paths, folders and glob patterns into lists of files."""

# pathlib raises on invalid names, such as overlong ones, where os.path returns False.
# ruff: noqa: PTH110, PTH111, PTH112, PTH207

import difflib
import glob
import os
import re
from pathlib import Path

from metaopt._utils.files import peek
from metaopt.corpus import formats
from metaopt.corpus.formats.reading import join_places
from metaopt.errors import UserError, notify

# Hidden files, backups, system files, READMEs and licences.
_IGNORED_NAMES = re.compile(
    r"[.].*|~[$].*|.*(~|[.]bak|[.]swp|:Zone[.]Identifier)|thumbs[.]db|desktop[.]ini|__macosx"
    r"|__pycache__|icon\r|(readme|licen[cs]e)([.](md|txt|rst))?",
    re.IGNORECASE,
)


def files_of(pattern: str, base: Path) -> list[Path]:
    """List the corpus files of a path, folder or glob. Other files are skipped with a warning."""
    path, found = base / os.path.expanduser(pattern), required_matches(pattern, base)
    if found == [path]:
        return found
    kinds = {file: _format_of(file) for file in found}
    texts = {text for file in found if kinds[file] == "ace" for text in formats.ace_texts(file)}
    files = [file for file in found if kinds[file] and file not in texts]
    skipped = [str(file) for file in found if not kinds[file] and file not in texts]
    if not files:
        raise UserError(
            f"{path}: no file here is {formats.FORMAT_NAMES}. Found {join_places(skipped)}."
        )
    if skipped:
        notify(f"files that hold no corpus were left out: {join_places(skipped)}")
    return files


def _format_of(path: Path) -> str | None:
    """The suffix counts too, so that a damaged corpus file gives an error and is not skipped."""
    return formats.by_suffix(path.name) or formats.detect(peek(path, formats.SIGNATURE_LENGTH))


def matches(pattern: str, base: Path) -> list[Path]:
    """List the files of a path, folder or glob relative to `base`, which is taken literally."""
    pattern = os.path.expanduser(pattern)
    if os.path.exists(base / pattern):
        return _files_in(base / pattern)
    names = glob.glob(pattern, root_dir=base, recursive=True)
    paths = [base / name for name in names if not _IGNORED_NAMES.fullmatch(Path(name).name)]
    return sorted({file for path in paths for file in _files_in(path)})


def required_matches(pattern: str, base: Path) -> list[Path]:
    """Like `matches`, but raise an error with the reason if no file matches."""
    if found := matches(pattern, base):
        return found
    path = base / os.path.expanduser(pattern)
    raise UserError(f"{path}: {_why_missing(path)}")


def _why_missing(path: Path) -> str:
    if os.path.isdir(path):
        return "the folder holds no files."
    if any(mark in str(path) for mark in "*?["):
        return "no file matches this pattern."
    names = [Path(name).name for name in glob.glob("*", root_dir=path.parent)]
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
            if not _IGNORED_NAMES.fullmatch(name)
            and os.path.realpath(Path(folder, name)) not in visited
        ]
        files += [Path(folder, name) for name in names if not _IGNORED_NAMES.fullmatch(name)]
    return sorted(files)


def _unreadable(error: OSError) -> None:
    raise UserError(f"{error.filename}: cannot be read: {error.strerror}.") from error
